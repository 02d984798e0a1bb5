// A table of models by the groups of a breakdown, such as languages.
"use strict";

async function breakdown(board) {
  const byModel = await load(`breakdowns-${board.number}`), rows = board.rows.filter(row => !row.baseline);
  const distinct = keysOf => [...new Set(rows.flatMap(row => Object.keys(keysOf(byModel[row.label]) ?? {})))];
  const kinds = distinct(own => own);
  if (!kinds.length) return note("These runs have only one group.");
  return choose("By", kinds.map(kind => [capitalised(kind), kind, kind]), kind => {
    const groups = distinct(own => own[kind]).sort();
    const metrics = board.columns.filter(name => rows.some(row => groups.some(group => byModel[row.label][kind]?.[group]?.[name])));
    if (!metrics.length) return note("No group has a figure.");
    return choose("Figure", metrics.map(name => [board.terms[name].title, name, name]), async name => {
      const term = board.terms[name], format = formatOf(term);
      const cell = (row, group) => byModel[row.label][kind]?.[group]?.[name] ?? [];
      const interval = (row, group) => cell(row, group).length > 1 ? cell(row, group).slice(1) : null;
      const columns = groups.map(group => termColumn(term, row => cell(row, group)[0], {
        title: capitalised(group), subtitle: null, interval: row => interval(row, group),
        href: row => itemsOf(board, row, {[`of-${kind}`]: group, order: name === board.columns[0] ? null : name}),
      }));
      const values = rows.flatMap(row => groups.filter(group => cell(row, group).length).map(group => ({
        model: row.label, group: capitalised(group), value: cell(row, group)[0], text: format(cell(row, group)[0]), interval: span(interval(row, group), format) || "none",
      })));
      const caption = `${term.title} by ${kind}`;
      return [
        paragraph(`${term.title}: ${meaningOf(term)}`),
        table(caption, [modelColumn({tags: row => [row.why && `not ranked: ${row.why}`, row.remarks]}), ...columns], rows, [...defined([term]), ...board.notes]),
        note("Under each figure is its 95% interval. Choose a figure to read the replies behind it."),
        await heatmap(caption, term, kind, values, groups.length),
        board.notes.length > 0 && [heading("Notes on these runs"), bullets(board.notes)],
      ];
    });
  });
}

function heatmap(caption, term, kind, values, groups) {
  const scale = {scheme: "viridis", reverse: term.higher_is_better === false, ...term.is_share && {domain: [0, 1]}};
  return figure(caption, width => ({
    data: {values},
    height: {step: width < 600 ? 44 : 32},
    mark: {type: "rect", stroke: PAPER, strokeWidth: 2},
    encoding: {
      x: {field: "group", title: null, axis: {orient: "top", labelAngle: width / groups < 150 ? -60 : 0, labelLimit: 0, labelFontSize: width < 600 ? 10 : 12, domain: false, ticks: false}},
      y: {field: "model", title: null, sort: null, axis: {...labelAxis(width), domain: false, ticks: false}},
      color: measure("value", term.title, {scale, legend: {format: term.is_share ? "%" : ".2f", gradientLength: 160}}),
      tooltip: tooltip("model", ["group", capitalised(kind)], ["text", term.title], ["interval", "95% interval"]),
    },
  }));
}
