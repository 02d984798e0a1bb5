// The first page: every model on every benchmark, and what each benchmark asks.
"use strict";

const headline = board => board.terms[board.columns[0]];
const scoreOf = (board, label) => board.scores.find(score => score.label === label && !score.baseline);
const rankedCount = board => board.scores.filter(score => score.rank).length;
const placeOf = (board, score) => score.why ? `not ranked: ${score.why}` : score.rank && `rank ${score.rank} of ${rankedCount(board)}`;
// Each task's tables. Those of recorded replies come last, so that the first can speak for the task.
const byTask = () => Object.values(Object.groupBy(site.boards, board => ` ${board.task}`)).map(boards => boards.sort((a, b) => a.recorded - b.recorded));
// A benchmark's tables: those of all the tasks that ask the same thing.
const byBenchmark = () => Object.values(Object.groupBy(byTask(), ([board]) => ` ${board.kind} ${board.about || board.task}`)).map(tasks => tasks.flat());

function extent() {
  const models = new Set(site.models.map(model => model.model)).size, modified = site.models.filter(model => model.modifiers.length).length;
  const benchmarks = new Set(site.boards.map(board => board.signature.split(":")[0])).size, tables = site.boards.length;
  return `${counted(models, "model")}${modified ? `, with ${counted(modified, "modified version")},` : ""} on ${counted(benchmarks, "benchmark")}${tables > benchmarks ? `, in ${tables} tables` : ""}. `;
}

// The reason why none of a table's models is ranked, if they share one.
function whyUnranked(board) {
  const [first, ...others] = board.scores.filter(score => !score.baseline);
  return others.every(score => score.why === first.why) && first.why;
}

function overview() {
  return [
    element("div", {className: "hero"},
      element("h1", {}, site.title),
      site.introduction.split(/\n\s*\n/).filter(Boolean).map(text => element("p", {className: "lead"}, text)),
      note(extent(),
        site.link && element("a", {href: site.link, rel: "noopener"}, site.link.replace(/^https?:\/\/|\/$/gi, "")))),
    site.problems.length > 0 && element("details", {className: "warning"}, element("summary", {}, "Problems in building this site"), bullets(site.problems)),
    heading("Models by benchmarks"),
    matrix(),
    heading("What the benchmarks ask"),
    element("div", {className: "cards"}, byBenchmark().map(benchmarkCard)),
  ];
}

// One card for all the tables that ask the same thing.
function benchmarkCard([board, ...others]) {
  const term = headline(board), models = board.scores.filter(score => !score.baseline);
  const best = board.ranked ? models.filter(score => !score.why).slice(0, 3) : [];
  return element("section", {className: "panel card"},
    element("h3", {}, boardLink(board.title, board)),
    paragraph(board.about),
    board.ranked && note(element("b", {}, `${term.title}. `), meaningOf(term)),
    best.length > 0 && others.length > 0 && note(`The best in one of its ${others.length + 1} tables${board.variant && ` (${board.variant})`}:`),
    best.length > 0 && element("ol", {className: "best"}, best.map(score => element("li", {},
      element("span", {}, score.rank && `${score.rank}. `, link(score.label, "model", {model: score.label}), (score.remarks ?? []).map(text => [" ", tag(text)])),
      element("b", {}, formatOf(term)(score.value))))),
    note(boardLink(`See ${counted(models.length, "row")}`, board),
      others.length > 0 && [", or ", link(counted(others.length, "other table"), "benchmarks"), ` with ${someModels(...others)}`]));
}

function matrix() {
  const columns = byBenchmark().flatMap(boards => boards.map(board => {
    const elsewhere = model => boards.some(other => scoreOf(other, model.label));
    const own = model => scoreOf(board, model.label), shared = whyUnranked(board);
    const subtitle = words => nodes([words, board.variant, shared && `not ranked: ${shared}`]).join("; ");
    const common = {
      id: board.id, title: board.title, isWide: true,
      href: model => boardAddress(board, model.label),
      tags: model => own(model) ? [!shared && placeOf(board, own(model)), own(model).remarks] : elsewhere(model) && "in another table",
    };
    if (!board.ranked) return {...common, subtitle: subtitle("Not a score"), value: model => own(model) && (own(model).finding ?? "No result")};
    const column = termColumn(headline(board), model => own(model)?.value, {...common, interval: model => own(model)?.interval});
    return {...column, subtitle: subtitle(`${headline(board).title}, ${column.subtitle}`)};
  }));
  const key = "Under each score is its 95% interval. Compare scores only within a column. A dash means that the model has no score in that table.";
  const meanings = site.boards.filter(board => board.ranked).map(board => `${board.title}, ${defined([headline(board)])}`);
  return [note(key, " Choose a score to see its table, or a model for its page."), table("Each model's main score", [modelColumn(), ...columns], site.models, [key, ...new Set(meanings)])];
}
