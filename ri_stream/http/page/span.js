// The amount of text in each period, on which a span is shown and can be chosen.

import { changed } from "./address.js";
import { timeChart } from "./chart.js";
import { html, link } from "./dom.js";
import { spanLabel, timeParameter } from "./format.js";

// `periods` is the answer of /v1/periods, and the span is as the server understood it.
export function spanPicker(periods, { since, until }, period) {
  if (periods.length < 2) return null;
  const from = since ? Date.parse(since) : -Infinity;
  const to = until ? Date.parse(until) : Infinity;
  const bars = periods.map(({ start, end, tokens }) => ({ start: Date.parse(start), end: Date.parse(end), value: Math.sqrt(tokens) }));
  bars.forEach((each) => (each.isMarked = each.end > from && each.start < to));
  const first = bars.findIndex(({ isMarked }) => isMarked);
  const last = bars.findLastIndex(({ isMarked }) => isMarked);
  const isNarrowed = first >= 0 && last - first < bars.length - 1;
  const spanOf = (a, b) => changed({
    since: timeParameter(bars[Math.max(Math.min(a, b), 0)].start),
    until: Math.max(a, b) < bars.length - 1 && timeParameter(bars[Math.max(a, b)].end),
    offset: "",
  });

  const chart = timeChart(bars);
  const selection = html("div", { class: "selection" });
  const caption = html("span");
  chart.area.append(selection);

  function select(a, b) {
    const span = { since: bars[Math.min(a, b)].start, until: bars[Math.max(a, b)].end };
    chart.cover(selection, span.since, span.until);
    selection.hidden = false;
    caption.textContent = spanLabel(span, period); // a finger hides the bars under it
  }

  let anchor = null;
  function rest() {
    anchor = null;
    if (isNarrowed) select(first, last);
    selection.hidden = !isNarrowed;
    caption.textContent = `Text in each ${period}. Pick, or drag.`;
  }

  chart.area.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    anchor = chart.barAt(event);
    chart.area.setPointerCapture(event.pointerId);
    select(anchor, anchor);
  });
  chart.area.addEventListener("pointermove", (event) => anchor !== null && select(anchor, chart.barAt(event)));
  chart.area.addEventListener("pointercancel", rest); // the finger went on to scroll the page
  chart.area.addEventListener("pointerup", (event) => {
    const target = anchor !== null && spanOf(anchor, chart.barAt(event));
    anchor = null;
    if (target && target !== location.hash) location.hash = target;
    else rest();
  });
  rest();

  const length = last - first + 1;
  return html("div", { class: "span-picker card" },
    html("p", { class: "related steps" },
      caption,
      isNarrowed && first > 0 && link(spanOf(first - length, first - 1), "← Earlier"),
      isNarrowed && link(first > 0 ? spanOf(first - length, last) : spanOf(first, last + length), "Wider"),
      isNarrowed && last < bars.length - 1 && link(spanOf(last + 1, last + length), "Later →")),
    chart.element);
}
