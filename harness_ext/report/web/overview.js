// The first page: every model on every benchmark, and what each benchmark asks.
"use strict";

const headline = board => board.terms[board.columns[0]];
const scoreOf = (board, label) => board.scores.find(score => score.label === label && !score.baseline);
const rankedCount = board => board.scores.filter(score => score.rank).length;
const placeOf = (board, score) => score.why ? `not ranked: ${score.why}` : score.rank && `rank ${score.rank} of ${rankedCount(board)}`;
const byTask = () => Object.values(Object.groupBy(site.boards, board => ` ${board.task}`));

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
      note(`${counted(site.models.length, "model")} on ${counted(byTask().length, "benchmark")}. `,
        site.link && element("a", {href: site.link, rel: "noopener"}, site.link.replace(/^https?:\/\/|\/$/gi, "")))),
    site.problems.length > 0 && element("details", {className: "warning"}, element("summary", {}, `${counted(site.problems.length, "problem")} in building this site`), bullets(site.problems)),
    heading("Models by benchmarks"),
    matrix(),
    heading("What the benchmarks ask"),
    element("div", {className: "cards"}, Object.values(Object.groupBy(site.boards, board => ` ${board.about || board.task}`)).map(benchmarkCard)),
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
    best.length > 0 && element("ol", {className: "best"}, best.map(score => element("li", {},
      element("span", {}, score.rank && `${score.rank}. `, link(score.label, "model", {model: score.label}), (score.remarks ?? []).map(text => [" ", tag(text)])),
      element("b", {}, formatOf(term)(score.value))))),
    note(boardLink(`See ${counted(models.length, "model")}`, board),
      others.length > 0 && [", or ", link(counted(others.length, "other table"), "benchmarks")]));
}

function matrix() {
  const mainFirst = [...byTask().map(boards => boards[0]), ...byTask().flatMap(boards => boards.slice(1))];
  const columns = mainFirst.map(board => {
    const own = model => scoreOf(board, model.label), shared = whyUnranked(board);
    const subtitle = words => nodes([words, board.variant, shared && `not ranked: ${shared}`]).join("; ");
    const common = {
      id: board.id, title: board.title, isWide: true,
      href: model => boardAddress(board, model.label),
      tags: model => own(model) && [!shared && placeOf(board, own(model)), own(model).remarks],
    };
    if (!board.ranked) return {...common, subtitle: subtitle("Not a score"), value: model => own(model) && (own(model).finding ?? "No result")};
    const column = termColumn(headline(board), model => own(model)?.value, {...common, interval: model => own(model)?.interval});
    return {...column, subtitle: subtitle(`${headline(board).title}, ${column.subtitle}`)};
  });
  const key = "Under each score is its 95% interval. Compare scores only within a column. A dash means that there is no score.";
  const meanings = site.boards.filter(board => board.ranked).map(board => `${board.title}, ${defined([headline(board)])}`);
  return [note(key, " Choose a score to see its table, or a model for its page."), table("Each model's main score", [modelColumn(), ...columns], site.models, [key, ...new Set(meanings)])];
}
