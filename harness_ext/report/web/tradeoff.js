// Gain beside cost: for the leaderboard's modified rows, and for the settings of each sweep.
"use strict";

const gainOf = (board, model) => scoreOf(board, model.label)?.gain;
const boardsWithGains = () => site.boards.filter(board => board.scores.some(score => score.gain?.length));

const points = value => value == null ? "–" : `${fixed(100 * value, 1)} pts`;
// How to name and write a change in a figure for the better.
const changeIn = term => ({
  title: `${term.higher_is_better == null ? "Gain" : term.higher_is_better ? "Rise" : "Fall"} in “${term.title}”`,
  format: term.is_share ? points : fixed,
});

// Each point has a `name`, a `kind`, and a `gain` and a `cost` of {value, interval}.
// Right is better, so the axis of costs runs backwards, unless `cost.isGain`.
function tradeoffFigure(settings, gain, cost, limit) {
  const flat = (name, {value, interval}, format) => ({
    [name]: value, [`${name}_low`]: interval?.[0] ?? value, [`${name}_high`]: interval?.[1] ?? value,
    [`${name}_text`]: signed(value, format) + (span(interval) ? ` (${span(interval, format)})` : ""),
  });
  const values = settings.filter(point => point.gain?.value != null && point.cost?.value != null)
    .map(point => ({name: point.name, label: point.label ?? point.name, kind: point.kind, ...flat("gain", point.gain, gain.format), ...flat("cost", point.cost, cost.format)}));
  const units = format => format === points ? {labelExpr: "format(100 * datum.value, '~f') + ' pts'"} : format === percent ? {format: "~%"} : {};
  const axis = (field, {title, format}, reverse) => measure(field, title, {scale: {zero: true, padding: 20, reverse}, axis: units(format)});
  const x = axis("cost", cost, !cost.isGain), y = axis("gain", gain, false), whisker = {type: "rule", color: GREY, opacity: 0.6};
  const kinds = [...new Set(values.map(point => point.kind))], colours = {baseline: GREY, recommended: ORANGE};
  const kind = {field: "kind", title: null, legend: kinds.length > 1 ? {} : null};
  return values.length > 0 && figure(`Gain against cost, with 95% intervals. Better is up and to the right${limit == null ? "" : ". The dashed line is the limit"}`, {
    data: {values},
    height: 360,
    layer: nodes([
      {mark: whisker, encoding: {x: {...x, field: "cost_low"}, x2: {field: "cost_high"}, y}},
      {mark: whisker, encoding: {y: {...y, field: "gain_low"}, y2: {field: "gain_high"}, x}},
      limit != null && {data: {values: [{cost: limit}]}, mark: {type: "rule", strokeDash: [4, 4]}, encoding: {x}},
      {
        mark: {type: "point", filled: true, size: 110, opacity: 1},
        encoding: {x, y, shape: {...kind, scale: {domain: kinds}}, color: {...kind, scale: {domain: kinds, range: kinds.map(own => colours[own] ?? BLUE)}}, tooltip: tooltip("name", ["gain_text", "Gain"], ["cost_text", cost.isGain ? "Gain on the other" : "Cost"])},
      },
      {mark: {type: "text", style: "label", aria: false}, encoding: {x, y, text: {field: "label"}}},
    ]),
  }, 860);
}

async function modifiersPage() {
  const count = board => board.scores.filter(score => score.gain?.[0] > 0).length;
  const boards = boardsWithGains().sort((a, b) => count(b) - count(a)), models = site.models.filter(model => boards.some(board => gainOf(board, model)?.length));
  const change = (board, model) => {
    const [value, ...ends] = gainOf(board, model) ?? [];
    return {value, interval: ends.length ? ends.sort((a, b) => a - b) : null};
  };
  models.sort((a, b) => (change(boards[0], b).value ?? -Infinity) - (change(boards[0], a).value ?? -Infinity) || 0);
  const columns = boards.map(board => ({
    id: board.id, title: board.title, isWide: true, subtitle: nodes([changeIn(headline(board)).title, board.variant, whyUnranked(board)]).join("; "),
    format: value => signed(value, changeIn(headline(board)).format),
    value: model => change(board, model).value, interval: model => change(board, model).interval,
    href: model => itemsOf(board, model),
  }));
  const key = "Each figure is how much better the score is than that of the same model unmodified, whichever way is better. Below 0 is a cost. Intervals are paired, at 95%.";
  const options = boards.map(board => [board.name, board, board.id]), isOneModel = new Set(models.map(model => model.model)).size === 1;
  const axis = board => ({...changeIn(headline(board)), isGain: true, title: [board.title, changeIn(headline(board)).title]});
  // The likeliest cost is on another benchmark.
  const costsOf = gain => options.filter(([, board]) => board !== gain).sort(([, a], [, b]) => (a.kind === gain.kind) - (b.kind === gain.kind));
  return [
    element("div", {className: "steady"}, element("h1", {}, "Modifiers"),
      element("p", {className: "lead"}, "A modifier changes a model as it runs, for example by steering its activations. What it gains on one benchmark it may lose on another.")),
    table("What each modifier gains and costs", [modelColumn(), ...columns], models, [key]),
    note(key),
    boards.length > 1 && await choose("Gain on", options, gain => choose("Cost on", costsOf(gain), async cost => {
      const settings = models.map(model => ({name: model.label, label: isOneModel ? model.modifiers.join(" + ") : model.label, kind: "setting", gain: change(gain, model), cost: change(cost, model)}));
      return await tradeoffFigure(settings, axis(gain), axis(cost)) || note("No modifier was run on both.");
    })),
  ];
}

