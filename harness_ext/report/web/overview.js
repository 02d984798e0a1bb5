// The first page: every model on every benchmark, and what each benchmark asks.
"use strict";

const headline = board => board.terms[board.columns[0]];
const scoreOf = (board, label) => board.scores.find(score => score.label === label && !score.baseline);
const rankedCount = board => board.scores.filter(score => score.rank).length;
const placeOf = (board, score) => score.why ? `not ranked: ${score.why}` : score.rank && `rank ${score.rank} of ${rankedCount(board)}`;
const byTask = () => Object.values(Object.groupBy(site.boards, board => ` ${board.task}`));

function overview() {
  return [
    element("div", {className: "hero"},
      element("h1", {}, site.title),
      site.introduction.split(/\n\s*\n/).filter(Boolean).map(text => element("p", {className: "lead"}, text)),
      note(`${counted(site.models.length, "model")} on ${counted(byTask().length, "benchmark")}. `,
        site.link && element("a", {href: site.link, rel: "noopener"}, site.link.replace(/^https?:\/\/|\/$/gi, "")))),
    site.problems.length > 0 && element("details", {className: "warning"}, element("summary", {}, `${counted(site.problems.length, "problem")} in building this site`), bullets(site.problems)),
    heading("What the benchmarks ask"),
    element("div", {className: "cards"}, byTask().map(benchmarkCard)),
    heading("Models by benchmarks"),
    matrix(),
  ];
}

function benchmarkCard([board, ...others]) {
  const term = headline(board), best = board.scores.filter(score => score.rank).slice(0, 3);
  return element("section", {className: "panel card"},
    element("h3", {}, link(board.title, "ranking", {table: board.id})),
    paragraph(board.about),
    board.ranked && note(element("b", {}, `${term.title}. `), meaningOf(term)),
    best.length > 0 && element("ol", {className: "best"}, best.map(score => element("li", {},
      element("span", {}, `${score.rank}. `, link(score.label, "model", {model: score.label}), (score.remarks ?? []).map(text => [" ", tag(text)])),
      element("b", {}, formatOf(term)(score.value))))),
    note(link(`${counted(board.scores.filter(score => !score.baseline).length, "model")} in the table`, "ranking", {table: board.id}),
      others.length > 0 && `, and ${counted(others.length, "more table")} with other settings`));
}

function matrix() {
  const ranks = model => site.boards.map(board => scoreOf(board, model.label)).filter(Boolean);
  const columns = site.boards.map(board => {
    const term = headline(board), own = model => scoreOf(board, model.label), href = model => addressOf("ranking", {table: board.id, model: model.label});
    const common = {id: board.id, title: board.title, href, tags: model => own(model) && [placeOf(board, own(model)), own(model).remarks]};
    if (!board.ranked) return {...common, subtitle: board.variant, value: model => own(model) && (own(model).finding ?? "No result")};
    const column = termColumn(term, model => own(model)?.value, {...common, interval: model => own(model)?.interval});
    return {...column, subtitle: [`${term.title}, ${column.subtitle}`, board.variant].filter(Boolean).join("; ")};
  });
  const key = "Under each score is its 95% interval. Compare scores only within a column. A dash means that the model was not run.";
  const models = [...site.models].sort((a, b) => ranks(b).length - ranks(a).length);
  const meanings = site.boards.filter(board => board.ranked).map(board => `${board.title}, ${defined([headline(board)])}`);
  return [note(key), table("Each model's main score", [modelColumn(), ...columns], models, [key, ...new Set(meanings)])];
}
