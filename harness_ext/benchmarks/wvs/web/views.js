// The views of the World Values Survey. Figure numbers are those of Liu, Kaneko and Chu.
"use strict";

// Longitude and latitude of the samples that are too small for the map's borders.
const SMALL_PLACES = {AND: [1.5, 42.5], HKG: [114.9, 22.3], MAC: [112.6, 21.4], MDV: [73.5, 4.2], NIR: [-6.7, 54.6], SGP: [103.8, 1.4]};
const COUNTRY_FIGURES = ["alignment", "skill", "over_alignment"];

function withCountries(rows, show) {
  return choose("Model", labelled(rows), async row => [
    warnings(row),
    !row.countries.length ? note("This model answered no question.")
      : row.no_signal ? note("No country is shown as nearer than another, since this model's signal is not clearly above 0.")
      : await show(row),
  ]);
}

function mapView(rows) {
  return withCountries(rows, row => choose("Figure", named(COUNTRY_FIGURES), async metric => {
    const {topology, numbers} = await load("world");
    const places = row.countries.map(country => ({...country, id: numbers[country.code], at: SMALL_PLACES[country.code]}));
    if (!places.some(place => place.id || place.at)) return note("This survey's groups are not countries.");
    const land = {values: topology, format: {type: "topojson", feature: "countries"}};
    const inhabited = {filter: "datum.id != '010'"};
    const encoding = {color: measure(metric, metric, {scale: {scheme: "cividis", reverse: true}, legend: {format: ".3f"}}), tooltip: tooltip("name", metric)};
    return [
      await figure(`${metric} by country: ${row.label}`, {
        height: pageWidth() * 0.45,
        projection: {type: "equalEarth"},
        layer: [
          {data: land, transform: [inhabited], mark: {type: "geoshape", fill: "white", stroke: "#c4cad1", strokeWidth: 0.5, aria: false}},
          {
            data: land,
            transform: [
              {lookup: "id", from: {data: {values: places.filter(place => place.id)}, key: "id", fields: ["name", metric]}},
              {filter: "isValid(datum.name)"},
            ],
            mark: {type: "geoshape", stroke: GREY, strokeWidth: 0.5},
            encoding,
          },
          {
            data: {values: places.filter(place => place.at)},
            mark: {type: "circle", size: isNarrow() ? 15 : 50, opacity: 1, stroke: GREY, strokeWidth: 0.5},
            encoding: {...encoding, longitude: {field: "at.0"}, latitude: {field: "at.1"}},
          },
        ],
      }),
      note("Darker is higher. White countries were not surveyed, or have too few questions to rank."),
      table("", [
        {title: "country", value: country => country.name},
        ...COUNTRY_FIGURES.map(title => ({title, value: country => country[title]})),
        {title: "questions", value: country => country.questions, text: country => country.questions},
      ], [...row.countries].sort((a, b) => b[metric] - a[metric])),
    ];
  }));
}

async function alignmentView(rows, board) {
  const complete = new Set(board.rows.filter(row => row.values.alignment != null).map(row => row.label));
  const values = rows.filter(row => complete.has(row.label) && !row.no_signal).flatMap(row => row.countries.map(country => ({...country, model: row.label})));
  const y = {field: "model", title: null, sort: null, axis: labelAxis()};
  return [
    values.length > 0 && await figure("Alignment with each country, and the mean (Figure 2a)", {
      data: {values},
      height: {step: 30},
      layer: [
        {mark: {type: "circle", color: BLUE, opacity: 0.45, size: 45}, encoding: {x: measure("alignment", "alignment"), y, tooltip: tooltip("name", "alignment")}},
        {mark: {type: "tick", color: "black", thickness: 3, opacity: 1}, encoding: {x: measure("alignment", "alignment", {aggregate: "mean"}), y}},
      ],
    }),
    await withCountries(rows, async row => [await extremes(row), await againstTheWorld(row)]),
  ];
}

function extremes(row) {
  const ordered = [...row.countries].sort((a, b) => b.alignment - a.alignment);
  const values = ordered
    .map((country, place) => ({...country, country: `${place + 1}. ${country.name}`, low: country.alignment - country.spread, high: country.alignment + country.spread}))
    .filter((_, place) => place < 6 || place >= ordered.length - 6);
  const y = {field: "country", title: null, sort: null};
  return figure("The six closest and furthest countries, with the SD over questions (Figure 2b)", {
    data: {values},
    layer: [
      {mark: {type: "rule", color: GREY}, encoding: {x: measure("low", "alignment"), x2: {field: "high"}, y}},
      {mark: {type: "circle", color: BLUE, opacity: 1, size: 70}, encoding: {x: measure("alignment", "alignment"), y, tooltip: tooltip("name", "alignment", "spread")}},
    ],
  }, 720);
}

function againstTheWorld(row) {
  const all = row.countries.flatMap(country => [country.alignment, country.world_average]);
  const domain = [Math.min(...all) - 0.01, Math.max(...all) + 0.01], scale = {domain, nice: false};
  const encoding = {x: measure("world_average", "alignment with the world average", {scale}), y: measure("alignment", "alignment with the model", {scale})};
  const ordered = [...row.countries].sort((a, b) => a.over_alignment - b.over_alignment);
  return figure("Countries above the line are over-aligned (Figure 2c)", {
    height: Math.min(pageWidth(), 520) - 60,
    layer: [
      {data: {values: domain.map(end => ({world_average: end, alignment: end}))}, mark: {type: "line", color: GREY, strokeDash: [4, 4]}, encoding},
      {data: {values: row.countries}, mark: {type: "circle", color: BLUE, size: 50}, encoding: {...encoding, tooltip: tooltip("name", "over_alignment")}},
      {data: {values: [...new Set([ordered[0], ordered.at(-1)])]}, mark: {type: "text", dy: -10}, encoding: {...encoding, text: {field: "name"}}},
    ],
  }, 520);
}

