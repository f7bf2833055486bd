import { address } from "../address.js";
import { sparkline } from "../chart.js";
import { badge, heading, hint, listed, message, note, quoted, wordChips, wordLink } from "../components.js";
import { html, link } from "../dom.js";
import { spanFields, wordField } from "../form.js";
import { counted, during, rounded, spanLabel, spanParameters, whole } from "../format.js";
import { documentLink, snippet } from "../hits.js";
import { spanPicker } from "../span.js";

export default {
  name: "trending",
  title: "Trending",
  intro: "Words that are new, or much more frequent than they were before.",
  action: "Show",
  isUseful: ({ index }, snapshots) => Boolean(index) && (Boolean(index.period) || snapshots.length > 1),

  fields: (view) => [wordField("near", "Near to", { required: false, placeholder: "any subject" }), ...spanFields(view)],

  async render({ params: { since, until, near }, ask, period, status }) {
    const { span, baseline, steps, words, compared, warning } = await ask("trending", { since, until, near, details: true });
    const periods = period ? await ask("periods") : [];
    const picker = spanPicker(periods, span, period);
    if (span.tokens === 0 && warning) return [picker, message(warning)];
    const { since: from, until: to } = period ? spanParameters(span) : {};
    const rows = words.map((trend) =>
      html("li", {},
        html("h3", {}, wordLink(trend.word, "timeline", { from, to }), trend.new && badge("new"), trend.routine && badge("routine", "plain")),
        steps.length > 1 && sparkline(trend.series.map((count, at) => count / (steps[at].tokens || 1)), steps.length - 1),
        html("p", { class: "counts" }, html("strong", {}, whole(trend.count)), `${rounded(trend.expected)} expected`),
        html("div", { class: "context" },
          trend.example && example(trend.example),
          trend.repeated_with.length > 0
            ? hint("One repeated text, with ", listed(trend.repeated_with.slice(0, 5)))
            : wordChips(trend.neighbours)),
        status.index.documents > 0 &&
          html("p", { class: "related" }, link(address("documents", { q: trend.word, since: from, until: to }), "Documents"))));
    const title = [words.length ? "Rising" : "Nothing is rising", near && [" near ", quoted(near)]];
    return [
      picker,
      period
        ? heading([title, ` ${during(spanLabel(span, period, periods))}`], html("span", {}, `against ${spanLabel(baseline, period, periods)}`))
        : [heading(title), html("p", { class: "compared" }, compared)],
      warning && note("note", warning),
      words.length > 0 && html("ol", { class: "trends card" }, rows),
      hint(words.length
        ? "Each word has its frequency over time, its count in the span, the count that the time before predicts, and its neighbours."
        : `That span has ${counted(span.tokens, "token")}. A word is listed once it is clearly more frequent there than before.`),
    ];
  },
};

const example = (hit) => html("div", { class: "example" }, snippet(hit), html("p", { class: "origin" }, documentLink(hit)));
