// A chart's axis of time, with labels at round times.

import { html } from "./dom.js";
import { DAY_MS, tickLabel } from "./format.js";

const MAX_TICKS = 8;
const LABEL_GAP = 10;
const MINUTE_MS = 60_000;
const MONTH_MS = 30.44 * DAY_MS;
const CLOCK = { hour: "2-digit", minute: "2-digit" };
const DAY = { day: "numeric", month: "short" };

const everyMs = (length, parts) => ({ length, parts, numberOf: (time) => Math.floor(time / length), timeOf: (number) => number * length });
const everyMonths = (months, parts) => ({
  length: months * MONTH_MS,
  parts,
  numberOf: (time) => Math.floor((12 * new Date(time).getUTCFullYear() + new Date(time).getUTCMonth()) / months),
  timeOf: (number) => new Date(0).setUTCFullYear(0, number * months),
});

const STEPS = [
  ...[1, 5, 15, 30].map((seconds) => everyMs(1000 * seconds, { ...CLOCK, second: "2-digit" })),
  ...[1, 2, 5, 15, 30, 60, 120].map((minutes) => everyMs(minutes * MINUTE_MS, CLOCK)),
  ...[3, 6, 12].map((hours) => everyMs(hours * 60 * MINUTE_MS, { ...DAY, ...CLOCK })),
  ...[1, 2, 4, 7, 14].map((days) => everyMs(days * DAY_MS, DAY)),
  ...[1, 2, 3, 6].map((months) => everyMonths(months, { month: "short", year: "numeric" })),
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500, 2000].map((years) => everyMonths(12 * years, { year: "numeric" })),
];

// Pairs of a time and its label.
function timeTicks(first, last) {
  const step = STEPS.find(({ length }) => (last - first) / length <= MAX_TICKS) ?? STEPS.at(-1);
  const start = step.numberOf(first);
  const times = Array.from({ length: MAX_TICKS + 2 }, (_, at) => step.timeOf(start + at));
  return times.filter((time) => time >= first && time < last).map((time) => [time, tickLabel(time, step.parts)]);
}

export function timeAxis(first, last) {
  const labels = timeTicks(first, last).map(([time, text]) => html("span", { style: { "--at": `${(100 * (time - first)) / (last - first)}%` } }, text));
  const axis = html("div", { class: "time-axis", "aria-hidden": true }, labels);
  // Labels have a size only once they are on the page. The observer ends with its element.
  new ResizeObserver(() => thinOut(labels)).observe(axis);
  return axis;
}

// Shows every label, or every second or third one, so that none touches the next.
function thinOut(labels) {
  labels.forEach((label) => (label.hidden = false));
  const boxes = labels.map((label) => label.getBoundingClientRect());
  const fits = (stride) => boxes.every((box, at) => at < stride || boxes[at - stride].right + LABEL_GAP <= box.left);
  let stride = 1;
  while (!fits(stride)) stride += 1;
  labels.forEach((label, at) => (label.hidden = at % stride !== 0));
}
