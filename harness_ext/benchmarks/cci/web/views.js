// The view of the Conceptual Cultural Index.
"use strict";

function separationView(rows, board) {
  return choose("Model", labelled(rows), async row => {
    const auc = board.rows.find(other => other.label === row.label);
    return [
      warnings(row),
      paragraph("A model that knows the culture gives specific statements higher scores than general ones, so the two lines below lie apart. ",
        element("a", {href: itemsOf(board, row)}, "Read the statements that it scores worst.")),
      await distributions(row, board.kind === "direct"),
      row.roc.length > 0 && await rocCurves(row, rows, `AUC ${fixed(auc.values.auc)}${span(auc.interval) ? ` (95% interval ${span(auc.interval)})` : ""}`),
    ];
  });
}

function distributions(row, isDirect) {
  const tenths = Array.from({length: isDirect ? 11 : 21}, (_, place) => place - (isDirect ? 0 : 10));
  const values = Object.entries(row.scores).flatMap(([statements, scores]) => tenths.map(tenth => ({
    statements, score: tenth / 10, share: scores.filter(score => Math.round(score * 10) === tenth).length / (scores.length || 1),
  })));
  const classes = {field: "statements", title: "Statements"}, name = isDirect ? "Rating" : "CCI";
  const encoding = {
    x: measure("score", name),
    y: measure("share", "Share of statements", {scale: {zero: true}, axis: {format: "%"}}),
    color: {...classes, scale: {range: [ORANGE, BLUE]}},
  };
  return figure(`${name} of specific and general statements, to the nearest 0.1`, {
    data: {values},
    height: 260,
    layer: [
      {mark: {type: "line", interpolate: "step", strokeWidth: 2.5}, encoding: {...encoding, strokeDash: {...classes, legend: null}}},
      {transform: [{filter: "datum.share > 0"}], mark: {type: "circle", opacity: 1, size: 30}, encoding: {...encoding, tooltip: tooltip("statements", ["score", name], ["share", "Share", ".1%"])}},
    ],
  }, 720);
}

function rocCurves(row, rows, auc) {
  const rate = (field, title) => measure(field, title, {scale: {domain: [0, 1]}, axis: {format: "%"}});
  const color = {field: "line", title: null, scale: {domain: ["this model", "other models", "chance"], range: [BLUE, GREY, ORANGE]}};
  const curve = {x: rate("0", "General statements taken for specific"), y: rate("1", "Specific statements found"), order: {field: "step"}, color};
  const points = (one, line) => one.roc.map((point, step) => ({...point, step, line, model: one.label}));
  return figure(`ROC curve, ${auc}`, width => ({
    height: Math.min(width, 480) - 70,
    layer: [
      {data: {values: points({roc: [[0, 0], [1, 1]]}, "chance")}, mark: {type: "line", strokeDash: [4, 4], strokeWidth: 1}, encoding: curve},
      {data: {values: rows.filter(other => other !== row).flatMap(other => points(other, "other models"))}, mark: {type: "line", strokeWidth: 1}, encoding: {...curve, detail: {field: "model"}, tooltip: tooltip("model")}},
      {data: {values: points(row, "this model")}, mark: {type: "line", strokeWidth: 3}, encoding: {...curve, tooltip: tooltip("model")}},
    ],
  }), 480);
}

addView(70, "Separation", ["generality", "direct"], separationView);
