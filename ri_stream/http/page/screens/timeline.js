import { address } from "../address.js";
import { explorableChart } from "../chart.js";
import { badge, examples, heading, hint, message, note, quoted, termNotes, wordChips, wordLink } from "../components.js";
import { html, link } from "../dom.js";
import { spanFields, wordField } from "../form.js";
import { counted, dateLabel, during, rounded, spanLabel, spanParameters } from "../format.js";

const THIN_ERA_COUNT = 60;

export default {
  name: "timeline",
  title: "Timeline",
  intro: "How often a word was used over time, and how its neighbours changed.",
  action: "Show",

  fields: (view) => [wordField("word", "Word or phrase"), ...spanFields(view)],

  async render({ params, ask, period, status }) {
    const suggested = params.word ? [] : (await ask("examples")).words;
    const word = params.word || suggested[0];
    if (!word) return [message("Type a word.")];
    const { term, periods, warning } = await ask("history", { word, since: params.since, until: params.until, n: 6, details: true });
    const known = period ? await ask("periods") : [];
    const bars = toBars(periods, known, params);
    const documents = (span, text) => period && status.index.documents > 0 && link(address("documents", { q: term.term, ...spanParameters(span) }), text);
    // The span that was asked for, or that a trend came with.
    const marked = bars.filter(({ isMarked }) => isMarked);
    const span = (params.from || params.since || params.until) && marked.length > 0 && { since: marked[0].start, until: marked.at(-1).end };
    const describe = ({ start, count, value }) => [dateLabel(start, period), `${counted(count, "time")}, or ${rounded(value)} in a million tokens`];
    const rows = eras(bars).map((era) =>
      html("li", {},
        html("h3", {}, spanLabel({ since: new Date(era.since), until: new Date(period ? era.until : era.last) }, period), era.changed && badge("use changed", "warm")),
        wordChips(era.neighbours),
        html("p", { class: "related" }, html("span", {}, counted(era.count, "time")), documents(era, "Documents"))));
    return [
      examples(suggested.map((each) => wordLink(each, "timeline"))),
      heading(["The timeline of ", quoted(term.term)],
        span && documents(span, `Its documents ${during(spanLabel(span, period))}`),
        link(address("words", { word: term.term }), "Its neighbours")),
      termNotes([term]),
      warning && note("note", warning),
      bars.length > 1 && explorableChart(bars, describe),
      rows.length > 0 && html("ol", { class: "eras card" }, rows),
      hint(period
        ? "Periods with little text share their neighbours. A dashed line marks where the word's use changed."
        : "This index has no periods, so its timeline is made from the snapshots that are kept."),
    ];
  },
};

// A snapshot has no end, so its bar reaches to the next one, and the last has the mean width.
// `from` and `to` are a span to mark.
function toBars(entries, periods, { from, to }) {
  const ends = new Map(periods.map(({ start, end }) => [start, Date.parse(end)]));
  const starts = entries.map(({ period }) => Date.parse(period));
  const meanWidth = (starts.at(-1) - starts[0]) / (starts.length - 1) || 1;
  return entries.map((entry, at) => ({
    ...entry,
    start: starts[at],
    end: ends.get(entry.period) ?? starts[at + 1] ?? starts[at] + meanWidth,
    value: (1e6 * entry.count) / (entry.tokens || 1),
    isMarked: !(starts[at] < Date.parse(from) || starts[at] >= Date.parse(to)),
  }));
}

// A period lists only words that had been used by its end, so thin ones differ by a few words.
function continues(era, neighbours) {
  const shared = neighbours.filter((word) => era.neighbours.includes(word)).length;
  return shared >= neighbours.length * (era.count < THIN_ERA_COUNT ? 0.5 : 1);
}

// Joins consecutive periods that have much the same neighbours. An era has those of its end.
function eras(bars) {
  const joined = [];
  for (const { start, end, count, neighbours, changed } of bars.filter((each) => each.neighbours.length > 0)) {
    const last = joined.at(-1);
    if (last && !changed && continues(last, neighbours)) Object.assign(last, { last: start, until: end, count: last.count + count, neighbours });
    else joined.push({ since: start, last: start, until: end, count, neighbours, changed });
  }
  return joined;
}
