// A word and its neighbours on a plane. A line joins each to the likest of those ranked above it.

import { html, svg, wordLink } from "./dom.js";
import { cosines, fit, place } from "./layout.js";

const GAP = 6;
const HUES = [178, 28, 262, 338, 212, 95];

// `entries` are {word, vector}: the word that was asked for, and then its neighbours in order.
export function map(entries) {
  const similarity = cosines(entries.map(({ vector }) => vector));
  const points = place(similarity);
  const parents = similarity.map((row, i) => row.indexOf(Math.max(...row.slice(0, i))));
  const labels = entries.map(({ word }) => wordLink(word));
  const lines = entries.slice(1).map(() => svg("line"));
  const frame = html("div", { class: "map", role: "group", "aria-label": "Map of the neighbours" },
    svg("svg", { "aria-hidden": true }, lines), labels);

  labels[0].ariaCurrent = "true";
  branches(parents).forEach((branch, i) => {
    for (const part of [labels[i], lines[i - 1]]) part?.style.setProperty("--hue", HUES[branch % HUES.length]);
  });

  // Labels have a size only once they are on the page, and the frame follows the window.
  const watcher = new ResizeObserver(() => {
    if (!frame.isConnected) return watcher.disconnect();
    const sizes = labels.map((label) => ({ width: label.offsetWidth + GAP, height: label.offsetHeight + GAP }));
    const boxes = fit(points, sizes, frame.clientWidth, frame.clientHeight);
    boxes.forEach(({ x, y }, i) => {
      Object.assign(labels[i].style, { left: `${x}px`, top: `${y}px` });
      if (i === 0) return;
      const ends = { x1: x, y1: y, x2: boxes[parents[i]].x, y2: boxes[parents[i]].y };
      for (const [name, value] of Object.entries(ends)) lines[i - 1].setAttribute(name, value);
    });
  });
  watcher.observe(frame);
  return frame;
}

// Each word that is joined to the first one starts a branch, which often is one of its senses.
function branches(parents) {
  const found = [0];
  let count = 0;
  for (const parent of parents.slice(1)) found.push(parent === 0 ? count++ : found[parent]);
  return found;
}
