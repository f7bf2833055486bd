import { address, changed } from "../address.js";
import { didYouMean, examples, heading, hint, listed, message, note, pager, quoted } from "../components.js";
import { html, link, userText } from "../dom.js";
import { filterFields, spanFields } from "../form.js";
import { counted, during, exactSpanLabel, spanLabel } from "../format.js";
import { hitList, origin } from "../hits.js";
import { spanPicker } from "../span.js";

const PAGE = 20;

export default {
  name: "documents",
  title: "Search",
  intro: "Find documents by their subject, or by a name that they hold.",
  action: "Search",
  snapshotNote: "Documents that came after it are left out.",

  fields: (view) => [
    { name: "q", label: "Text", required: true, maxlength: 4096 },
    ...spanFields(view),
    ...filterFields(view),
    { name: "by", label: "Order", size: "narrow", options: [["", "Best match"], ["cosine", "Subject alone"]] },
  ],

  async render(view) {
    const { params, ask, snapshot, status, older } = view;
    const searched = older ?? status.index ?? snapshot;
    if (searched?.documents === 0) {
      return [message(`This ${searched === status.index ? "index" : "snapshot"} has no documents.`,
        hint("A text is a document if it was ingested with an id, by --id-field, --id-from-key or --id-from-text."))];
    }
    if (params.like) return oneDocument(view);
    const suggested = params.q || !snapshot ? [] : (await ask("examples")).words;
    const q = params.q || suggested[0];
    if (!q) return [message("Type what the documents are about.")];
    return [examples(suggested.map((each) => link(changed({ q: each }), userText(each)))), await search(view, q)];
  },
};

async function search(view, q) {
  const { params: { by, since, until, filter, offset: skipped }, ask, period } = view;
  const offset = Number(skipped) || 0;
  const corrections = async () => didYouMean(await ask("corrections", { text: q }), ["q"]);
  let answer;
  try {
    answer = await ask("search", { q, by, since, until, filter, n: PAGE, offset, details: true });
  } catch (error) {
    if (error.status !== 404) throw error;
    return [message(error.message, await corrections(), view.older && hint("Only the older snapshot's documents were searched."))];
  }
  const { hits, unknown, candidates, more } = answer;
  const periods = period ? await ask("periods") : [];
  const picker = spanPicker(periods, answer, period);
  if (candidates === 0) return [picker, nothingToSearch(view, periods)];
  const paging = pager({ offset, shown: hits.length, size: PAGE, more }, "the best first");
  if (hits.length === 0) {
    return [picker, message(offset > 0 ? "The list ends before this page." : [`None of the ${counted(candidates, "document")} searched matches `, quoted(q), "."]), paging];
  }
  return [
    picker,
    heading(["Documents about ", quoted(q), (since || until) && ` ${during(exactSpanLabel(answer))}`], html("span", {}, `${counted(candidates, "document")} searched`)),
    unknown.length > 0 && [note("unknown", "No document has ", listed(unknown), "."), await corrections()],
    hitList(hits, { hasScores: Boolean(view.snapshot) }),
    paging,
    view.snapshot && hint("The score is the cosine of the document with your text. ", by !== "cosine" && "Documents that hold your words also rank higher."),
  ];
}

function nothingToSearch({ params: { since, until, filter }, period }, periods) {
  const conditions = [(since || until) && "is in this span", filter.length > 0 && "passes this filter"].filter(Boolean);
  const title = conditions.length > 0 ? `No document ${conditions.join(" and ")}.` : "There is no document to search.";
  return message(title, periods.length > 0 && hint(`The text covers ${spanLabel({}, period, periods)}.`));
}

async function oneDocument({ params: { like: id }, ask, status, older }) {
  // A server that has only snapshots has no text.
  const found = status.index ? await ask("document", { id }) : { id };
  // A document can be read even where it has no vector, as in an older snapshot.
  const hits = await ask("search", { like: id, n: 10 }).catch((error) => {
    if (error.status !== 404 || !status.index) throw error;
    return null;
  });
  return [
    heading(userText(found.title || id)),
    found.text && html("article", { class: "document card" },
      html("p", { dir: "auto" }, withoutTitle(found), found.truncated && " …"), origin(found)),
    hits === null && hint(older ? "The older snapshot has no vector for this document." : "This document has no vector yet."),
    hits && heading(hits.length ? "Documents like it" : "No other document is like it"),
    hits?.length > 0 && hitList(hits),
  ];
}

// Many feeds repeat the title as the text's first line.
const withoutTitle = ({ title, text }) => (text.startsWith(`${title}\n`) && text.slice(title.length).trim()) || text.trim();
