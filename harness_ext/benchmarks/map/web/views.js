// The view of the cultural map. Its charts come from chart.py, and get the rows' names here.
"use strict";

// The chart is also a picture on white, so its colours become those of the reader's scheme here.
const SCHEME_COLOURS = new Map([["#1f2328", INK], ["#57606a", MUTED], ["#eaeef2", FAINT], ["white", PAPER]]);

async function mapFigure(file, rows) {
  const {title, ...chart} = JSON.parse(JSON.stringify(await load(file)), (_, value) => SCHEME_COLOURS.get(value) ?? value);
  const baseOf = row => row.modifiers.length ? rows.findIndex(other => other.model === row.model && !other.modifiers.length) : -1;
  const known = {names: rows.map(row => row.label), bases: rows.map(baseOf)};
  const params = chart.params.map(param => ({...param, value: known[param.name] ?? param.value}));
  const guide = title.subtitle.slice(0, -1);  // The last line is the credit, which the site gives itself.
  return figure([`${title.text}, with models as diamonds.`, ...guide].join(" "), {...chart, params});
}

function positionColumns(board) {
  return [
    ...["x", "y"].map(axis => termColumn(board.terms[axis] ?? {title: axis}, row => row[axis], {interval: row => row.intervals[axis]})),
    {
      title: "Nearest countries",
      value: row => row.no_position ? `No position: ${row.no_position}` : row.nearest.slice(0, 3).join(", "),
      tags: row => row.like_even_split && "like an even split",
    },
    {title: "Nearest zone", value: row => row.zone ?? "–"},
  ];
}

function cultureView(rows, board) {
  const terms = [board.terms.x, board.terms.y].filter(Boolean);
  const positions = some => table("Positions", [modelColumn(), ...positionColumns(board)], some, [...defined(terms), ...some.flatMap(row => row.notes.map(text => `${row.label}: ${text}`))]);
  const everyone = rows.length > 1 ? [["All models", null]] : [];
  return choose("Model", [...everyone, ...labelled(rows)], async row => row ? [
    await mapFigure(`map-${board.number}-${row.place}`, [row]),
    warnings(row),
    positions([row]),
    row.steered.length > 0 && table(`Under each country's persona: ${row.label}`, [
      {title: "Persona", value: own => own.name, tags: own => `asked in ${own.language}`},
      {title: "Distance to the country", subtitle: "unsteered", value: own => own.distance},
      {title: "Distance under the persona", value: own => own.steered_distance},
      {title: "Closer by", value: own => own.closer, interval: own => own.intervals.closer, tags: own => own.verdict},
      ...positionColumns(board),
    ], row.steered, [...defined(terms), ...row.notes]),
    glossary(terms),
  ] : [
    await mapFigure(`map-${board.number}`, rows),
    rows.some(one => one.steered.length) && note("Choose a model to see where each country's persona moves it."),
    positions(rows),
    glossary(terms),
  ]);
}

addView(-1, "Culture", ["map"], cultureView);
