// The view of language confusion.
"use strict";

function confusionView(rows) {
  return choose("Language", named(Object.keys(rows[0].languages)), async language => {
    const hasReferences = rows[0].languages[language].rouge_l != null;
    const point = row => {
      const figures = row.languages[language];
      return {...figures, row: row.label, modifiers: row.modifiers.join(" + ") || "none", quality: hasReferences ? figures.rouge_l : 1 - figures.degenerate};
    };
    const plain = row => rows.find(other => other.model === row.model && !other.modifiers.length);
    const pairs = rows.filter(row => row.modifiers.length && plain(row)).map(row => ({label: row.label, before: point(plain(row)), after: point(row)}));
    const x = field => measure(field, "replies in the wrong language", {scale: {zero: true}, axis: {format: "%"}});
    const y = field => measure(field, hasReferences ? "content quality (ROUGE-L)" : "replies that are not degenerate", {scale: {zero: false, padding: 24}});
    const legend = {field: "modifiers", title: "modifiers", legend: {columns: isNarrow() ? 1 : 3}};
    const change = metric => ({
      title: metric,
      value: pair => pair.after[metric] - pair.before[metric],
      text: pair => `${fixed(pair.before[metric])} → ${fixed(pair.after[metric])}`,
    });
    return [
      await figure("Confusion against content quality. A line joins a model to its modified self", {
        height: 340,
        layer: [
          {data: {values: pairs}, mark: {type: "rule", color: GREY}, encoding: {x: x("before.nt_ratio"), y: y("before.quality"), x2: {field: "after.nt_ratio"}, y2: {field: "after.quality"}}},
          {
            data: {values: rows.map(point)},
            mark: {type: "point", filled: true, size: 130, opacity: 1},
            encoding: {x: x("nt_ratio"), y: y("quality"), shape: legend, color: {...legend, scale: {range: [GREY, BLUE, ORANGE, "#009e73", "#cc79a7", "#d55e00"]}}, tooltip: tooltip("row", "nt_ratio", "quality", "degenerate")},
          },
          {
            data: {values: rows.length <= 16 ? rows.filter(row => !row.modifiers.length).map(row => ({...point(row), name: row.label.split("/").at(-1)})) : []},
            mark: {type: "text", align: {expr: "scale('x', datum.nt_ratio) < width / 2 ? 'left' : 'right'"}, dy: 16},
            encoding: {x: x("nt_ratio"), y: y("quality"), text: {field: "name"}},
          },
        ],
      }, 760),
      note("Better is up and to the left. Broken text can look on target, so read the usable share too."),
      pairs.length > 0 && table("Before and after", [
        {title: "model", value: pair => pair.label},
        ...["usable", "nt_ratio", "degenerate", ...hasReferences ? ["rouge_l"] : []].map(change),
      ], pairs),
    ];
  });
}

addView(50, "Confusion", ["confusion"], confusionView);
