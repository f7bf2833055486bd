// A word and its neighbours on a plane, in groups of like words.

import { html, svg } from "./dom.js";
import { cosines, fit, group, place } from "./layout.js";

const GAP = 8;
const HUES = [178, 28, 262, 338, 212, 95];

// The first word is the one that was asked for. Returns the map, and each word's hue.
export function map(words, vectors, linkTo) {
  const similarity = cosines(vectors);
  const { groups, links } = group(similarity);
  const points = place(similarity, groups);
  const heads = [...new Set(groups.slice(1))];
  const hues = groups.map((head) => HUES[Math.max(heads.indexOf(head), 0) % HUES.length]);
  const pairs = [...links, ...heads.map((head) => [head, 0])];
  const labels = words.map((word) => linkTo(word));
  // The list beside the map has the same links, so the keyboard and screen readers skip these.
  labels.forEach((label, i) => {
    label.style.setProperty("--hue", hues[i]);
    label.tabIndex = -1;
  });
  labels[0].classList.add("centre");
  const lines = pairs.map(([i, j]) => svg("line", { class: j === 0 && "spoke", style: { "--hue": hues[i] } }));
  const element = html("div", { class: "map card", "aria-hidden": true }, svg("svg", {}, lines), labels);

  // Labels have a size only once they are on the page, and the map follows the window's width.
  let width;
  function layOut() {
    if (!element.isConnected) return observer.disconnect();
    if (element.clientWidth === width) return;
    width = element.clientWidth;
    element.style.minHeight = "";
    const sizes = labels.map((label) => ({ width: label.offsetWidth + GAP, height: label.offsetHeight + GAP }));
    const { boxes, height } = fit(points, sizes, width, element.clientHeight);
    element.style.minHeight = `${height}px`;
    boxes.forEach(({ x, y }, i) => Object.assign(labels[i].style, { left: `${x}px`, top: `${y}px` }));
    pairs.forEach(([i, j], at) => {
      const ends = { x1: boxes[i].x, y1: boxes[i].y, x2: boxes[j].x, y2: boxes[j].y };
      for (const [name, value] of Object.entries(ends)) lines[at].setAttribute(name, value);
    });
  }
  // In the next frame, since an observer may not resize what it observes.
  const observer = new ResizeObserver(() => requestAnimationFrame(layOut));
  observer.observe(element);
  return { element, hues };
}
