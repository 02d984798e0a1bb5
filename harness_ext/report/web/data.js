// Loading data files. They are scripts, since a page that is opened from disk may not fetch JSON.
"use strict";

const delivered = new Map(), requests = new Map();

// What the site's index holds, and what is being drawn: a new `scene` for each address.
let site, scene = {};

function deliver(name, content) {
  delivered.set(name, content);
}

// Wait for something. If the reader has moved on meanwhile, the view that waits never resumes.
function whileCurrent(promise) {
  const own = scene;
  return new Promise((resolve, reject) => promise.then(
    value => own === scene && resolve(value),
    error => own === scene && reject(error),
  ));
}

function request(name) {
  if (!requests.has(name)) {
    requests.set(name, new Promise((onload, fail) => {
      const script = element("script", {src: `leaderboard-data/${name}.js?${document.body.dataset.edition}`, onload});
      script.onerror = () => {
        requests.delete(name);
        script.remove();
        fail(new Error(`leaderboard-data/${name}.js did not load.`));
      };
      document.head.append(script);
    }));
  }
  return requests.get(name);
}

async function load(name) {
  await whileCurrent(request(name));
  return delivered.get(name);
}
