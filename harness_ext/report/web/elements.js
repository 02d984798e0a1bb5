// What every view is made of. Text from results only ever enters the page as a text node.
"use strict";

const nodes = content => [content].flat(Infinity).filter(child => child || child === 0);

// A stretch of right-to-left text. Unless it is isolated, it takes in the figures that follow it.
const RTL_LETTER = "[\\u0590-\\u08ff\\ufb1d-\\ufdff\\ufe70-\\ufefc]", RTL = new RegExp(`(${RTL_LETTER}(?:[^A-Za-z]*${RTL_LETTER})?)`, "g");
const isolated = text => text.split(RTL).map((part, place) => place % 2 ? element("bdi", {dir: "rtl"}, part) : part);
const isolatedText = text => text.replace(RTL, "$1\u200e");  // For menus and charts, which take no markup.

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...nodes(nodes(children).map(child => typeof child !== "string" || node.dir ? child : tag === "option" ? isolatedText(child) : isolated(child))));
  return node;
}

const paragraph = (...content) => element("p", {}, content);
const note = (...content) => element("p", {className: "note"}, content);
const warning = (...content) => element("p", {className: "warning"}, content);
const warnings = row => row.notes.map(text => warning(text));
const heading = text => element("h2", {}, text);
const link = (text, view, state) => element("a", {href: addressOf(view, state)}, text);
const tag = (text, kind = "") => element("span", {className: `tag ${kind}`}, text);
const bullets = lines => element("ul", {}, lines.map(line => element("li", {}, line)));
const button = (text, onclick) => element("button", {type: "button", onclick}, text);

function failure(error) {
  return element("p", {className: "warning", role: "alert"}, `This could not be drawn: ${error.message} `, button("Try again", () => draw()));
}

const fixed = (value, digits = 3) => value == null ? "–" : value.toFixed(digits).replace(/^-(?=[0.]+$)/, "").replace("-", "−");
const percent = value => value == null ? "–" : `${fixed(100 * value, 1)}%`;
const signed = (value, format = fixed) => (value > 0 && /[1-9]/.test(format(value)) ? "+" : "") + format(value);
const span = (ends, format = fixed) => ends?.[0] < ends?.[1] ? ends.map(end => format(end)).join(" to ") : "";
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const capitalised = text => text.charAt(0).toUpperCase() + text.slice(1);
const formatOf = term => term?.is_share ? percent : fixed;

// A figure's meaning as a sentence or two.
function meaningOf(term) {
  const direction = term.higher_is_better == null ? "" : `${term.higher_is_better ? "Higher" : "Lower"} is better.`;
  return [term.description && `${capitalised(term.description.replace(/\.$/, ""))}.`, direction].filter(Boolean).join(" ");
}

const defined = terms => terms.map(term => `${term.title}: ${meaningOf(term)}`);

function glossary(terms) {
  return element("dl", {}, terms.filter(meaningOf).map(term => [element("dt", {}, term.title), element("dd", {}, meaningOf(term))]));
}
