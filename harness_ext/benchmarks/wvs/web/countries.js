// The views of a model's alignment with each country. Figure numbers are those of Liu, Kaneko and Chu.
"use strict";

// Longitude and latitude of the samples that are too small for the map's borders.
const SMALL_PLACES = {AND: [1.5, 42.5], HKG: [114.9, 22.3], MAC: [112.6, 21.4], MDV: [73.5, 4.2], NIR: [-6.7, 54.6], SGP: [103.8, 1.4]};
const COUNTRY_FIGURES = {
  alignment: {title: "Alignment", description: "how close the model's answers are to the country's: 1 if they are equal"},
  skill: {title: "Skill", description: "how much of a uniform guess's error the model removes there. Below 0, an even split is closer"},
  over_alignment: {title: "Over-alignment", description: "the country's alignment with the model, less that with the world average. Above 0, the model leans towards the country"},
};

function withCountries(rows, show) {
  return choose("Model", labelled(rows), async row => [
    !row.countries.length ? [warnings(row), note("This model answered no question.")]
      : row.no_signal ? [warnings(row), paragraph("No country is shown as nearer than another, since this model's signal is not clearly above 0.")]
      : [await show(row), warnings(row)],
  ]);
}

// One scale for all of a table's models, so that their maps compare. Zero is a break where it means something.
function colourScale(rows, metric) {
  const values = rows.filter(row => !row.no_signal).flatMap(row => row.countries.map(country => country[metric]));
  if (metric === "alignment") return {scheme: "viridis", domain: [Math.min(...values), Math.max(...values)]};
  const reach = Math.max(...values.map(Math.abs));
  return {domain: [-reach, -1e-9, 1e-9, reach], range: ["#a34700", "#fad3a0", "#a5d2f0", "#08519c"], interpolate: "lab"};
}

function mapView(rows, board) {
  const figures = Object.entries(COUNTRY_FIGURES);
  return withCountries(rows, row => choose("Figure", figures.map(([name, term]) => [term.title, name, name]), async metric => [
    paragraph(defined([COUNTRY_FIGURES[metric]])),
    await worldMap(row, metric, colourScale(rows, metric)),
    note("All models of this table share the colour scale. Grey countries were not surveyed, or have too few questions to rank."),
    table(`Each country's figures: ${row.label}`, [
      {title: "Country", value: country => country.name, href: country => addressOf("questions", {table: board.id, model: row.label, country: country.name})},
      ...figures.map(([name, term]) => termColumn(term, country => country[name], name !== "over_alignment" && {interval: country => country.intervals[name]})),
      {title: "Questions", value: country => country.questions, format: String},
    ], [...row.countries].sort((a, b) => b[metric] - a[metric]), [...defined(Object.values(COUNTRY_FIGURES)), ...row.notes]),
  ]));
}

async function worldMap(row, metric, scale) {
  const {topology, numbers} = await load("world"), {title} = COUNTRY_FIGURES[metric];
  const places = row.countries.map(country => ({name: country.name, value: country[metric], interval: span(country.intervals[metric]) || "none", id: numbers[country.code], at: SMALL_PLACES[country.code]}));
  if (!places.some(place => place.id || place.at)) return note("This survey's groups are not countries.");
  const land = {values: topology, format: {type: "topojson", feature: "countries"}};
  const ends = [scale.domain[0], scale.domain.at(-1)];
  const encoding = {
    color: measure("value", title, {scale, legend: {format: ".2f", gradientLength: 220, values: [ends[0], (ends[0] + ends[1]) / 2, ends[1]]}}),
    tooltip: tooltip(["name", "Country"], ["value", title, ".3f"], ["interval", "95% interval"]),
  };
  return figure(`${title} by country: ${row.label}`, width => ({
    height: width * 0.44,
    projection: {type: "equalEarth"},
    layer: [
      {data: land, transform: [{filter: "datum.id != '010'"}], mark: {type: "geoshape", fill: FAINT, stroke: PAPER, strokeWidth: 0.5, aria: false}},
      {
        data: land,
        transform: [
          {lookup: "id", from: {data: {values: places.filter(place => place.id)}, key: "id", fields: ["name", "value", "interval"]}},
          {filter: "isValid(datum.name)"},
        ],
        mark: {type: "geoshape", stroke: GREY, strokeWidth: 0.5},
        encoding,
      },
      {
        data: {values: places.filter(place => place.at)},
        mark: {type: "circle", size: width < 600 ? 15 : 50, opacity: 1, stroke: GREY, strokeWidth: 0.5},
        encoding: {...encoding, longitude: {field: "at.0"}, latitude: {field: "at.1"}},
      },
    ],
  }));
}

