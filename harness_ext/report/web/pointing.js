// Reading a figure's marks by mouse, touch and keyboard. The readout is part of its figure, so it
// cannot outlive it.
"use strict";

const REACH = 28;  // In pixels: a finger rarely lands on a small mark.

function pointable(plot, caption) {
  const marks = () => [...plot.querySelectorAll(".role-mark > *")].filter(mark => mark.__data__?.tooltip);
  if (!marks().length) return plot;
  const readout = element("div", {className: "readout", ariaLive: "polite"});
  const frame = element("div", {className: "pointable", tabIndex: 0, role: "group", ariaLabel: `${caption}. Use the arrow keys to read each mark.`}, plot, readout);
  let chosen;

  function show(mark) {
    if (mark === chosen) return;
    chosen?.classList.remove("chosen");
    (chosen = mark)?.classList.add("chosen");
    const shown = mark?.__data__.tooltip ?? {};
    const lines = typeof shown === "object" ? Object.entries(shown) : [["", shown]];
    readout.replaceChildren(...lines.map(([name, value]) => element("div", {}, name && `${name}: `, element("b", {}, String(value)))));
    if (!mark) return;
    const box = mark.getBoundingClientRect(), outer = frame.getBoundingClientRect();
    const left = box.left + box.width / 2 - outer.left - readout.offsetWidth / 2, above = box.top - outer.top - readout.offsetHeight - 8;
    readout.style.left = `${frame.scrollLeft + Math.max(0, Math.min(left, outer.width - readout.offsetWidth))}px`;
    readout.style.top = `${above >= 0 ? above : box.bottom - outer.top + 8}px`;
  }

  function point({target, clientX, clientY}) {
    if (target.__data__?.tooltip) return show(target);
    const distances = marks().map(mark => {
      const box = mark.getBoundingClientRect();
      return [Math.hypot(box.left + box.width / 2 - clientX, box.top + box.height / 2 - clientY), mark];
    });
    show(distances.reduce((best, own) => own[0] < best[0] ? own : best, [REACH])[1]);
  }

  frame.onclick = point;
  frame.onpointermove = event => event.pointerType === "mouse" && point(event);
  frame.onpointerleave = event => event.pointerType === "mouse" && show();
  frame.onblur = () => show();
  frame.onkeydown = event => {
    const all = marks(), place = all.indexOf(chosen);
    const next = {ArrowRight: place + 1, ArrowDown: place + 1, ArrowLeft: Math.max(place, 0) - 1, ArrowUp: Math.max(place, 0) - 1, Home: 0, End: -1}[event.key];
    if (event.key === "Escape") show();
    if (next == null) return;
    event.preventDefault();
    const mark = all.at(next % all.length);
    mark.scrollIntoView({block: "nearest", inline: "nearest"});
    show(mark);
  };
  return frame;
}
