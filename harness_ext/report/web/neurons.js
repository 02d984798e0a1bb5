// The view of language neurons.
"use strict";

function neuronView(neurons) {
  const options = Object.entries(neurons).flatMap(([label, modifiers]) =>
    Object.entries(modifiers).map(([name, counts]) => [Object.keys(modifiers).length > 1 ? `${label}: ${name}` : label, counts]));
  return choose("Model", options, counts => choose("Language", named(Object.keys(counts)), language =>
    figure(`Neurons of ${language} in each layer`, {
      data: {values: counts[language].map((count, layer) => ({layer, count}))},
      height: 260,
      mark: {type: "bar", color: BLUE},
      encoding: {
        x: {field: "layer", type: "ordinal", axis: {labelAngle: 0, labelOverlap: true}},
        y: measure("count", "neurons", {scale: {zero: true}}),
        tooltip: tooltip("layer", "count"),
      },
    }, 800)));
}
