import { address } from "../address.js";
import { chips, heading, hint, message, note, wordLink } from "../components.js";
import { html, link } from "../dom.js";
import { spanFields } from "../form.js";
import { counted, during, snapshotLabel, spanLabel, spanParameters } from "../format.js";
import { spanPicker } from "../span.js";

export default {
  name: "drift",
  title: "Drift",
  intro: "Words that have come to be used in another way.",
  action: "Compare",
  isUseful: (status, snapshots) => snapshots.length > 1,

  fields(view) {
    const older = olderSnapshots(view).map((each) => [each.name, `Snapshot ${snapshotLabel(each)}`]);
    const usual = ["", view.period ? "The time before a span" : "The snapshot before"];
    return [
      ...(older.length ? [{ name: "before", label: "Compare with", options: [usual, ...older] }] : []),
      ...(view.params.before ? [] : spanFields(view)),
    ];
  },

  async render(view) {
    const { params, ask, period, snapshots } = view;
    const older = olderSnapshots(view).map(({ name }) => name);
    if (params.before && !older.includes(params.before)) {
      return [message("The snapshot to compare with must be a kept one that is older than this one.", html("p", {}, link(address("drift"), "Start again")))];
    }
    const periods = period && !params.before ? await ask("periods") : [];
    if (periods.length < 2 && older.length === 0 && view.snapshot) {
      return [message("There is nothing to compare with yet.", hint("Drift needs an older snapshot, or text from two periods."))];
    }
    if (params.until && !params.since && periods.length > 1) {
      return [message("Give the span’s start too.", hint("Drift compares a span with all the text before it."))];
    }
    const query = periods.length > 1 ? { since: params.since || middle(periods), until: params.until } : { before: params.before };
    const { before, after, compared, warning, changes } = await ask("drift", { ...query, details: true });
    const picker = spanPicker(periods, after, period);
    if (compared === 0) return [picker, message("No word could be compared.", warning && hint(warning))];
    const { since: from, until: to } = after.snapshot ? {} : spanParameters(after);
    const label = (side) => {
      const snapshot = snapshots.find(({ name }) => name === side.snapshot);
      return snapshot ? `snapshot ${snapshotLabel(snapshot)}` : spanLabel(side, period, periods);
    };
    const neighbours = (title, words, differing, kind) =>
      html("div", {}, html("span", {}, title), chips(words.map((word) => html("span", { class: differing.includes(word) && kind }, wordLink(word)))));
    const rows = changes.map((change) =>
      html("li", {},
        html("h3", {}, view.status.index ? wordLink(change.word, "timeline", { from, to }) : wordLink(change.word), html("span", { class: "number" }, change.score.toFixed(1))),
        neighbours("Before", change.before, change.went, "went"),
        neighbours("After", change.after, change.came, "came")));
    return [
      picker,
      heading(`${changes.length ? "What changed" : "No word's use changed"} ${during(label(after))}, against ${label(before)}`,
        html("span", {}, `${counted(compared, "word")} compared`)),
      warning && note("note", warning),
      changes.length > 0 && html("ol", { class: "changes card" }, rows),
      changes.length === 0 && hint("No word moved further than chance moves equally frequent words. Try another span."),
      changes.length > 0 && hint("The score says how far a word moved, in standard deviations beyond what chance does to equally frequent words. ",
        "Orange neighbours went, and green ones came."),
    ];
  },
};

function olderSnapshots({ snapshots, snapshot }) {
  return snapshots.slice(0, Math.max(snapshots.findIndex(({ name }) => name === snapshot?.name), 0)).reverse();
}

// The start of the later half of the text, so that both sides have as much as they can.
function middle(periods) {
  const half = periods.reduce((sum, { tokens }) => sum + tokens, 0) / 2;
  let before = periods[0].tokens;
  for (const { start, tokens } of periods.slice(1)) {
    before += tokens;
    if (before > half) return start;
  }
  return periods[1].start;
}