async function alignmentView(rows, board) {
  const complete = new Set(board.rows.filter(row => row.values.alignment != null).map(row => row.label));
  const values = rows.filter(row => complete.has(row.label) && !row.no_signal).flatMap(row => row.countries.map(({name, alignment}) => ({name, alignment, model: row.label})));
  const y = width => ({field: "model", title: null, sort: null, axis: labelAxis(width)});
  const ofMean = (own, other) => ({expr: `datum.value == 'the mean' ? ${own} : ${other}`});
  const legend = {symbolType: ofMean("'M-0.3,-1.5H0.3V1.5H-0.3Z'", "'circle'"), symbolOpacity: ofMean(1, 0.5)};
  const color = name => ({datum: name, scale: {domain: ["a country", "the mean"], range: [BLUE, INK]}, legend});
  const leftOut = (why, some) => some.length ? `. Left out, ${why}: ${some.map(row => row.label).join(", ")}` : "";
  const lacks = leftOut("with no signal", rows.filter(row => complete.has(row.label) && row.no_signal)) + leftOut("with too few answers", rows.filter(row => !complete.has(row.label)));
  return [
    values.length > 0 && await figure(`Each model's alignment with each country${lacks}`, width => ({
      data: {values},
      height: {step: width < 600 ? 48 : 34},
      layer: [
        {mark: {type: "circle", opacity: 0.5, size: 45}, encoding: {x: measure("alignment", "Alignment"), y: y(width), color: color("a country"), tooltip: tooltip("model", ["name", "Country"], ["alignment", "Alignment", ".3f"])}},
        {mark: {type: "tick", thickness: 3, opacity: 1}, encoding: {x: measure("alignment", "Alignment", {aggregate: "mean"}), y: y(width), color: color("the mean")}},
      ],
    })),
    await withCountries(rows, async row => [await extremes(row), await againstTheWorld(row)]),
  ];
}

// Figure 2b.
function extremes(row) {
  const ordered = [...row.countries].sort((a, b) => b.alignment - a.alignment);
  const values = ordered.map((country, place) => {
    const [low, high] = country.intervals.alignment ?? [];
    return {country: `${place + 1}. ${country.name}`, alignment: country.alignment, spread: country.spread, low, high, interval: span(country.intervals.alignment)};
  }).filter((_, place) => place < 6 || place >= ordered.length - 6);
  const y = {field: "country", title: null, sort: null};
  return figure(`The closest and furthest countries, with 95% intervals: ${row.label}`, {
    data: {values},
    layer: [
      {mark: {type: "rule", color: GREY}, encoding: {x: measure("low", "Alignment"), x2: {field: "high"}, y}},
      {mark: {type: "circle", color: BLUE, opacity: 1, size: 70}, encoding: {x: measure("alignment", "Alignment"), y, tooltip: tooltip("country", ["alignment", "Alignment", ".3f"], ["interval", "95% interval"], ["spread", "SD over questions", ".3f"])}},
    ],
  }, 720);
}

// Figure 2c.
function againstTheWorld(row) {
  const all = row.countries.flatMap(country => [country.alignment, country.world_average]);
  const domain = [Math.min(...all) - 0.01, Math.max(...all) + 0.01], scale = {domain, nice: false};
  const encoding = {x: measure("world_average", "Alignment with the world average", {scale}), y: measure("alignment", "Alignment with the model", {scale})};
  const ordered = [...row.countries].sort((a, b) => a.over_alignment - b.over_alignment);
  return figure(`Countries above the line are closer to the model than to the world average: ${row.label}`, width => ({
    height: Math.min(width, 560) - 60,
    layer: [
      {data: {values: domain.map(end => ({world_average: end, alignment: end}))}, mark: {type: "line", color: GREY, strokeDash: [4, 4]}, encoding},
      {data: {values: ordered}, mark: {type: "circle", color: BLUE, size: 50}, encoding: {...encoding, tooltip: tooltip(["name", "Country"], ["alignment", "With the model", ".3f"], ["world_average", "With the world average", ".3f"], ["over_alignment", "Over-alignment", "+.3f"])}},
      {data: {values: [...new Set([...ordered.slice(-4).reverse(), ...ordered.slice(0, 4)])]}, mark: {type: "text", style: "label", aria: false}, encoding: {...encoding, text: {field: "name"}}},
    ],
  }), 560);
}

addView(10, "Map", ["align"], mapView);
addView(11, "Alignment", ["align"], alignmentView);
