import { address } from "../address.js";
import { card, examples, heading, hint, message, ranking, termNotes, wordLink } from "../components.js";
import { html, link, userText } from "../dom.js";
import { wordField } from "../form.js";

export default {
  name: "analogy",
  title: "Analogy",
  intro: "Give three words, and the vectors find the fourth.",
  action: "is to what?",

  fields: () => [
    wordField("a", "As", { parameter: "minus" }),
    wordField("b", "is to", { parameter: "plus" }),
    wordField("c", "so"),
  ],

  async render({ params, ask }) {
    const isAsked = params.a && params.b && params.c;
    const suggested = isAsked ? [] : (await ask("examples")).analogies;
    const [a, b, c] = isAsked ? [params.a, params.b, params.c] : (suggested[0] ?? []);
    if (!a) return [message("Type three words.", hint("This text is too short for a good example to be found in it."))];
    const { terms, neighbours } = await ask("analogy", { plus: [b, c], minus: a, details: true });
    if (neighbours.length === 0) return [message("These words point nowhere. Try others.")];
    const [second, third, first] = terms.map(({ term }) => term);
    const best = neighbours[0].word;
    const pair = (from, to) => html("p", {}, wordLink(from), html("span", { class: "arrow" }, "is to"), wordLink(to));
    return [
      examples(suggested.map(([a, b, c]) => link(address("analogy", { a, b, c }), userText(a), " → ", userText(b), ", ", userText(c), " → ?"))),
      heading([userText(second), " − ", userText(first), " + ", userText(third), " ≈ ", userText(best)]),
      termNotes(terms),
      html("div", { class: "neighbours" }, html("div", { class: "analogy card" }, pair(first, second), pair(third, best)), card(ranking(neighbours))),
      hint("The step from the first word to the second is added to the third. The score is each answer's cosine with the result."),
    ];
  },
};
