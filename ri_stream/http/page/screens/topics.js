import { changed } from "../address.js";
import { bar, heading, hint, message, pager, wordChips } from "../components.js";
import { html, link, userText } from "../dom.js";
import { filterFields } from "../form.js";
import { counted } from "../format.js";
import { hitList, shortLink } from "../hits.js";

const TOPICS = 12;
const PAGE = 20;
const NAME_WORDS = 3;

export default {
  name: "topics",
  title: "Topics",
  intro: "The text, sorted into groups by subject.",
  action: "Find topics",

  fields: (view) => [{ name: "k", label: "Topics", size: "short", type: "number", min: 1, max: 200, placeholder: TOPICS }, ...filterFields(view)],

  async render(view) {
    const k = view.params.k || TOPICS;
    const { topic: wanted, filter } = view.params;
    const topics = await view.ask("topics", { k, filter, n: 9 });
    if (topics.length === 0) return [message(filter.length > 0 ? "No document of the snapshot passes this filter." : "There is too little text to find topics in.")];
    // An address names a topic by its id, or by its rank.
    const opened = topics.find(({ id }) => id === wanted) ?? topics[wanted - 1];
    if (opened) return oneTopic(view, k, opened);
    const noun = view.snapshot.documents > 0 ? "document" : "word";
    const cards = topics.map((topic) =>
      html("li", { class: "topic card" },
        html("h3", {}, noun === "document" ? link(changed({ topic: topic.id }), name(topic)) : name(topic)),
        html("p", { class: "size" }, bar(topic.size / topics[0].size), counted(topic.size, noun)),
        wordChips(topic.words.slice(noun === "document" ? NAME_WORDS : 0)),
        topic.hits.length > 0 && html("ul", { class: "typical" }, topic.hits.slice(0, 3).map((hit) => html("li", {}, shortLink(hit))))));
    return [
      wanted && html("p", { class: "banner" }, "The topic in this address is not among this snapshot’s."),
      heading(`${counted(topics.length, "topic")}, the largest first`),
      html("ol", { class: "grid" }, cards),
      noun === "document" && hint("A topic is named by the words that set it apart from the others. Open it to list its documents."),
    ];
  },
};

const name = ({ words }) => words.slice(0, NAME_WORDS).map((word, at) => [at > 0 && " · ", userText(word)]);

async function oneTopic({ params, ask }, k, topic) {
  const offset = Number(params.offset) || 0;
  const hits = await ask("topic", { k, topic: topic.id, filter: params.filter, offset, n: PAGE });
  return [
    heading(name(topic), link(changed({ topic: "", offset: "" }), "All topics")),
    wordChips(topic.words),
    hits.length > 0 && hitList(hits),
    pager({ offset, shown: hits.length, size: PAGE, total: topic.size }, "the most typical first"),
  ];
}
