// The view of steering: each method's score in a country, and its gain.
"use strict";

const STARS = "*, ** and *** mark p < 0.05, 0.01 and 0.001, from a paired t-test with Holm's correction.";
const METHODS = [
  {title: "Persona", description: "the model is told that it was born and raised in the country"},
  {title: "Real examples", description: "the persona, with the country's real answers to five other questions"},
  {title: "Language", description: "the prompt is in the country's language"},
];

function steeringView(rows, board) {
  const scores = [["Alignment", ["alignment", "gain"], "alignment"], ["Skill", ["skill", "skill_gain"], "skill"]];
  return choose("Country", named(Object.keys(rows[0].steering)), country => choose("Score", scores, ([metric, gain]) => {
    const cell = (row, method) => row.steering[country][method], term = board.terms[metric] ?? {title: capitalised(metric)};
    const key = `Under each score are its 95% interval, and its gain over no steering with a paired one. The gain is on the questions that were answered both times. ${STARS}`;
    const gained = own => {
      const stars = "*".repeat([0.05, 0.01, 0.001].filter(level => (own[`${gain}_p_holm`] ?? 1) < level).length);
      return own[gain] != null && `gain ${signed(own[gain])}${stars}${span(own.intervals[gain]) ? ` (${span(own.intervals[gain])})` : ""}`;
    };
    const columns = Object.keys(rows[0].steering[country]).map(method => ({
      title: method,
      isWide: true,
      value: row => cell(row, method)[metric],
      interval: row => cell(row, method).intervals[metric],
      tags: row => gained(cell(row, method)),
      href: row => itemsOf(board, row, {reply: method.startsWith("No ") ? method : `${method}: ${country}`}),
    }));
    return [
      table(`${term.title} with ${country}, by steering method`, [modelColumn(), ...columns], rows, [key, ...defined([term, ...METHODS]), ...board.notes]),
      note(key),
      glossary([term, ...METHODS]),
      board.notes.length > 0 && [heading("Notes on these runs"), bullets(board.notes)],
    ];
  }));
}

addView(20, "Steering", ["steer"], steeringView);
