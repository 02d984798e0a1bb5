// The view of language confusion against the quality of the replies.
"use strict";

const HUB_OWNER = /^[\w-]+\/(?=[\w.-]+(?:$| \(| \+ ))/;

function qualityView(rows, board) {
  return choose("Language", named(Object.keys(rows[0].languages)), async language => {
    const figures = row => row.languages[language], hasReferences = figures(rows[0]).rouge_l != null;
    const metrics = ["usable", "nt_ratio", "degenerate", ...hasReferences ? ["rouge_l"] : []].filter(name => board.terms[name]);
    const plain = row => row.modifiers.length > 0 && rows.find(other => other.model === row.model && !other.modifiers.length);
    const columns = metrics.map(name => termColumn(board.terms[name], row => figures(row)[name], {
      isWide: true,
      interval: row => figures(row).intervals[name],
      tags: row => plain(row) && `unmodified: ${formatOf(board.terms[name])(figures(plain(row))[name])}`,
      href: row => itemsOf(board, row, {"of-language": language === "All" ? null : language, order: name}),
    }));
    return [
      paragraph("Forcing a language can break the text, and broken text can look on target. So the share in the wrong language is shown beside the quality of the replies."),
      await qualityFigure(rows, figures, plain, hasReferences),
      table("Language and quality", [modelColumn(), ...columns], rows, [...defined(metrics.map(name => board.terms[name])), ...board.notes]),
      board.notes.length > 0 && [heading("Notes on these runs"), bullets(board.notes)],
    ];
  });
}

function qualityFigure(rows, figures, plain, hasReferences) {
  const point = row => {
    const own = figures(row), [low, high] = own.intervals.nt_ratio ?? [own.nt_ratio, own.nt_ratio];
    const [bottom, top] = (hasReferences ? own.intervals.rouge_l : own.intervals.degenerate?.map(end => 1 - end).reverse()) ?? [];
    return {
      bottom, top, model: row.label, name: row.label.replace(HUB_OWNER, ""), kind: row.modifiers.length ? "modified" : "unmodified",
      wrong: own.nt_ratio, low, high, usable: own.usable, quality: hasReferences ? own.rouge_l : own.degenerate == null ? null : 1 - own.degenerate,
    };
  };
  const quality = hasReferences ? "Content quality (ROUGE-L)" : "Replies that are not degenerate";
  const x = field => measure(field, "Replies in the wrong language", {scale: {zero: true, padding: 14}, axis: {format: "%"}});
  const y = field => measure(field, quality, {scale: {zero: false, padding: 24, nice: false, ...!hasReferences && {domain: {unionWith: [0.9, 1]}}}, axis: hasReferences ? {} : {format: "~%", labelExpr: "datum.value > 1.00001 ? '' : datum.label"}});
  const pairs = rows.filter(plain).map(row => ({before: point(plain(row)), after: point(row)})), kind = {field: "kind", title: null};
  return figure(`Wrong language against quality, with 95% intervals. Better is up and to the left${pairs.length ? ". A dashed line joins a model to its modified self" : ""}`, {
    data: {values: rows.map(point).filter(own => own.wrong != null && own.quality != null)},
    height: 340,
    layer: [
      {data: {values: pairs}, mark: {type: "rule", color: GREY, strokeDash: [3, 3]}, encoding: {x: x("before.wrong"), y: y("before.quality"), x2: {field: "after.wrong"}, y2: {field: "after.quality"}}},
      {mark: {type: "rule", color: GREY, opacity: 0.6}, encoding: {x: x("low"), x2: {field: "high"}, y: y("quality")}},
      {mark: {type: "rule", color: GREY, opacity: 0.6}, encoding: {x: x("wrong"), y: y("bottom"), y2: {field: "top"}}},
      {
        mark: {type: "point", filled: true, size: 120, opacity: 1},
        encoding: {
          x: x("wrong"), y: y("quality"), shape: {...kind, sort: "descending"}, color: {...kind, sort: "descending", scale: {range: [BLUE, ORANGE]}},
          tooltip: tooltip("model", ["wrong", "Wrong language", ".1%"], ["quality", quality, hasReferences ? ".3f" : ".1%"], ["usable", "Usable", ".1%"]),
        },
      },
      {mark: {type: "text", style: "label", aria: false}, encoding: {x: x("wrong"), y: y("quality"), text: {field: "name"}}},
    ],
  }, 860);
}

addView(50, "Language and quality", ["confusion"], qualityView);
