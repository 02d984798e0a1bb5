// A benchmark's page: what it asks, its other tables, its views, and its ranking.
"use strict";

// A benchmark's script adds a view of its kinds of table. Tabs are in the order of `position`: the ranking has 0.
const boardViews = [];
function addView(position, name, kinds, view) {
  boardViews.push({position, name, id: slug(name), fits: board => kinds.includes(board.kind), view: async board => view(await load(`board-${board.number}`), board)});
}

function viewsOf(board) {
  return [
    {position: 0, name: board.ranked ? "Ranking" : "Table", id: "ranking", fits: () => true, view: ranking},
    {position: 1, name: "Breakdown", id: "breakdown", fits: () => board.has_breakdowns, view: breakdown},
    ...boardViews,
    {position: Infinity, name: "Items and replies", id: "items", fits: () => true, view: items},
  ].filter(view => view.fits(board)).sort((a, b) => a.position - b.position);
}

const boardAddress = (board, model) => addressOf(viewsOf(board)[0].id, {table: board.id, model});
const boardLink = (text, board, model) => element("a", {href: boardAddress(board, model)}, text);

// Where a score leads: to the items behind it.
const itemsOf = (board, row, state) => !row.baseline && addressOf("items", {table: board.id, model: row.label, ...state});

async function boardPage(viewId) {
  const wanted = stateOf("table"), fitting = site.boards.filter(board => viewsOf(board).some(view => view.id === viewId));
  // A task's name alone, or a table of an earlier edition, leads to the one that has the model.
  const ofTask = fitting.filter(board => !wanted || `${wanted}-`.startsWith(`${board.task}-`));
  const summary = fitting.find(board => board.id === wanted) ?? ofTask.find(board => scoreOf(board, stateOf("model"))) ?? ofTask[0] ?? fitting[0];
  if (!summary) return null;
  if (!wanted) remember({table: summary.id});
  const board = scene.board = {...summary, ...await load(`table-${summary.number}`)};
  const views = viewsOf(board), current = views.find(view => view.id === viewId);
  const content = await Promise.resolve(board).then(current.view).catch(failure);
  scene.title = `${board.title}: ${current.name}`;
  const model = scoreOf(board, stateOf("model"))?.label;
  const tab = view => Object.assign(link(view.name, view.id, {table: board.id, model}), {id: `tab-${view.id}`, ariaCurrent: view === current ? "page" : null});
  const peers = site.boards.filter(other => other.task === board.task);
  return [
    element("div", {className: "steady"},
      element("h1", {}, board.title),
      element("p", {className: "lead"}, board.about),
      peers.length > 1 && element("div", {className: "peers"}, paragraph(board.apart), bullets(peers.map(other => [
        other.id === board.id ? element("b", {}, `${capitalised(other.variant)} (this table)`) : link(capitalised(other.variant), fitting.includes(other) ? viewId : "ranking", {table: other.id}),
        `: ${someModels(other)}`,
      ]))),
      element("nav", {className: "tabs", ariaLabel: "Views of this benchmark"}, views.map(tab))),
    wanted && wanted !== board.id && wanted !== board.task && warning("The table in this address is not in this edition of the site, so this is another."),
    board.remarks.map(text => warning(text)),
    content,
  ];
}

function someModels(...boards) {
  const labels = [...new Set(boards.flatMap(board => board.scores).filter(score => !score.baseline).map(score => score.label))];
  return labels.slice(0, 3).join(", ") + (labels.length > 3 ? ` and ${labels.length - 3} more` : "");
}

function ranking(board) {
  const [first, ...others] = board.columns, terms = Object.values(board.terms), marked = stateOf("model");
  const figures = (name, more) => termColumn(board.terms[name], row => row.values[name], {
    id: slug(name),
    ...board.rows.some(row => row.intervals[name]) && {interval: row => row.intervals[name]},
    href: row => itemsOf(board, row, {order: name === first ? null : name}),
    ...more,
  });
  const ranks = !board.rows.some(row => row.model_rank) ? [] : [
    {title: "Rank", rising: true, value: row => row.model_rank, text: row => row.model_rank ?? "–"},
    {title: "Possible ranks", rising: true, isLabel: true, value: row => row.model_tied_ranks?.[0], text: row => row.model_tied_ranks ? [...new Set(row.model_tied_ranks)].join(" to ") : row.model_rank ? "not tested" : "–"},
  ];
  const model = modelColumn({tags: row => row.baseline ? "not a model" : [row.why && `not ranked: ${row.why}`, row.remarks]});
  const columns = nodes([ranks[0], model, figures(first, board.ranked && {picture: intervalBar(board)}), ranks[1], others.map(name => figures(name))]);
  const drawn = table(board.name, columns, board.rows.map(row => ({...row, marked: row.label === marked})), nodes([board.about, board.apart, defined(terms), board.key, board.notes, `Signature: ${board.signature}`]));
  return [
    drawn,
    note("Under each figure is its 95% interval, where there is one. Choose a figure to see the items behind it, or a heading to sort."),
    heading("How to read this table"),
    glossary(terms),
    board.key.map(text => paragraph(text)),
    board.notes.length > 0 && [heading("Notes on these runs"), bullets(board.notes)],
    element("details", {}, element("summary", {}, "Signature: all that shaped these scores"), element("pre", {}, board.signature)),
  ];
}

// A small picture of each row's score and interval, on one scale.
function intervalBar(board) {
  const valueOf = row => row.values[board.columns[0]];
  const ends = board.rows.flatMap(row => row.interval ?? valueOf(row) ?? []), low = Math.min(...ends), range = Math.max(...ends) - low;
  const share = length => `${100 * length / range}%`;
  return row => range > 0 && valueOf(row) != null && element("span", {className: "bar", ariaHidden: "true"},
    row.interval && element("i", {style: `left: ${share(row.interval[0] - low)}; width: ${share(row.interval[1] - row.interval[0])}`}),
    element("b", {style: `left: ${share(valueOf(row) - low)}`}));
}

function benchmarksPage() {
  return [
    element("h1", {}, "Benchmarks"),
    element("p", {className: "lead"}, "Runs share a table only if they can be compared, so a benchmark may have several."),
    byTask().map(boards => element("section", {className: "panel"},
      heading(boards[0].title),
      paragraph(boards[0].about),
      boards.map(board => [
        note(board.variant && element("b", {}, `${capitalised(board.variant)}: `), someModels(board)),
        element("p", {className: "links"}, viewsOf(board).map(view => link(view.name, view.id, {table: board.id}))),
      ]))),
  ];
}
