import { badge, bar, didYouMean, heading, hint, message, quoted, wordLink } from "../components.js";
import { html } from "../dom.js";
import { wordField } from "../form.js";
import { counted, whole } from "../format.js";

const PHRASES = 90;
// What a phrase is that the snapshot does not list, by the kind of its vector.
const UNLISTED = {
  estimated: "is not among the snapshot’s phrases, but the index estimates it from its words.",
  live: "has an exact count in the index, and is newer than the snapshot.",
  composed: "is not a known phrase, so its vector is only the mean of its words’ vectors.",
};

export default {
  name: "phrases",
  title: "Phrases",
  intro: "Words that go together. Each phrase has a vector of its own.",
  action: "Look up",

  fields: () => [
    wordField("word", "Word or phrase", { required: false, placeholder: "any", parameter: "term" }),
    { name: "n", label: "How many", size: "short", type: "number", min: 1, max: 1000, placeholder: PHRASES },
  ],

  async render({ params: { word, n }, ask, snapshot }) {
    const phrases = await ask("phrases", { term: word, n: n || PHRASES });
    if (phrases.length === 0 && word) return [await notListed(ask, word)];
    if (phrases.length === 0) {
      return [message("This snapshot has no phrases.", hint("A phrase is found once its words have often stood together."))];
    }
    const rows = phrases.map(({ phrase, count, score, exact }) =>
      html("li", {},
        html("span", {}, wordLink(phrase), exact && badge("exact")),
        bar(score),
        html("span", { class: "number" }, exact ? "" : "≤ ", whole(count))));
    return [
      heading(word ? ["Phrases with ", quoted(word)] : `The ${whole(phrases.length)} most frequent of ${counted(snapshot.phrases, "phrase")}`),
      html("ol", { class: "ranking columns card" }, rows),
      hint("The number is how often the phrase was seen, and the bar is full if its words never occur apart. ",
        "With “≤”, count and vector are estimated from its words. A phrase that the index was given with --phrases is marked “exact”."),
    ];
  },
};

async function notListed(ask, word) {
  const [[{ term }], corrections] = await Promise.all([ask("vectors", {}, { words: [word] }), ask("corrections", { text: word })]);
  const isPhrase = term && term.dropped.length === 0 && term.term.includes(" ") && term.kind in UNLISTED;
  if (!isPhrase) return message(["No phrase has ", quoted(word), "."], didYouMean(corrections, ["word"]));
  return message([quoted(term.term), " ", UNLISTED[term.kind]], html("p", {}, "See the neighbours of ", wordLink(term.term)));
}
