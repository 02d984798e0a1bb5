// Tables that sort, keep their order in the address, and save.
"use strict";

// Each column has a `title` and a `value` to sort by. It may have a `format` for numbers or its own
// `text`, an `interval`, an `href`, `tags`, a `subtitle`, and `rising` to sort low values first.
// `notes` go with a saved copy.
function table(caption, columns, rows, notes = []) {
  const key = scene.tables++ ? `sort${scene.tables}` : "sort";
  const isText = columns.map(column => rows.some(row => typeof column.value(row) === "string"));
  const names = columns.map(column => column.id ?? slug(column.title)), nameColumn = isText.indexOf(true);
  const body = element("tbody");
  let ordered = rows;

  const headers = columns.map((column, place) => element(
    "th", {scope: "col", className: place === nameColumn ? "text name" : isText[place] ? "text" : column.isWide ? "wide" : ""},
    button([column.title, column.subtitle && element("small", {}, column.subtitle)], () => {
      const first = isText[place] || column.rising ? names[place] : `-${names[place]}`;
      remember({[key]: stateOf(key) !== first ? first : first.startsWith("-") ? names[place] : `-${names[place]}`});
      fill();
    }),
  ));

  function fill() {
    const wanted = stateOf(key) ?? "", sign = wanted.startsWith("-") ? -1 : 1, place = names.indexOf(wanted.replace(/^-/, ""));
    headers.forEach((header, own) => header.ariaSort = own !== place ? null : sign > 0 ? "ascending" : "descending");
    ordered = place < 0 ? rows : [...rows].sort((first, second) => {
      const a = columns[place].value(first), b = columns[place].value(second);
      if (a == null || b == null) return (a == null) - (b == null);
      return sign * (isText[place] ? a.localeCompare(b, "en", {numeric: true}) : a - b);
    });
    body.replaceChildren(...ordered.map(row => element("tr", {className: row.baseline ? "baseline" : row.marked ? "marked" : ""},
      columns.map((column, place) => tableCell(column, row, isText[place], place === nameColumn)))));
  }

  fill();
  const region = {className: rows.length > 40 ? "scroll long" : "scroll", tabIndex: 0, role: "region", ariaLabel: `${caption || "Table"}${scene.tables > 1 ? ` (table ${scene.tables})` : ""}`};
  return element("div", {className: "panel"},
    caption && element("p", {className: "caption"}, caption),
    element("div", region, element("table", {}, element("thead", {}, element("tr", {}, headers)), body)),
    tableSavers(contextOf(caption || "Table"), () => sheetOf(columns, ordered, isText), notes));
}

function cellText(column, row) {
  const value = column.value(row);
  return String(column.text ? column.text(row) : typeof value === "string" ? value : (column.format ?? fixed)(value));
}

function tableCell(column, row, isText, isName) {
  const text = cellText(column, row), href = text !== "–" && column.href?.(row), interval = span(column.interval?.(row), column.format);
  const properties = isName ? {scope: "row", className: "text name"} : {className: isText ? "text" : ""};
  return element(isName ? "th" : "td", properties,
    column.picture?.(row),
    href ? element("a", {href}, text) : element("span", {}, text),
    interval && element("small", {}, interval),
    nodes(column.tags?.(row)).map(text => [" ", tag(text)]));
}

// A table's cells for saving: as they are printed, and as plain values with the intervals' ends.
function sheetOf(columns, rows, isText) {
  const title = column => [column.title, column.subtitle].filter(Boolean).join(", ");
  const remarks = (column, row) => nodes(column.tags?.(row)).join("; ");
  function printed(column, row) {
    const added = [span(column.interval?.(row), column.format), remarks(column, row)].filter(Boolean);
    return cellText(column, row) + added.map(text => ` (${text})`).join("");
  }
  const plain = (column, row) => [
    column.isLabel ? cellText(column, row) : column.value(row),
    ...column.interval ? column.interval(row) ?? [null, null] : [],
    ...column.tags ? [remarks(column, row)] : [],
  ];
  const plainTitles = column => ["", ...column.interval ? [", 95% low", ", 95% high"] : [], ...column.tags ? [", remarks"] : []].map(end => title(column) + end);
  return {
    isText,
    header: {texts: columns.map(column => title(column) + (column.interval ? " (95% interval)" : "")), values: columns.flatMap(plainTitles)},
    texts: rows.map(row => columns.map(column => printed(column, row))),
    values: rows.map(row => columns.flatMap(column => plain(column, row))),
  };
}

// The column of a figure that a benchmark describes.
function termColumn(term, value, more) {
  const arrow = term.higher_is_better == null ? null : term.higher_is_better ? "higher is better" : "lower is better";
  return {title: term.title, subtitle: arrow, rising: term.higher_is_better === false, format: formatOf(term), value, ...more};
}

const modelColumn = (more = {}) => ({
  title: "Model",
  value: row => row.label,
  href: row => !row.baseline && addressOf("model", {model: row.label}),
  ...more,
});
