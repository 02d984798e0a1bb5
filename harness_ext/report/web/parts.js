// What every view is made of. Text from results only ever enters the page as a text node.
"use strict";

// Okabe and Ito's colours. No figure depends on them alone.
const BLUE = "#0072b2", ORANGE = "#e69f00", GREY = "#57606a";
const delivered = new Map(), scripts = new Map();

function deliver(name, content) {
  delivered.set(name, content);
}

// A benchmark's script adds a view of its kinds of table. Links are in the order of `position`.
const addedViews = [];
function addView(position, name, kinds, view) {
  addedViews.push({position, name, kinds, view});
}

async function load(name) {
  if (!scripts.has(name)) {
    scripts.set(name, new Promise((onload, fail) => {
      const onerror = () => fail(new Error(`leaderboard-data/${name}.js is missing.`));
      document.head.append(element("script", {src: `leaderboard-data/${name}.js`, onload, onerror}));
    }));
  }
  await scripts.get(name);
  return delivered.get(name);
}

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(child => child || child === 0));
  return node;
}

const note = text => element("p", {className: "note"}, text);
const warnings = row => row.notes.map(text => element("p", {className: "warning"}, text));
const fixed = (value, digits = 3) => value == null ? "–" : value.toFixed(digits).replace(/^-(?=[0.]+$)/, "");
const named = items => items.map(item => [item, item]);
const labelled = rows => rows.map(row => [row.label, row]);

// A menu of [text, value] pairs, and below it whatever `show` makes of the chosen value.
const remembered = new Map();
async function choose(title, options, show) {
  const menu = element("select", {}, options.map(([text]) => element("option", {}, text)));
  menu.selectedIndex = Math.max(0, options.findIndex(([text]) => text === remembered.get(title)));
  const below = element("div", {style: "display: contents"});
  async function update() {
    const index = menu.selectedIndex, content = await show(options[index][1]);
    if (index === menu.selectedIndex) below.replaceChildren(...[content].flat(Infinity).filter(Boolean));
  }
  menu.onchange = () => {
    remembered.set(title, options[menu.selectedIndex][0]);
    update();
  };
  await update();
  return [element("label", {}, title, menu), below];
}

// Each column has a `title` and a `value` to sort by, and may have its own `text`.
function table(caption, columns, rows) {
  const isText = column => typeof column.value(rows[0]) === "string";
  const className = column => isText(column) ? "text" : "";
  const body = element("tbody");
  const fill = ordered => body.replaceChildren(...ordered.map(row => element(
    "tr", {className: row.baseline ? "baseline" : ""},
    columns.map(column => element("td", {className: className(column)},
      column.text ? column.text(row) : isText(column) ? column.value(row) : fixed(column.value(row)))),
  )));
  const headers = columns.map(column => {
    function onclick() {
      const sign = header.ariaSort ? (header.ariaSort === "ascending" ? -1 : 1) : isText(column) || column.rising ? 1 : -1;
      headers.forEach(other => other.removeAttribute("aria-sort"));
      header.ariaSort = sign > 0 ? "ascending" : "descending";
      fill([...rows].sort((first, second) => {
        const a = column.value(first), b = column.value(second);
        if (a == null || b == null) return (a == null) - (b == null);
        return sign * (isText(column) ? a.localeCompare(b) : a - b);
      }));
    }
    const header = element("th", {scope: "col", className: className(column)}, element("button", {onclick}, column.title));
    return header;
  });
  fill(rows);
  const head = element("thead", {}, element("tr", {}, headers));
  return element("div", {className: "scroll", tabIndex: 0, role: "region", ariaLabel: caption || "Table"},
    element("table", {}, caption && element("caption", {}, caption), head, body));
}

const pageWidth = () => document.querySelector("main").clientWidth;
const isNarrow = () => pageWidth() < 600;
const measure = (field, title, more) => ({field, title, type: "quantitative", scale: {zero: false}, ...more});
const tooltip = (...fields) => fields.map(field => ({field}));
// The end of a model's name, with its modifiers, says the most.
const labelAxis = () => ({labelLimit: 0, labelExpr: `truncate(datum.label, ${isNarrow() ? 20 : 55}, 'left')`});

async function figure(caption, specification, maxWidth = Infinity) {
  await load("vega");
  const plot = element("div", {className: "plot"});
  const {view} = await vegaEmbed(plot, {
    description: caption,
    width: Math.min(pageWidth(), maxWidth),
    autosize: {type: "fit-x", contains: "padding"},
    background: "white",
    config: {
      font: "system-ui, sans-serif",
      view: {stroke: null},
      axis: {labelFontSize: 12, titleFontSize: 13, gridColor: "#eaeef2"},
      axisQuantitative: {tickCount: isNarrow() ? 4 : 7},
      legend: {orient: "bottom", labelFontSize: 12, titleFontSize: 13, labelLimit: pageWidth() - 60},
    },
    ...specification,
  }, {actions: false, renderer: "svg", ast: true});
  const save = format => element("button", {
    async onclick() {
      const href = await view.toImageURL(format, format === "png" ? 3 : 1);
      element("a", {href, download: `${location.hash.slice(1)}.${format}`}).click();
    },
  }, `Save ${format.toUpperCase()}`);
  return element("figure", {}, element("figcaption", {}, caption), plot, save("svg"), save("png"));
}
