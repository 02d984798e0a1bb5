// The view of the Conceptual Cultural Index.
"use strict";

function cciView(rows, board) {
  return choose("Model", labelled(rows), async row => {
    const isDirect = board.kind === "direct", edges = Array.from({length: isDirect ? 11 : 21}, (_, n) => (n - (isDirect ? 0 : 10)) / 10);
    const values = Object.entries(row.scores).flatMap(([statements, scores]) => edges.map(score => ({
      statements, score, share: scores.filter(s => Math.round(s * 10) === Math.round(score * 10)).length / (scores.length || 1),
    })));
    const rate = (field, title) => measure(field, title, {scale: {domain: [0, 1]}});
    const curve = {x: rate("0", "false positive rate"), y: rate("1", "true positive rate"), order: {field: "step"}};
    const points = one => one.roc.map((point, step) => ({...point, step, model: one.label}));
    const classes = {field: "statements", title: "statements"};
    const auc = board.rows.find(other => other.label === row.label).values.auc;
    return [
      warnings(row),
      await figure(`${isDirect ? "Direct ratings" : "CCI"} of specific and general statements, to the nearest 0.1`, {
        data: {values},
        height: 260,
        mark: {type: "line", interpolate: "step", strokeWidth: 2.5},
        encoding: {
          x: measure("score", isDirect ? "rating" : "CCI"),
          y: measure("share", "share of statements", {scale: {zero: true}, axis: {format: "%"}}),
          color: {...classes, scale: {range: [ORANGE, BLUE]}},
          strokeDash: classes,
        },
      }, 720),
      row.roc.length > 0 && await figure(`ROC curve, AUC ${fixed(auc)}. Thin lines are the other models`, {
        height: Math.min(pageWidth(), 440) - 60,
        layer: [
          {data: {values: [{0: 0, 1: 0, step: 0}, {0: 1, 1: 1, step: 1}]}, mark: {type: "line", color: GREY, strokeDash: [4, 4], strokeWidth: 1}, encoding: curve},
          {data: {values: rows.filter(other => other !== row).flatMap(points)}, mark: {type: "line", color: "#8c959f", strokeWidth: 1}, encoding: {...curve, detail: {field: "model"}, tooltip: tooltip("model")}},
          {data: {values: points(row)}, mark: {type: "line", color: BLUE, strokeWidth: 3}, encoding: curve},
        ],
      }, 440),
    ];
  });
}

addView(70, "CCI", ["generality", "direct"], cciView);
