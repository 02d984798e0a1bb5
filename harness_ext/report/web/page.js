// Drawing whatever the address names.
"use strict";

let onPage;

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

// Scroll a chart that is too wide to a model's mark, or else to its middle.
function centre(chart) {
  const mark = [...chart.querySelectorAll(".role-mark path")].findLast(own => own.__data__?.datum?.model);
  const middle = mark ? mark.getBoundingClientRect().x - chart.getBoundingClientRect().x : chart.scrollWidth / 2;
  chart.scrollLeft += middle - chart.clientWidth / 2;
}

// `moved` is true if the reader has gone to another address, and false for drawing this one again.
async function draw(moved = false) {
  const main = document.querySelector("main"), status = document.querySelector("#status"), {view} = readAddress();
  scene = {choices: [], tables: 0, views: []};
  // The style sheet hides what is on the page meanwhile, so that it cannot pass for what was asked.
  main.ariaBusy = "true";
  status.textContent = "Loading…";
  const drawn = await whileCurrent(content(view).catch(failure)), focused = document.activeElement.id, height = scrollY;
  main.replaceChildren(...nodes(drawn));
  main.ariaBusy = "false";
  status.textContent = "";
  onPage?.views.forEach(own => own.finalize());
  onPage = {views: scene.views, width: innerWidth};
  if (site) document.title = view === "overview" ? site.title : `${scene.title ?? "Overview"} · ${site.title}`;
  main.querySelectorAll(".scroll, .pointable").forEach(own => own.classList.toggle("overflows", own.scrollWidth > own.clientWidth + 1));
  main.querySelectorAll(".pointable").forEach(centre);
  const kept = focused && document.getElementById(focused);
  if (kept || moved) (kept || main).focus({preventScroll: true});
  scrollTo(0, moved && !kept ? 0 : height);
}

addEventListener("hashchange", () => draw(true));
addEventListener("resize", () => Math.abs(innerWidth - onPage?.width) > 24 && draw());
darkScheme.addEventListener("change", () => draw());
draw();