// A sweep names its tasks and metrics as the command line does.
function sweepTarget(sweep) {
  const boardOf = task => site.boards.find(board => board.task === task);
  const parts = Object.entries(sweep.metrics).map(([tasks, metric]) => ({
    term: tasks.split("+").map(boardOf).find(Boolean)?.terms[metric] ?? {title: metric},
    titles: tasks.split("+").map(task => boardOf(task)?.title ?? task),
  }));
  return {
    title: [...new Set(parts.map(part => changeIn(part.term).title))].join(", "),
    tasks: parts.flatMap(part => part.titles).join("; "),
    format: parts.every(part => part.term.is_share) ? points : fixed,
  };
}

async function sweepsPage() {
  const options = (await load("sweeps")).map((sweep, place) => [`${place + 1}. ${sweep.model}: ${sweepTarget(sweep).title}`, sweep]);
  return [
    element("div", {className: "steady"}, element("h1", {}, "Sweeps"),
      element("p", {className: "lead"}, "A sweep tries several settings of a modifier on one model, and recommends the one that gains most within limits on its cost.")),
    await choose("Sweep", options, sweepView),
  ];
}

async function sweepView(sweep) {
  const {rows, limits, held_out: held} = sweep, target = sweepTarget(sweep), chosen = rows.find(row => row.kind === "recommended");
  const gain = {title: target.title, format: target.format, of: row => row.gain, description: `the gain over the unmodified model on ${target.tasks}`};
  const costs = [
    ...[...new Set(rows.flatMap(row => Object.keys(row.costs)))].map(name => ({title: `Cost: ${name}`, format: percent, limit: limits.cost, of: row => row.costs[name], description: "how much worse that figure is, as a share of the unmodified model's"})),
    {title: "Drift", format: fixed, limit: limits.drift, of: row => row.drift, description: "how far the setting moves the model's predictions on neutral prompts, in nats per token"},
    {title: "Rise in degenerate text", format: points, limit: limits.degenerate, of: row => row.degenerate_change, description: "how many more replies are empty, looping or broken"},
  ].filter(cost => rows.slice(1).some(row => cost.of(row)?.value != null));
  const verdict = !chosen ? `Nothing is recommended: ${sweep.reason}.`
    : `Recommended: ${chosen.name}. It was chosen on half of the items, and on the other half it gains ${signed(held.gain.value, target.format)}${span(held.gain.interval) ? ` (95% interval ${span(held.gain.interval, target.format)})` : ""}.`;
  const column = own => ({title: own.title, format: value => signed(value, own.format), rising: own !== gain, value: row => own.of(row)?.value, interval: row => own.of(row)?.interval});
  const notes = [...new Set(rows.flatMap(row => row.notes))];
  return [
    element("p", {className: "lead"}, verdict),
    table(`Settings of ${sweep.model}`, [
      {title: "Setting", value: row => row.name, tags: row => [row.kind !== "setting" && row.kind, row.failed && "failed"]},
      ...[gain, ...costs].map(column),
    ], rows, [verdict, ...defined([gain, ...costs]), ...notes]),
    glossary([gain, ...costs]),
    notes.length > 0 && bullets(notes),
    costs.length > 0 && await choose("Cost", costs.map(cost => [cost.title, cost]), cost =>
      tradeoffFigure(rows.map(row => ({...row, cost: cost.of(row)})), gain, cost, cost.limit)),
  ];
}
