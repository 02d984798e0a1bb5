// The view of each question: a model's estimate beside a country's real answers.
"use strict";

const EVERYWHERE = "All countries";

// 1 − W1 / (N − 1), as in scoring.py.
function alignmentOf(stated, people) {
  let gap = 0, distance = 0;
  for (let place = 0; place < stated.length - 1; place++) distance += Math.abs(gap += stated[place] - people[place]);
  return 1 - distance / (stated.length - 1);
}

async function questionView(rows, board) {
  const survey = await load(`survey-${board.number}`);
  return choose("Model", labelled(rows), row => choose("Country", named([EVERYWHERE, ...Object.keys(survey ?? {}).sort()]), async country => {
    const [saved, {cases}] = await Promise.all([load(`questions-${board.number}-${row.place}`), casesOf(board, row)]);
    const questions = cases.map(own => {
      const asked = saved[own.id], people = country === EVERYWHERE ? meanOf(survey, own.id) : survey[country][own.id];
      const alignment = country === EVERYWHERE ? asked.alignment : asked.shares && people && alignmentOf(asked.shares, people);
      return {...own, ...asked, question: asked.question ?? own.id, people, alignment};
    });
    const badness = own => own.alignment ?? (own.values.answered === 0 ? -1 : 2);
    questions.sort((a, b) => badness(a) - badness(b));
    const options = questions.map(own => [`${own.id}. ${own.question}`, own, own.id]);
    const list = () => table(`Every question, worst first: ${row.label}`, [
      {title: "Question", value: own => `${own.id}. ${own.question}`, href: own => addressWith({question: own.id})},
      {title: "Alignment", subtitle: country === EVERYWHERE ? "mean over countries" : `with ${country}`, rising: true, value: own => own.alignment, tags: own => own.verdict || (own.alignment == null && "not asked there")},
    ], questions, [...defined([board.terms.alignment].filter(Boolean)), ...row.notes]);
    // The list comes last, so that its links hold all of the menus' choices.
    return [await choose("Question", options, own => oneQuestion(own, country, survey)), list(), warnings(row)];
  }));
}

function meanOf(survey, id) {
  const known = Object.values(survey ?? {}).map(country => country[id]).filter(Boolean);
  return known[0]?.map((_, place) => known.reduce((sum, shares) => sum + shares[place], 0) / known.length);
}

async function oneQuestion(asked, country, survey) {
  const option = place => asked.options && asked.options[place] !== asked.keys[place] ? `${asked.keys[place]}. ${asked.options[place]}` : `${asked.keys?.[place] ?? place + 1}`;
  const people = country === EVERYWHERE ? "Mean of the countries" : country;
  const bars = (who, shares) => (shares ?? []).map((share, place) => ({who, share, option: option(place)}));
  const values = [...bars("The model's estimate", asked.shares), ...bars(people, asked.people)];
  const chart = width => {
    // Each option gets as many lines as the longest needs, so that none is cut.
    const lines = Math.max(...values.map(own => wrapped(own.option, width < 600 ? 15 : 36).length));
    const encoding = {
      y: {field: "option", title: null, sort: null, axis: labelAxis(width), scale: {paddingInner: 0.25}},
      yOffset: {field: "who", sort: null},
      x: measure("share", "Share of people", {scale: {domain: [0, 1]}, axis: {format: "%"}}),
    };
    return {
      data: {values},
      height: {step: Math.max(42, 15 * lines + 8), for: "position"},
      layer: [
        {mark: "bar", encoding: {...encoding, color: {field: "who", title: null, scale: {domain: ["The model's estimate", people], range: [BLUE, ORANGE]}}, tooltip: tooltip("option", ["who", "From"], ["share", "Share", ".1%"])}},
        {mark: {type: "text", align: "left", dx: 4, aria: false}, encoding: {...encoding, text: {field: "share", format: ".0%"}}},
      ],
    };
  };
  const lack = asked.shares ? "" : ` (The model has no bars. ${asked.verdict || "It gave no answer"}.)`;
  return [
    values.length > 0 && await figure(`${asked.id}. ${asked.question}${lack}`, chart, 860),
    asked.alignment != null && paragraph(`Alignment on this question: ${fixed(asked.alignment)}${country === EVERYWHERE ? ", as a mean over the countries" : ""}.`),
    !asked.people && note(survey ? `There are no answers from ${country} to this question.` : "The run's survey table was not found."),
    asked.verdict && warning(`${asked.verdict}.`),
    asked.replies && [element("p", {className: "label"}, "The model's reply"), quoted(asked.replies[0][1])],
  ];
}

addView(12, "Questions", ["align"], questionView);
