import { address } from "../address.js";
import { card, didYouMean, examples, heading, hint, message, quoted, ranking, termNotes, wordLink } from "../components.js";
import { html, link } from "../dom.js";
import { wordField } from "../form.js";
import { counted } from "../format.js";
import { map } from "../map.js";

export default {
  name: "words",
  title: "Neighbours",
  intro: "The words and phrases that are used in the same way as yours.",
  action: "Find neighbours",

  fields: () => [
    wordField("word", "Word or phrase"),
    { name: "by", label: "Order", size: "medium", options: [["", "Near and sure"], ["cosine", "Cosine alone"]] },
    { name: "min_count", label: "Seen at least", size: "short", type: "number", min: 0, max: 1e9, placeholder: "any" },
  ],

  async render({ params, ask, snapshot, status }) {
    const suggested = params.word ? [] : (await ask("examples")).words;
    const word = params.word || suggested[0];
    if (!word) return [message("There are no words yet.", hint("More text is needed."))];
    const { terms, neighbours } = await ask("similar", { word, by: params.by, min_count: params.min_count, n: 20, details: true });
    const [{ term, count, dropped, kind }] = terms;
    if (neighbours.length === 0) return [message(["Nothing is near to ", quoted(term), "."], hint("It needs more text, or a lower minimum count."))];
    const words = [term, ...neighbours.map((each) => each.word)];
    const vectors = await ask("vectors", {}, { words: [word, ...words.slice(1)] });
    const linkTo = (each) => wordLink(each, "words", { by: params.by, min_count: params.min_count });
    const { element, hues } = map(words, vectors.map(({ vector }) => vector ?? []), linkTo);
    const corrections = dropped.length > 0 ? await ask("corrections", { text: word }) : [];
    return [
      examples(suggested.map(linkTo)),
      heading(["Nearest to ", quoted(term)],
        count > 0 && html("span", {}, `Seen ${counted(count, "time")}`),
        status.index && link(address("timeline", { word: term }), "Its timeline"),
        // A live word is in no document of the snapshot, so the newer ones must be searched.
        (status.index ?? snapshot).documents > 0 &&
          link(address("documents", kind === "live" ? { q: term, snapshot: "" } : { q: term }), "Its documents")),
      termNotes(terms),
      didYouMean(corrections, ["word"]),
      html("div", { class: "neighbours" }, element, card(ranking(neighbours, hues.slice(1), linkTo))),
      hint("The score is a cosine: 1 is the same use, and 0 is unrelated. ",
        params.by !== "cosine" && "A rare word's cosine is less sure, so it ranks lower than its score alone would put it. ",
        "On the map, words of one colour are also like each other. Such groups are often the word's senses."),
    ];
  },
};
