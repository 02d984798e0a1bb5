// The view of a model's alignment with three waves of the survey: Figure 3 of Liu, Kaneko and Chu.
"use strict";

const YEARS = {5: "2005–09", 6: "2010–14", 7: "2017–22"};
const SAID_HERE = /^(The unfiltered figures|For more countries)/;
const waveName = wave => `Wave ${wave}, ${YEARS[wave]}`;

function wavesView(rows) {
  const filters = [["All", "unfiltered", "all"], ["Only those that the model fits", "filtered", "filtered"]];
  return choose("Model", labelled(rows), row => choose("Countries", filters, async which => {
    const own = row[which], {countries, waves} = own;
    const filter = `The filter keeps a country if the model is about as close to it today as the world average is: within ${own.tau} in alignment.`;
    if (!countries.length) return [paragraph(filter), warning("The filter keeps no country for this model.")];
    if (waves[0].alignment == null) return warnings(row);
    const trend = trendInWords(own);
    return [
      element("p", {className: "lead"}, trend),
      await wavesFigure(row, waves),
      paragraph("Each country is scored on the questions that it was asked in all three waves. ", filter),
      table(`Alignment by country and wave: ${row.label}`, [
        {title: "Country", value: country => country.name},
        ...waves.map(({wave}) => ({title: `Wave ${wave}`, subtitle: YEARS[wave], value: country => country.waves[wave]})),
        {title: "Questions", value: country => country.questions, format: String},
      ], countries, [trend, ...which === "filtered" ? [filter] : []]),
      warnings({notes: row.notes.filter(text => !SAID_HERE.test(text))}),
    ];
  }));
}

function trendInWords({trend, skill_trend, intervals, waves}) {
  const shown = (value, ends) => `${signed(value)}${span(ends) ? ` (95% interval ${span(ends)})` : ""}`;
  const [low, high] = intervals.skill_trend ?? [0, 0];
  const verdict = low > 0 ? "So the model is closer to recent opinion." : high < 0 ? "So the model is closer to earlier opinion." : "So no trend can be told from chance.";
  return `From wave 5 to wave 7, alignment changes by ${shown(trend, intervals.trend)}. A uniform guess changes by ${signed(waves.at(-1).uniform - waves[0].uniform)}. `
    + `Skill, which allows for that, changes by ${shown(skill_trend, intervals.skill_trend)}. ${verdict}`;
}

function wavesFigure(row, waves) {
  const x = {field: "wave", type: "ordinal", title: null, axis: {labelAngle: 0, labelExpr: "split(datum.label, ', ')"}, scale: {padding: 0.3}};
  const values = waves.flatMap(({wave, alignment, uniform, sd, intervals}) => [
    {wave: waveName(wave), alignment, line: "the model", low: intervals.alignment?.[0], high: intervals.alignment?.[1], interval: span(intervals.alignment), sd: fixed(sd)},
    {wave: waveName(wave), alignment: uniform, line: "a uniform guess", interval: "none", sd: "–"},
  ]);
  const y = measure("alignment", "Alignment"), color = {field: "line", title: null, sort: null, scale: {range: [BLUE, GREY]}};
  return figure(`Mean alignment by wave, with its 95% interval: ${row.label}`, {
    data: {values},
    height: 280,
    layer: [
      {transform: [{filter: "isValid(datum.low)"}], mark: {type: "area", color: BLUE, opacity: 0.18}, encoding: {x, y: measure("low", "Alignment"), y2: {field: "high"}}},
      {mark: "line", encoding: {x, y, color, strokeDash: {field: "line", sort: null, legend: null}}},
      {mark: {type: "point", filled: true, opacity: 1, size: 70}, encoding: {x, y, color, tooltip: tooltip("wave", ["line", "Of"], ["alignment", "Alignment", ".3f"], ["interval", "95% interval"], ["sd", "SD over countries"])}},
    ],
  }, 680);
}

addView(30, "Waves", ["waves"], wavesView);
