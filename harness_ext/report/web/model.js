// One model's page: its figures on every benchmark, and the ways down to its replies.
"use strict";

async function modelPage() {
  const models = [...site.models].sort((a, b) => a.label.localeCompare(b.label, "en", {numeric: true}));
  const title = element("h1", {className: "steady"}, "Models"), wanted = stateOf("model");
  const links = some => bullets(some.map(model => link(model.label, "model", {model: model.label})));
  if (wanted != null && !models.some(model => model.label === wanted)) {
    const namesakes = models.filter(({name}) => `${wanted} (`.startsWith(`${name} (`) || wanted.startsWith(`${name} + `));
    return [title, warning(`This edition has no model called just “${wanted}”. Choose one of these.`), links(namesakes.length ? namesakes : models)];
  }
  return [title, await choose("Model", labelled(models), async model => {
    const boards = site.boards.filter(board => scoreOf(board, model.label));
    const tables = await Promise.all(boards.map(board => load(`table-${board.number}`)));
    const kin = models.filter(other => other.model === model.model && other !== model);
    const settings = Object.entries(model.settings).map(([name, value]) => name === "replies" ? "Scored from recorded replies" : `${name === "base" ? "backend" : name} = ${value}`);
    const namesakes = models.filter(other => other.name === model.name && other.model !== model.model);
    scene.title = model.label;
    return [
      heading(model.label),
      settings.length > 0 && note(settings.join(" · ")),
      kin.length > 0 && paragraph("The same model with other modifiers, or none: ", kin.map((other, place) => [place > 0 && ", ", link(other.label, "model", {model: other.label})])),
      namesakes.length > 0 && [paragraph("These have the same name, but were run with other arguments. The brackets say which."), links(namesakes)],
      model.has_neurons && paragraph(link("The neurons that it forces", "neurons", {model: model.label})),
      element("div", {className: "cards"}, boards.map((board, place) => resultCard(board, tables[place].rows.find(row => row.label === model.label && !row.baseline)))),
    ];
  })];
}

function resultCard(board, row) {
  const score = scoreOf(board, row.label), state = {table: board.id, model: row.label}, term = headline(board);
  const shown = name => {
    const format = formatOf(board.terms[name]);
    return [element("b", {}, format(row.values[name])), row.intervals[name] && element("small", {}, ` ${span(row.intervals[name], format)}`)];
  };
  const others = board.columns.slice(board.ranked ? 1 : 0).filter(name => row.values[name] != null);
  return element("section", {className: "panel card"},
    element("h3", {}, boardLink(board.title, board, row.label)),
    board.variant && note(capitalised(board.variant)),
    board.ranked && [element("p", {className: "score"}, shown(board.columns[0])), note(element("b", {}, `${term.title}. `), meaningOf(term))],
    paragraph(nodes([placeOf(board, score), row.remarks]).map(text => [tag(text), " "])),
    row.finding && paragraph(row.finding),
    score.gain?.length > 0 && paragraph(`Gain over the unmodified model: ${signed(score.gain[0], changeIn(term).format)}`, span(score.gain.slice(1)) && ` (${span(score.gain.slice(1), changeIn(term).format)})`),
    element("ul", {className: "best"}, others.map(name => element("li", {}, element("span", {}, board.terms[name].title), element("span", {}, shown(name))))),
    row.notes.length > 0 && element("details", {className: "warning"}, element("summary", {}, counted(row.notes.length, "note")), bullets(row.notes)),
    element("p", {className: "links"}, viewsOf(board).map(view => link(view.name, view.id, state))));
}
