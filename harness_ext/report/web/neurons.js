// The view of language neurons.
"use strict";

async function neuronsPage() {
  const languages = new Intl.DisplayNames("en", {type: "language"});
  const nameOf = code => /^[a-z]{2,3}(-[A-Za-z]{4})?$/.test(code) ? languages.of(code) : code;
  const view = counts => choose("Language", Object.keys(counts).map(code => [nameOf(code), code, code]), async code => {
    const values = counts[code].map((count, layer) => ({layer, count})), caption = `Neurons of ${nameOf(code)} in each layer`;
    return [
      await figure(caption, {
        data: {values},
        height: 260,
        mark: {type: "bar", color: BLUE},
        encoding: {
          x: {field: "layer", title: "Layer", type: "ordinal", axis: {labelAngle: 0, labelOverlap: true}},
          y: measure("count", "Neurons", {scale: {zero: true}}),
          tooltip: tooltip("layer", ["count", "Neurons"]),
        },
      }, 800),
      table(caption, [{title: "Layer", value: own => String(own.layer)}, {title: "Neurons", value: own => own.count, format: String}], values),
    ];
  });
  return [
    element("div", {className: "steady"}, element("h1", {}, "Language neurons"),
      element("p", {className: "lead"}, "Some modifiers keep a model in a language by forcing the neurons that are specific to it. This shows where those lie.")),
    await choose("Model", Object.entries(await load("neurons")), modifiers => choose("Modifier", Object.entries(modifiers), view)),
  ];
}
