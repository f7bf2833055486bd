import { address } from "../address.js";
import { card, heading, hint, listed, message, note, ranking, termNotes } from "../components.js";
import { html, link, userText } from "../dom.js";

const TERMS = 30;
const SEPARATOR = /[;，、]|(?<!\d),|,(?!\d)/; // not the comma of 25,000

export default {
  name: "seeds",
  title: "List from seeds",
  intro: "Give a few terms of one kind, and get more of that kind.",
  action: "Make the list",

  fields: () => [
    { name: "seeds", label: "Seeds, with commas between them", required: true, maxlength: 2000, parameter: "seed", autocapitalize: "off" },
    { name: "n", label: "How many", size: "short", type: "number", min: 1, max: 1000, placeholder: TERMS },
  ],

  async render({ params, ask }) {
    const typed = (params.seeds ?? "").split(SEPARATOR).map((seed) => seed.trim()).filter(Boolean);
    const given = typed.length > 0 ? typed : await exampleSeeds(ask);
    if (given.length === 0) return [message("There are no words yet.", hint("More text is needed."))];
    const { seeds, unknown, terms } = await ask("expand", { seed: given, n: params.n || TERMS });
    const used = seeds.map(({ term }) => term);
    const asSeed = (word) => link(address("seeds", { seeds: [...used, word].join(", "), n: params.n }), userText(word));
    const lines = [...used, ...terms.map(({ word }) => word)].join("\n");
    return [
      heading(["More like ", listed(used)]),
      unknown.length > 0 && note("unknown", "These seeds have no vector, and are skipped: ", listed(unknown), "."),
      termNotes(seeds),
      html("div", { class: "neighbours" },
        html("div", { class: "columns card" }, ranking(terms, [], asSeed)),
        card(html("label", { class: "copy" }, "The whole list, to copy", html("textarea", { readonly: "", rows: 12, dir: "auto" }, lines)))),
      hint("Choose a term to add it to the seeds. The score is its mean cosine with them, and need not fall down the list."),
    ];
  },
};

async function exampleSeeds(ask) {
  const [word] = (await ask("examples")).words;
  const nearest = word ? await ask("expand", { seed: word, n: 2, phrases: "false" }) : null;
  return nearest ? [word, ...nearest.terms.map((each) => each.word)] : [];
}