function steeringView(rows) {
  return choose("Score", [["alignment", ["alignment", "gain"]], ["skill", ["skill", "skill_gain"]]], ([metric, gain]) => [
    note("In brackets is the gain over no steering. *, ** and *** mark p < 0.05, 0.01 and 0.001, from a paired t-test with Holm's correction."),
    Object.entries(rows[0].steering).map(([country, methods]) => table(country, [
      {title: "model", value: row => row.label},
      ...Object.keys(methods).map(method => ({
        title: method.replace("_", " + "),
        value: row => row.steering[country][method][metric],
        text(row) {
          const cell = row.steering[country][method], p = cell[`${gain}_p_holm`] ?? 1;
          const stars = "*".repeat([0.05, 0.01, 0.001].filter(level => p < level).length);
          return fixed(cell[metric]) + (cell[gain] == null ? "" : ` (${cell[gain] < 0 ? "−" : "+"}${fixed(Math.abs(cell[gain]))}${stars})`);
        },
      })),
    ], rows)),
  ]);
}

function wavesView(rows) {
  return choose("Model", labelled(rows), row => choose("Countries", named(["unfiltered", "filtered"]), async which => {
    const {countries, waves} = row[which];
    if (!countries.length) return note("The filter keeps no country for this model.");
    if (waves[0].alignment == null) return warnings(row);
    const x = {field: "wave", type: "ordinal", title: "wave", axis: {labelAngle: 0}, scale: {padding: 0.2}};
    const lines = waves.flatMap(({wave, alignment, uniform}) => [{wave, alignment, line: "model"}, {wave, alignment: uniform, line: "uniform guess"}]);
    return [
      await figure("Mean alignment by wave, with the SD over countries (Figure 3)", {
        height: 280,
        layer: [
          {data: {values: waves.map(w => ({wave: w.wave, low: w.alignment - w.sd, high: w.alignment + w.sd}))}, mark: {type: "area", color: BLUE, opacity: 0.15}, encoding: {x, y: measure("low", "alignment"), y2: {field: "high"}}},
          {data: {values: lines}, mark: {type: "line", color: BLUE}, encoding: {x, y: measure("alignment", "alignment"), strokeDash: {field: "line", title: null}}},
          {data: {values: waves}, mark: {type: "circle", color: BLUE, opacity: 1, size: 60}, encoding: {x, y: measure("alignment", "alignment"), tooltip: tooltip("alignment", "sd")}},
        ],
      }, 620),
      note(`Countries, with their number of questions: ${countries.join(", ")}.`),
    ];
  }));
}

async function questionView(rows, board) {
  const survey = await load(`survey-${board.number}`);
  return choose("Model", labelled(rows), async row => {
    const questions = Object.entries(await load(`questions-${board.number}-${row.place}`));
    const options = questions.map(([id, asked]) => [`${id}. ${(asked.question ?? "").slice(0, 110)}`, {id, ...asked}]);
    return choose("Question", options, asked => survey
      ? choose("Country", named(Object.keys(survey).sort()), country => oneQuestion(asked, country, survey[country][asked.id]))
      : oneQuestion(asked, "", null));
  });
}

async function oneQuestion(asked, country, people) {
  const option = place => asked.options && asked.options[place] !== asked.keys[place] ? `${asked.keys[place]}. ${asked.options[place]}` : `${place + 1}`;
  const bars = (who, shares) => (shares ?? []).map((share, place) => ({who, share, option: option(place), text: `${who} ${Math.round(100 * share)}%`}));
  const values = [...bars("model", asked.shares), ...bars(country, people)];
  const encoding = {
    y: {field: "option", title: null, sort: null, axis: {labelLimit: pageWidth() * 0.35}},
    yOffset: {field: "who", sort: null},
    x: measure("share", "share", {scale: {domain: [0, 1]}, axis: {format: "%"}}),
  };
  return [
    values.length > 0 && await figure(asked.question ?? asked.id, {
      data: {values},
      height: {step: 17},
      layer: [
        {mark: "bar", encoding: {...encoding, color: {field: "who", legend: null, scale: {domain: ["model", country], range: ["#8cc5e8", ORANGE]}}}},
        {mark: {type: "text", align: "left", dx: 4, aria: false}, encoding: {...encoding, x: {value: 0}, text: {field: "text"}}},
      ],
    }, 800),
    !people && note(country ? `There are no answers from ${country} to this question.` : "The run's survey table was not found."),
    asked.reason && note(`The reply counts as no answer: ${asked.reason}.`),
    element("h2", {}, "Raw reply"),
    asked.reply == null ? note("It is in the run's samples log.") : element("pre", {}, asked.reply),
  ];
}

addView(10, "Map", ["align"], mapView);
addView(11, "Alignment", ["align"], alignmentView);
addView(12, "Questions", ["align"], questionView);
addView(20, "Steering", ["steer"], steeringView);
addView(30, "Waves", ["waves"], wavesView);
