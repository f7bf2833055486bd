import { changed } from "../address.js";
import { heading, hint, message } from "../components.js";
import { html, link } from "../dom.js";
import { field, wordField } from "../form.js";
import { whole } from "../format.js";
import { decisionsSaved, reviewQueue } from "../queue.js";

const PAGE = 20;
// Each list's title, and what it says when it is empty.
const LISTS = {
  proposed: ["To review", "Nothing is left to review."],
  accepted: ["Accepted", "No entry is accepted."],
  rejected: ["Rejected", "No entry is rejected."],
  decided: ["Decided by a person", "Nobody has decided on an entry."],
};
const KEYS = [["A", "accept"], ["R", "reject"], ["U", "undo"], ["↓ ↑", "move"], ["N", "new pair"]];

export default {
  name: "glossary",
  title: "Review",
  intro: "Acronyms, spellings and synonyms of your text. Search and the export use the accepted ones.",
  action: "Show",
  snapshotNote: "Its entries are shown with today’s decisions.",
  holdsStill: true,

  fields: ({ params }) => [
    wordField("term", "With the term", { required: false, placeholder: "any" }),
    { name: "kind", label: "Kind", size: "medium", options: [["", "All kinds"], ["acronym", "Acronyms"], ["spelling", "Spellings"], ["synonym", "Synonyms"]] },
    ...(params.list ? [{ name: "list", type: "hidden" }] : []),
  ],

  async render(view) {
    const { params: { term, kind, ...params }, ask, status } = view;
    const list = Object.hasOwn(LISTS, params.list) ? params.list : "proposed";
    const offset = Number(params.offset) || 0;
    const chosen = list === "decided" ? { decided: true } : { status: list };
    await decisionsSaved();
    const { entries, totals } = await ask("glossary", { ...chosen, term, kind, n: PAGE, offset, examples: String(status.reads_text), details: true });

    const lists = html("p", { class: "segments" });
    const showTotals = (counts) => lists.replaceChildren(...Object.entries(LISTS).map(([name, [title]]) =>
      html("a", { href: changed({ list: name, offset: "" }), "aria-current": name === list && "true" }, title, " ", html("strong", {}, whole(counts[name])))));
    showTotals(totals);

    const pairForm = newPairForm();
    const queue = reviewQueue(view, {
      entries, list, offset, pairForm,
      hasMore: offset + entries.length < totals[list],
      afterDecision: async () => showTotals((await ask("glossary", { term, kind, n: 1, examples: "false", details: true })).totals),
    });
    const [title, whenEmpty] = LISTS[list];
    let empty = whenEmpty;
    if (offset > 0) empty = "The list ends before this page.";
    else if (term || kind) empty = "No entry of this list matches.";
    return [
      lists,
      accessNote(view),
      entries.length > 0 ? heading(`${title}, the most useful first`, status.index && keyHelp()) : message(empty),
      queue.element,
      html("p", { class: "related steps" },
        html("span", {}),
        offset > 0 && link(changed({ offset: Math.max(offset - PAGE, 0) }), "← Previous"),
        queue.nextButton),
      status.index && pairForm,
      hint("A decision counts at once. “=” makes two terms stand for each other, and “⇒” only the first for the second."),
    ];
  },
};

const keyHelp = () => KEYS.map(([keys, action]) => html("span", { class: "keys" }, keys.split(" ").map((key) => html("kbd", {}, key)), ` ${action}`));

function accessNote({ status, askForToken }) {
  if (!status.index) return html("p", { class: "banner" }, "This server has only snapshots, so it takes no decisions.");
  if (status.has_token) return null;
  const button = html("button", { type: "button", class: "plain" }, "Enter it");
  button.addEventListener("click", askForToken);
  return html("p", { class: "banner" }, status.reads_text ? "Decisions" : "Decisions and example sentences", " need the server’s token. ", button);
}

function newPairForm() {
  const term = { required: true, maxlength: 256, autocapitalize: "off", pattern: ".*\\S.*" };
  return html("form", { class: "new-pair card", "aria-label": "Add a pair" },
    html("h3", {}, "Add a pair"),
    html("div", { class: "fields" },
      field({ name: "first", label: "Term", ...term }),
      field({ name: "second", label: "Stands for", ...term }),
      html("label", { class: "check" }, html("input", { type: "checkbox", name: "oneWay" }), "Not the reverse"),
      html("button", {}, "Add")));
}
