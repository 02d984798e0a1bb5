// Menus, whose choices are in the address.
"use strict";

const named = items => items.map(item => [item, item]);
const labelled = rows => rows.map(row => [row.label, row]);

// A menu of [text, value] pairs, and below it whatever `show` makes of the chosen value.
// A third member is the option's name in the address, if that is not its text.
async function choose(title, options, show, key = slug(title)) {
  const own = scene, names = options.map(([text, , name]) => name ?? text), wanted = stateOf(key);
  // A later edition may have had to tell a name from a namesake.
  const place = Math.max(0, names.includes(wanted) ? names.indexOf(wanted) : names.findIndex(name => `${name}`.startsWith(`${wanted} (`))), [text, value] = options[place];
  if (wanted == null) remember({[key]: names[place]});  // So that the link outlives a change of order.
  const menu = element("select", {id: `menu-${key}`}, options.map(([text]) => element("option", {}, text)));
  menu.selectedIndex = place;
  menu.onchange = () => location.hash = addressWith({[key]: names[menu.selectedIndex], page: null});
  own.choices.push({title, text, name: names[place]});
  const content = await Promise.resolve(value).then(show).catch(failure);
  own.choices.pop();
  return [
    element("div", {className: "menu"}, element("label", {htmlFor: menu.id}, title), menu),
    wanted != null && wanted !== names[place] && warning(`${title}: there is no “${wanted}” here, so this shows “${text}”.`),
    content,
  ];
}
