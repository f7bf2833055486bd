// Charts. Their SVG stretches to any box, and their text is HTML, so nothing needs redrawing.

import { timeAxis } from "./axis.js";
import { html, svg } from "./dom.js";
import { compact } from "./format.js";

const percent = (share) => `${100 * share}%`;
const plot = (kind, ...shapes) =>
  svg("svg", { class: kind, viewBox: "0 0 1000 100", preserveAspectRatio: "none", "aria-hidden": true }, shapes);

// The scale starts at zero, so that a small change looks small. Values from `from` on stand out.
export function sparkline(values, from = 0) {
  const top = Math.max(...values) || 1;
  const points = values.map((value, at) => `${(1000 * at) / (values.length - 1 || 1)},${98 - (94 * Math.max(value, 0)) / top}`);
  const start = Math.max(from - 1, 0);
  const left = points[start].split(",")[0];
  return plot("sparkline",
    svg("polygon", { points: `${left},100 ${points.slice(start).join(" ")} 1000,100` }),
    svg("polyline", { class: "earlier", points: points.slice(0, start + 1).join(" ") }),
    svg("polyline", { points: points.slice(start).join(" ") }));
}

// Bars over time. Each is {start, end, value, isMarked}, with times in milliseconds.
export function timeChart(bars, { top = Math.max(...bars.map(({ value }) => value)) || 1 } = {}) {
  const first = bars[0].start;
  const last = bars.at(-1).end;
  const x = (time) => (time - first) / (last - first);
  const gap = bars.length <= 120 ? 0.12 : 0;
  const shape = (some) => some.map(({ start, end, value }) => {
    const left = 1000 * x(start);
    const width = 1000 * (x(end) - x(start));
    return `M${left + (gap * width) / 2},100v${(-100 * value) / top}h${Math.max(width * (1 - gap), 0.5)}V100z`;
  }).join("");
  const area = html("div", { class: "area" }, plot("bars",
    svg("path", { class: "earlier", d: shape(bars.filter(({ isMarked }) => !isMarked)) }),
    svg("path", { d: shape(bars.filter(({ isMarked }) => isMarked)) })));
  return {
    area,
    element: html("div", { class: "chart" }, area, timeAxis(first, last)),
    // Puts an element over a range of time.
    cover: (element, start, end) => Object.assign(element.style, { left: percent(x(start)), width: percent(x(end) - x(start)) }),
    barAt({ clientX }) {
      const { left, width } = area.getBoundingClientRect();
      const time = first + ((clientX - left) / width) * (last - first);
      return Math.max(bars.findLastIndex(({ start }) => start <= time), 0);
    },
  };
}

// A round top for a scale, and the grid lines under it.
function valueAxis(highest, leastStep) {
  const step = roundStep(Math.max((highest || 1) / 4, leastStep));
  const count = Math.max(Math.ceil(highest / step), 1);
  const lines = Array.from({ length: count }, (_, at) =>
    html("span", { class: "grid-line", "aria-hidden": true, style: { bottom: percent((at + 1) / count) } }, compact((at + 1) * step)));
  return { top: count * step, lines };
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}

// A chart with a scale. The pointer, a finger, the buttons or the arrow keys choose a bar, and
// `describe` gives the figures that are then shown above the chart.
export function explorableChart(bars, describe, { leastStep = 0 } = {}) {
  const { top, lines } = valueAxis(Math.max(...bars.map(({ value }) => value)), leastStep);
  const chart = timeChart(bars, { top });
  const cursor = html("div", { class: "selection" });
  const readout = html("p", { class: "readout", "aria-hidden": true });
  const changes = bars.filter(({ changed }) => changed).map(({ start }) => {
    const line = html("div", { class: "change" });
    chart.cover(line, start, start);
    return line;
  });
  chart.area.append(...lines, ...changes, cursor);
  Object.assign(chart.area, { role: "slider", tabIndex: 0, ariaLabel: "Time", ariaValueMin: 0, ariaValueMax: bars.length - 1 });

  function choose(wanted) {
    const at = Math.min(Math.max(wanted, 0), bars.length - 1);
    const [when, figures] = describe(bars[at]);
    chart.cover(cursor, bars[at].start, bars[at].end);
    readout.replaceChildren(html("strong", {}, when), ` ${figures}`);
    Object.assign(chart.area, { ariaValueNow: at, ariaValueText: readout.textContent });
  }

  const move = (step) => choose(Number(chart.area.ariaValueNow) + step);

  // A bar may be much thinner than a finger.
  function stepButton(step, label, text) {
    const button = html("button", { type: "button", class: "quiet", "aria-label": label }, text);
    button.addEventListener("click", () => move(step));
    return button;
  }

  for (const type of ["pointerdown", "pointermove"]) chart.area.addEventListener(type, (event) => choose(chart.barAt(event)));
  chart.area.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (!step) return;
    event.preventDefault();
    move(step);
  });
  const marked = bars.filter(({ isMarked }) => isMarked);
  const highest = marked.reduce((peak, each) => (each.value > peak.value ? each : peak), marked[0]);
  choose(bars.indexOf(highest));
  return html("div", { class: "frequency card" },
    html("div", { class: "controls" }, readout, stepButton(-1, "The bar before", "←"), stepButton(1, "The bar after", "→")),
    chart.element);
}
