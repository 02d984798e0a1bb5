// Vega-Lite figures that follow the reader's colour scheme, and save with their title and source.
"use strict";

// After Okabe and Ito. They show on both backgrounds, and no figure depends on them alone.
const BLUE = "#2b8cc9", ORANGE = "#e08a00", GREEN = "#009e73", PINK = "#cc79a7", RED = "#d55e00", GREY = "#7d8792";
// These stand for the scheme's own colours anywhere in a specification.
const INK = "var(--ink)", MUTED = "var(--faint)", PAPER = "var(--paper)", FAINT = "var(--line)";
const SCHEMES = {
  light: {[INK]: "#1b2129", [MUTED]: "#525c68", [PAPER]: "#ffffff", [FAINT]: "#dfe4ea"},
  dark: {[INK]: "#e6eaef", [MUTED]: "#a5b0bd", [PAPER]: "#171c23", [FAINT]: "#343d49"},
};
const darkScheme = matchMedia("(prefers-color-scheme: dark)");
const SAVED_WIDTH = 800;

const pageWidth = () => document.querySelector("main").clientWidth - (innerWidth < 640 ? 50 : 74);
const isNarrow = () => pageWidth() < 600;
const measure = (field, title, more) => ({field, title, type: "quantitative", scale: {zero: false}, ...more});
// What pointing at a mark shows. Each is a field, or a [field, title, format].
const tooltip = (...fields) => fields.map(own => {
  const [field, title = capitalised(field.replaceAll("_", " ")), format] = [own].flat();
  return {field, title, ...format && {format, type: "quantitative"}};
});
// Long names wrap, so that none is cut.
function labelAxis(width = pageWidth()) {
  const most = width < 600 ? 18 : 42, line = `(.{1,${most}})(?: +|$)|(.{1,${most - 1}}[-/]|.{${most}})`;
  const lines = `split(trim(replace(datum.label, regexp('${line}', 'g'), '$1$2\\n')), '\\n')`;
  return {labelLimit: 0, labelExpr: lines, labelLineHeight: 14, labelOffset: {expr: `7 - 7 * length(${lines})`}};
}

// `specification` may be a function of the width. A text mark with the style "label" is moved clear
// of other marks, or left out where there is no room. One with its own `width` scrolls if it must.
async function figure(caption, specification, maxWidth = Infinity) {
  if (!site.has_charts) return note(`${caption}: this site was built without charts.`);
  const context = contextOf(caption), {views} = scene;
  const at = width => typeof specification === "function" ? specification(width) : specification;
  const width = Math.min(pageWidth(), maxWidth), ownWidth = at(width).width;
  const plot = element("div", {className: ownWidth ? "plot fixed" : "plot"});
  try {
    await load("vega");
    views.push(await whileCurrent(embed(plot, {description: caption, ...at(width)}, width, darkScheme.matches ? "dark" : "light")));
  } catch (error) {
    return failure(error);
  }
  async function save(format) {
    const width = ownWidth ?? Math.min(SAVED_WIDTH, Math.max(maxWidth, 560)), ending = format.toLowerCase();
    const title = {
      text: wrapped(caption, width / 9),
      subtitle: [...context.lines, ...context.source].flatMap(line => wrapped(line, width / 6.2)),
      anchor: "start", frame: "bounds", fontSize: 15, subtitleFontSize: 11, subtitlePadding: 6, offset: 16,
    };
    const view = await embed(element("div"), {...at(width), title, padding: 16}, width, "light");
    download(`${context.file}.${ending}`, await view.toImageURL(ending, ending === "png" ? 3 : 1));
    view.finalize();
  }
  return element("figure", {className: "panel"}, element("figcaption", {className: "caption"}, caption), pointable(plot, caption), savers(["SVG", "PNG"], save));
}

const wrapped = (text, length) => text.match(new RegExp(`\\S.{0,${Math.floor(length)}}(?=\\s|$)|\\S{1,${Math.floor(length)}}`, "gu")) ?? [];

async function embed(container, specification, width, scheme) {
  const text = {labelColor: INK, titleColor: INK, labelFontSize: 12, titleFontSize: 12, titleFontWeight: 600};
  const whole = {
    width,
    autosize: {type: "fit-x", contains: "padding"},
    background: PAPER,
    config: {
      font: "system-ui, sans-serif",
      view: {stroke: null},
      text: {color: INK},
      rule: {color: INK},
      title: {color: INK, subtitleColor: INK},
      axis: {...text, labelSeparation: 6, gridColor: FAINT, domainColor: GREY, tickColor: GREY},
      axisQuantitative: {tickCount: width < 600 ? 4 : 7},
      legend: {...text, orient: "bottom", labelLimit: width - 60, titleLimit: width - 20, symbolBaseStrokeColor: INK, symbolBaseFillColor: GREY},
    },
    ...specification,
  };
  const coloured = JSON.parse(JSON.stringify(whole, (_, value) => typeof value !== "string" ? value : Object.hasOwn(SCHEMES[scheme], value) ? SCHEMES[scheme][value] : isolatedText(value)));
  const {view} = await vegaEmbed(container, coloured, {actions: false, renderer: "svg", ast: true, tooltip: () => {}, patch: placeLabels});
  // A mark with nothing to say is decoration.
  container.querySelectorAll("[role=graphics-symbol]:not([aria-label])").forEach(mark => mark.ariaHidden = "true");
  return view;
}

// Vega-Lite does not offer Vega's label transform, so it is added to the compiled specification.
function placeLabels(compiled) {
  const avoidMarks = [];
  for (const mark of compiled.marks ?? []) {
    if (mark.type === "text" && [mark.style].flat().includes("label")) {
      const anchor = ["top-right", "top-left", "bottom-right", "bottom-left", "top", "bottom"];  // Never on a whisker.
      mark.transform = [{type: "label", size: {signal: "[max(width, 1), max(height, 1)]"}, anchor: [...anchor, ...anchor], offset: [...anchor.map(() => 9), ...anchor.map(() => 22)], avoidMarks: [...avoidMarks]}];
    }
    if (mark.type === "symbol" || mark.type === "text") avoidMarks.push(mark.name);
  }
  return compiled;
}
