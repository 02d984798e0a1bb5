// The address holds all of the site's state, as #view?table=…&model=…
"use strict";

function readAddress() {
  const [view, query] = location.hash.slice(1).split(/\?(.*)/s);
  return {view: view || "overview", state: new URLSearchParams(query)};
}

function addressOf(view, state = {}) {
  const query = new URLSearchParams(Object.entries(state).filter(([, value]) => value != null)).toString();
  return `#${view}${query && `?${query}`}`;
}

const stateOf = key => readAddress().state.get(key);

// The present address with some changes, where null removes a key.
function addressWith(changes) {
  const {view, state} = readAddress();
  return addressOf(view, {...Object.fromEntries(state), ...changes});
}

// Record what is already on the page, without drawing it again or adding a step to Back.
const remember = changes => history.replaceState(null, "", addressWith(changes));

const slug = text => text.toLowerCase().replace(/[^\p{L}\p{N}.]+/gu, "-").replace(/^[-.]+|[-.]+$/g, "");
