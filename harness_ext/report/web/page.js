// The tables, and moving between views.
"use strict";

function rankings(board) {
  const [metric, ...others] = board.columns;
  const column = title => ({title: title.replaceAll("_", " "), value: row => row.values[title]});
  const columns = [
    {title: "model", value: row => row.label},
    column(metric),
    {title: "95% interval", value: row => row.interval?.[0], text: row => row.interval?.map(end => fixed(end)).join(" to ") ?? "–"},
  ];
  const ranked = board.rows.filter(row => row.rank), apart = board.rows.filter(row => !row.rank);
  return [
    element("h2", {}, board.name),
    !board.higher_is_better && note("Lower is better."),
    ranked.length > 0 && table("", [
      {title: "rank", rising: true, value: row => row.rank, text: row => row.rank},
      ...columns,
      {title: "tied ranks", rising: true, value: row => row.tied_ranks?.[0], text: row => row.tied_ranks ? [...new Set(row.tied_ranks)].join("–") : "not tested"},
      ...others.map(column),
    ], ranked),
    apart.length > 0 && table("Not ranked", [...columns, {title: "why", value: row => row.apart ?? ""}, ...others.map(column)], apart),
    element("details", {}, element("summary", {}, "Signature"), note(board.signature)),
  ];
}

// A task with several signatures has several tables, each named by the parts that set it apart.
function nameBoards(boards) {
  boards.forEach((board, number) => {
    const peers = boards.filter(other => other.task === board.task);
    const own = board.signature.split("|").filter(part => !peers.every(other => other.signature.split("|").includes(part)));
    const readable = own.filter(part => !/[0-9a-f]{8}$/.test(part)).slice(0, 3).join(", ");
    board.number = number;
    board.name = board.task + (peers.length > 1 ? `, setting ${peers.indexOf(board) + 1}${readable && ` (${readable})`}` : "");
  });
}

function viewsOf({boards, problems, neurons}) {
  function of(kinds, view) {
    const options = boards.filter(board => kinds.includes(board.kind)).map(board => [board.name, board]);
    return options.length > 0 && (() => choose("Table", options, async board => [
      board.rows.every(row => row.apart === "used --limit") && element("p", {className: "warning"}, "These runs used --limit."),
      await view(await load(`board-${board.number}`), board),
    ]));
  }
  const tables = () => [
    problems.map(text => element("p", {className: "warning"}, text)),
    note("Only runs with one signature share a table. A row's tied ranks are those that the data cannot rule out, at p < 0.05 against each other row."),
    boards.map(rankings),
  ];
  const views = [
    {position: 0, name: "Tables", show: tables},
    {position: 60, name: "Neurons", show: Object.keys(neurons).length > 0 && (() => neuronView(neurons))},
    ...addedViews.map(added => ({...added, show: of(added.kinds, added.view)})),
  ];
  return new Map(views.filter(view => view.show).sort((a, b) => a.position - b.position).map(view => [view.name, view.show]));
}

load("index").then(leaderboard => {
  nameBoards(leaderboard.boards);
  document.title = document.querySelector("h1").textContent = leaderboard.title;
  const views = viewsOf(leaderboard), main = document.querySelector("main");
  const links = [...views.keys()].map(name => element("a", {href: `#${name.toLowerCase()}`}, name));
  document.querySelector("nav").append(...links);
  let turn = 0, width = innerWidth;
  async function show() {
    const link = links.find(link => link.hash === location.hash) ?? links[0], own = ++turn;
    links.forEach(other => other.ariaCurrent = other === link ? "page" : null);
    main.ariaBusy = "true";
    const content = await views.get(link.textContent)();
    if (own !== turn) return;
    main.replaceChildren(...[content].flat(Infinity).filter(Boolean));
    main.ariaBusy = "false";
  }
  addEventListener("hashchange", show);
  addEventListener("resize", () => Math.abs(innerWidth - width) > 40 && (width = innerWidth, show()));
  show();
});

addEventListener("unhandledrejection", event => document.querySelector("main").replaceChildren(
  element("p", {className: "warning"}, `This view could not be drawn: ${event.reason?.message}`)));
