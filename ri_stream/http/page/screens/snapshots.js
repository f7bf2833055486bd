import { address } from "../address.js";
import { sparkline } from "../chart.js";
import { badge, card, heading, hint, message, table } from "../components.js";
import { html, link, userText } from "../dom.js";
import { compact, counted, snapshotLabel, whole } from "../format.js";

const fraction = (score) => score?.toFixed(3) ?? "–";

export default {
  name: "snapshots",
  title: "Snapshots",
  intro: "The vectors as they were at each moment that is kept. Choose one to query it.",

  fields: () => [],

  async render({ snapshots, status }) {
    if (snapshots.length === 0) return [message(status.problem)];
    const tests = [...new Set(snapshots.flatMap(({ scores }) => scores.map(({ name }) => name)))];
    const columns = [
      ["Words with a vector", ({ words }) => words, whole],
      ["Tokens", ({ tokens }) => tokens, whole, compact],
      ["Documents", ({ documents }) => documents, whole],
      ["Stability", ({ movement }) => movement?.median_cosine, fraction],
      ...tests.map((test) => [test, ({ scores }) => scores.find(({ name }) => name === test)?.score, fraction]),
    ];
    const charts = columns.map(([title, valueOf, format, short = format]) => {
      const values = snapshots.map(valueOf).filter(Number.isFinite);
      return values.some(Boolean) && html("figure", { class: "card" },
        html("figcaption", {}, userText(title), html("strong", {}, short(values.at(-1)))), values.length > 1 && sparkline(values));
    });
    const rows = snapshots.toReversed().map((each) => [
      [link(address("words", { snapshot: each.name }), snapshotLabel(each)),
        each.movement && each.movement.previous_space !== each.space && badge("new space", "warm")],
      ...columns.map(([, valueOf, format]) => format(valueOf(each))),
    ]);
    return [
      heading(`${counted(snapshots.length, "snapshot")}, the newest first`),
      html("div", { class: "grid small" }, charts),
      card(table(["Snapshot", ...columns.map(([title]) => title)], rows)),
      hint("Stability is the median cosine of a word with itself in the snapshot before. At 1, stored vectors are as good as new."),
    ];
  },
};
