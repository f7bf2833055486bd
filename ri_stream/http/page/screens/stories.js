import { address, changed } from "../address.js";
import { explorableChart, timeChart } from "../chart.js";
import { badge, chips, heading, hint, message, pager } from "../components.js";
import { html, link, userText } from "../dom.js";
import { filterFields, spanFields } from "../form.js";
import { DAY_MS, counted, dateLabel, during, exactSpanLabel, spanParameters, timeLabel, whole } from "../format.js";
import { hitList, shortLink } from "../hits.js";
import { spanPicker } from "../span.js";

const STORIES = 10;
const MAX_STORIES = 100;
const EXAMPLES = 3;
const PAGE = 20;
const STRONG_SCORE = 8; // chance reaches lower ones too

const hasDatedDocuments = ({ index }) => Boolean(index?.period) && index.documents > 0;

export default {
  name: "stories",
  title: "Stories",
  intro: "Groups of documents that are like each other, and unlike what came before.",
  action: "Show",
  snapshotNote: "Stories use no snapshot, and come from the index as it is now.",
  isUseful: (status) => hasDatedDocuments(status) && status.reads_text,
  followsStream: ({ params }) => !params.id,

  fields: (view) => (view.params.id || !hasDatedDocuments(view.status) ? [] : [...spanFields(view), ...filterFields(view)]),

  async render(view) {
    const { params, askIndex, status, period } = view;
    if (!hasDatedDocuments(status)) return [whyNone(status)];
    if (params.id) return oneStory(view);
    const n = Number(params.n) || STORIES;
    const { since, until, filter } = params;
    const [answer, periods] = await Promise.all([askIndex("stories", { since, until, filter, n, details: true }), askIndex("periods")]);
    const { stories, warning } = answer;
    const when = inSpan(answer);
    const picker = spanPicker(periods, answer, period);
    if (warning) return [picker, message(warning)];
    if (stories.length === 0) {
      return [picker, message(`No story stands out ${when}.`, hint("A story takes several documents on one new subject. Try a wider span."))];
    }
    const hasMore = stories.length === n && n < MAX_STORIES;
    return [
      picker,
      heading(`Stories ${when}`, html("span", {}, "The most notable first")),
      html("ol", { class: "stories" }, stories.map((story) => storyCard(story, answer))),
      hasMore && html("p", { class: "related steps" }, link(changed({ n: Math.min(3 * n, MAX_STORIES) }), "More stories")),
      hint("Each chart counts the story's documents over its whole course, with the span in colour. ",
        `The score says how unlikely its burst is by chance, which seldom reaches ${STRONG_SCORE}.`),
    ];
  },
};

function whyNone({ index }) {
  if (!index) return message("Stories need the index, and this server has only snapshots.");
  if (index.period && index.samples === 0) return message("The index has no documents yet.");
  return message("Stories need documents with times.", hint("Ingest into a new index with --period and --time-field, and with --id-field or --id-from-text."));
}

const inSpan = ({ since, until }) => (until ? during(exactSpanLabel({ since, until })) : `since ${timeLabel(since)}`);
const scoreBadge = ({ score }) => badge(`score ${score.toFixed(1)}`, score >= STRONG_SCORE ? "warm" : "plain");
const termChips = ({ terms }, span, filter) =>
  chips(terms.map((term) => link(address("documents", { q: term, ...spanParameters(span), filter }), userText(term))));

function storyCard(story, span) {
  const bars = toBars(story.series, span);
  const size = counted(story.count, "document") + (story.total > story.count ? ` of ${whole(story.total)}` : "");
  return html("li", { class: "story card" },
    html("div", { class: "summary" },
      html("h3", {}, link(changed({ id: story.id }), userText(story.title))),
      html("p", { class: "related" }, scoreBadge(story), html("span", {}, size), html("span", {}, `First seen ${timeLabel(story.first_seen)}`)),
      termChips(story, span, span.filter),
      html("ul", { class: "typical" }, story.hits.slice(1, 1 + EXAMPLES).map((hit) => html("li", {}, shortLink(hit))))),
    bars.length > 0 && html("figure", {},
      html("figcaption", { class: "hint" }, `Up to ${counted(Math.max(...bars.map(({ value }) => value)), "document")} in ${stepLabel(bars)}`),
      timeChart(bars).element));
}

async function oneStory({ params, askIndex }) {
  const offset = Number(params.offset) || 0;
  const story = await askIndex("story", { id: params.id, n: PAGE, offset });
  const bars = toBars(story.series, {});
  const describe = ({ start, end, value }) => [dateLabel(start, end - start >= DAY_MS ? "day" : null), `${counted(value, "document")} in ${stepLabel(bars)}`];
  return [
    heading(userText(story.title), link(changed({ id: "", offset: "" }), "All stories")),
    html("p", { class: "related" }, scoreBadge(story), html("span", {}, `${counted(story.total, "document")} over its whole course`),
      html("span", {}, `First seen ${timeLabel(story.first_seen)}`), html("span", {}, `Last seen ${timeLabel(story.last_seen)}`)),
    termChips(story, { since: story.series[0].start }, params.filter),
    bars.length > 0 && explorableChart(bars, describe, { leastStep: 1 }),
    story.hits.length > 0 && hitList(story.hits, { hasScores: false }),
    pager({ offset, shown: story.hits.length, size: PAGE, total: story.total }, "the earliest first"),
  ];
}

// A story whose documents all have one time has no course to draw.
function toBars(series, { since, until }) {
  if (series.length < 2) return [];
  const length = Date.parse(series[1].start) - Date.parse(series[0].start);
  const from = since ? Date.parse(since) : -Infinity;
  const to = until ? Date.parse(until) : Infinity;
  return series.map((step) => {
    const start = Date.parse(step.start);
    return { start, end: start + length, value: step.count, isMarked: start + length > from && start < to };
  });
}

const UNITS = [["day", DAY_MS], ["hour", 3_600_000], ["minute", 60_000], ["second", 1000]];

function stepLabel([{ start, end }]) {
  const [unit, length] = UNITS.find(([, each]) => end - start >= each);
  return counted((end - start) / length, unit);
}
