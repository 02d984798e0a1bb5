// The items and replies behind one model's score, worst first.
"use strict";

const ITEMS_PER_PAGE = 20;

const casesOf = (board, row) => load(`cases-${board.number}-${row.place}`);

function items(board) {
  return choose("Model", labelled(board.rows.filter(row => !row.baseline)), async row => {
    const found = await casesOf(board, row), {cases, terms} = found;
    if (!cases.length) return [scoreLine(board, row), note("This run's replies were not kept, so there are no items to show.")];
    const isModified = site.models.find(model => model.label === row.label).modifiers.length > 0;
    const orders = Object.entries(terms).filter(([, term]) => term.higher_is_better != null);
    const options = [[board.ranked ? "Worst first" : "As asked", null, "worst"], ...orders.map(([name, term]) => [`Worst by: ${term.title}`, name, name])];
    // A figure with no value for each item, such as an AUC, leads to the usual order.
    if (board.columns.includes(stateOf("order")) && !orders.some(([name]) => name === stateOf("order"))) remember({order: null});
    const kinds = [...new Set(cases.flatMap(own => Object.keys(own.groups)))];
    return filtered(cases, kinds, cases, some => choose("Order", options, name => withWay(some, way => {
      const sign = name && terms[name].higher_is_better ? 1 : -1, badness = own => own.values[name] == null ? Infinity : sign * own.values[name];
      return [
        scoreLine(board, row),
        found.count > cases.length && note(`The site holds the worst ${cases.length.toLocaleString("en")} of this run's ${counted(found.count, "item")}.`),
        !found.has_text && note("The publisher left out the text of prompts and replies."),
        isModified && cases.some(own => own.prompt) && note("Prompts are shown as the task wrote them. What this row's modifiers add or rewrite, such as a system prompt, is not in them."),
        paged(name ? [...some].sort((a, b) => badness(a) - badness(b) || 0) : some, own => itemCard(own, terms, way, isModified)),
        Object.values(terms).some(meaningOf) && [heading("What the figures mean"), glossary(Object.values(terms))],
      ];
    })));
  });
}

// A menu for each kind of group that tells the items apart.
function filtered(all, [kind, ...others], cases, show) {
  if (!kind) return show(cases);
  const groups = [...new Set(all.map(own => own.groups[kind]).filter(Boolean))].sort(), key = `of-${kind}`;
  if (groups.length < 2 && !stateOf(key)) return filtered(all, others, cases, show);
  return choose(capitalised(kind), [["All", null, "*"], ...groups.map(group => [capitalised(group), group, group])],
    group => filtered(all, others, group ? cases.filter(own => own.groups[kind] === group) : cases, show), key);
}

// A menu of the ways in which each item was asked, if there are several.
function withWay(cases, show) {
  const ways = [...new Set(cases.flatMap(own => (own.replies ?? []).map(([label]) => label)))];
  return ways.length > 1 ? choose("Reply", [["All", null, "*"], ...named(ways)], show) : show(null);
}

function scoreLine(board, row) {
  const term = headline(board), format = formatOf(term), value = row.values[board.columns[0]];
  return [
    paragraph(link(row.label, "model", {model: row.label}), ". ",
      board.ranked && [`${term.title}: `, element("b", {}, format(value)), span(row.interval) && ` (95% interval ${span(row.interval, format)})`, ". "], row.finding),
    warnings(row),
  ];
}

function paged(all, card) {
  const last = Math.max(1, Math.ceil(all.length / ITEMS_PER_PAGE)), page = Math.min(Math.max(Math.floor(stateOf("page")) || 1, 1), last);
  const start = (page - 1) * ITEMS_PER_PAGE, shown = all.slice(start, start + ITEMS_PER_PAGE);
  const turn = (text, to) => to >= 1 && to <= last && element("a", {href: addressWith({page: to})}, text);
  const pager = () => element("p", {className: "links"},
    element("span", {}, all.length ? `Items ${start + 1} to ${start + shown.length} of ${all.length.toLocaleString("en")}` : "No item is in all of these groups."),
    turn("Previous", page - 1), turn("Next", page + 1));
  return [pager(), shown.map(card), last > 1 && pager()];
}

const quoted = text => text ? element("pre", {dir: "auto"}, text) : note("The reply is empty.");

function itemCard(own, terms, way, isModified) {
  const promptTitle = isModified ? "Prompt, before the modifiers" : own.title ? "Whole prompt" : "Prompt";
  const figure = ([name, value]) => `${terms[name].title}: ${terms[name].is_share && [0, 1].includes(value) ? ["no", "yes"][value] : formatOf(terms[name])(value)}`;
  const replies = (own.replies ?? []).filter(([label]) => !way || label === way).map(([label, text]) => [element("p", {className: "label"}, label || "Reply"), quoted(text)]);
  return element("article", {className: "panel item"},
    note(element("b", {}, `Item ${own.id}`), Object.values(own.groups).map(group => [" ", tag(capitalised(group))]), own.verdict && [" ", tag(own.verdict, "strong")]),
    own.title && element("p", {className: "caption", dir: "auto"}, own.title),
    own.prompt && (own.title ? element("details", {}, element("summary", {}, promptTitle), quoted(own.prompt)) : [element("p", {className: "label"}, promptTitle), quoted(own.prompt)]),
    replies.slice(0, 3),
    replies.length > 3 && element("details", {}, element("summary", {}, `${replies.length - 3} more`), replies.slice(3)),
    own.expected && [element("p", {className: "label"}, "Expected"), quoted(own.expected)],
    note(Object.entries(own.values).map(figure).join(" · ")));
}
