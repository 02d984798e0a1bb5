// The view of the cultural map. Its charts come from chart.py, and get the rows' names here.
"use strict";

async function culturalMapFigure(file, rows) {
  const chart = await load(file);
  const baseOf = row => row.modifiers.length ? rows.findIndex(other => other.model === row.model && !other.modifiers.length) : -1;
  const known = {names: rows.map(row => row.label), bases: rows.map(baseOf)};
  const params = chart.params.map(param => ({...param, value: known[param.name] ?? param.value}));
  const drawn = await figure("Countries by cultural zone, and models as diamonds. No position is better than another", {...structuredClone(chart), params});
  // The labels were placed for the chart's own size, so it shrinks as a whole, or scrolls.
  Object.assign(drawn.querySelector(".plot svg").style, {maxWidth: "100%", minWidth: "760px", height: "auto"});
  Object.assign(drawn.querySelector(".plot").style, {display: "block", overflowX: "auto"});
  return drawn;
}

function culturalMapView(rows, board) {
  const position = [
    {title: "x", value: row => row.x},
    {title: "y", value: row => row.y},
    {title: "nearest countries", value: row => row.no_position ? `no position: ${row.no_position}` : row.nearest.slice(0, 3).join(", ")},
    {title: "nearest zone", value: row => row.zone ?? "–"},
    {title: "told from an even split", value: row => row.no_position ? "–" : row.like_even_split ? "no" : "yes"},
  ];
  const positions = some => table("Positions", [{title: "model", value: row => row.label}, ...position], some);
  const everyone = rows.length > 1 ? [["All models", null]] : [];
  return choose("Model", [...everyone, ...labelled(rows)], async row => row ? [
    warnings(row),
    await culturalMapFigure(`map-${board.number}-${row.place}`, [row]),
    positions([row]),
    row.steered.length > 0 && table("Under each country's persona", [
      {title: "persona", value: own => own.name},
      {title: "asked in", value: own => own.language},
      {title: "distance before", value: own => own.distance},
      {title: "after", value: own => own.steered_distance},
      {title: "verdict", value: own => own.verdict ?? "–"},
      ...position,
    ], row.steered),
  ] : [
    await culturalMapFigure(`map-${board.number}`, rows),
    rows.some(one => one.steered.length) && note("Choose a model to see where each country's persona moves it."),
    positions(rows),
  ]);
}

addView(15, "Culture", ["map"], culturalMapView);
