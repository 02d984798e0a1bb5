// Drawing whatever the address names.
"use strict";

function sitePages() {
  return [
    {id: "overview", name: "Overview", show: overview},
    {id: "benchmarks", name: "Benchmarks", show: benchmarksPage},
    {id: "model", name: "Models", show: modelPage},
    boardsWithGains().length > 0 && {id: "modifiers", name: "Modifiers", show: modifiersPage},
    site.has_sweeps && {id: "sweeps", name: "Sweeps", show: sweepsPage},
    site.models.some(model => model.has_neurons) && {id: "neurons", name: "Neurons", show: neuronsPage},
  ].filter(Boolean);
}

async function content(view) {
  [site] = await Promise.all([load("index"), load("views")]);
  site.boards.forEach((board, number) => board.number = number);
  const pages = sitePages(), page = pages.find(page => page.id === view);
  const nav = document.querySelector("header nav");
  if (!nav.children.length) nav.append(...pages.map(own => link(own.name, own.id)));
  [...nav.children].forEach((own, place) => own.ariaCurrent = pages[place].id === (page?.id ?? "benchmarks") ? "page" : null);
  scene.title = page?.name;
  return await (page ? page.show() : boardPage(view)) ?? [warning("This site has no such page, so this is its overview."), overview()];
}

async function draw() {
  const main = document.querySelector("main"), status = document.querySelector("#status"), before = scene;
  const {view} = readAddress(), place = [view, stateOf("table"), stateOf("page")].join();
  scene = {choices: [], tables: 0, views: [], drawn: before.drawn};
  // The style sheet hides what is on the page meanwhile, so that it cannot pass for what was asked.
  main.ariaBusy = "true";
  status.textContent = "Loading…";
  const drawn = await whileCurrent(content(view).catch(failure)), focused = document.activeElement;
  const wasInside = main.contains(focused), height = scrollY;
  main.replaceChildren(...nodes(drawn));
  main.ariaBusy = "false";
  status.textContent = "";
  scene.drawn?.views.forEach(own => own.finalize());
  if (site) document.title = view === "overview" ? site.title : `${scene.title ?? "Overview"} · ${site.title}`;
  const kept = wasInside && focused.id && document.getElementById(focused.id);
  if (kept) kept.focus({preventScroll: true});
  else if (scene.drawn && scene.drawn.place !== place) main.focus({preventScroll: true});
  scrollTo(0, kept || !scene.drawn || scene.drawn.place === place ? height : 0);
  scene.drawn = {views: scene.views, place: [view, stateOf("table"), stateOf("page")].join(), width: innerWidth};
}

addEventListener("hashchange", draw);
addEventListener("resize", () => Math.abs(innerWidth - scene.drawn?.width) > 24 && draw());
darkScheme.addEventListener("change", draw);
draw();
