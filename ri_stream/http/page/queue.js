// A page of the glossary's entries, to be worked through by keyboard or by touch.
//
// A decision shows at once and is saved behind it, so that no key has to wait for the server.
// Its row stays in place, so that a quick key never lands on another entry than was meant.

import { changed } from "./address.js";
import { request } from "./api.js";
import { badge, quoted } from "./components.js";
import { html, userText } from "./dom.js";
import { whole } from "./format.js";

const REASONS = {
  "ambiguous": "The short form has another long form too",
  "ordinary word": "The short form is also an ordinary word",
  "used otherwise": "The short form is used in other contexts",
  "defined once": "Only one document defines it",
  "two letters": "Two letters may be a phrase’s initials by chance",
  "near": "Used in the same way, as opposites also may be",
  "defined": "The text defines it",
  "initials": "The initials of a phrase",
  "variant": "A regular variant",
  "accent": "With and without accents",
  "misspelling": "It looks like a typing error",
  "written apart": "Written apart and as one word",
  "decided": "A person decided",
};
// "proposed" takes a decision back.
const OUTCOMES = { accepted: "Accepted", rejected: "Rejected", proposed: "Took back the decision on" };

// These outlast a page of the list. Each step has an entry, and its decision before and after.
const steps = [];
let saving = Promise.resolve();

export const decisionsSaved = () => saving;

const keyOf = ({ terms }) => terms.toSorted().join("\n");
const decisionOf = (entry) => (entry.reason === "decided" ? entry.status : "proposed");

// `pairForm` has the fields `first`, `second` and `oneWay`.
export function reviewQueue(view, { entries, list, offset, hasMore, pairForm, afterDecision }) {
  const isWritable = Boolean(view.status.index);
  const rows = entries.map((entry) => entryRow(entry, isWritable && decide));
  const outcome = html("p", { class: "outcome", role: "status" });
  const undoButton = html("button", { type: "button", class: "quiet" }, "Undo");
  const footer = html("div", { class: "last-decision" }, outcome, undoButton);
  const nextButton = hasMore && html("button", { type: "button", class: "quiet" }, "Next →");
  // The keys work wherever in it the focus is. It differs from the one before, so that it replaces it.
  const element = html("div", { class: "queue", tabindex: -1, "data-drawn": performance.now() },
    rows.length > 0 && html("ol", { class: "entries card" }, rows.map((row) => row.element)), footer);
  (rows[0]?.element ?? element).dataset.begin = "";
  const rowOf = (entry) => rows.find((row) => keyOf(row.entry) === keyOf(entry));

  function showLast(problem) {
    const last = steps.at(-1);
    const said = last ? [OUTCOMES[last.after], " ", quoted(last.entry.terms[0]), " and ", quoted(last.entry.terms[1]), "."] : [];
    outcome.replaceChildren(...(problem ? [`Not saved. ${problem}`] : said));
    footer.classList.toggle("bad", Boolean(problem));
    footer.hidden = !last && !problem;
    undoButton.hidden = !last;
  }

  // One at a time and in order. Resolves to whether it was saved; if not, `rollBack` was called.
  function save({ terms, one_way }, status, rollBack) {
    saving = saving.then(async () => {
      try {
        await request("decide", {}, { json: { decisions: [{ terms, status, one_way }] } });
      } catch (error) {
        rollBack();
        showLast(error.message);
        if (error.status === 401) view.askForToken();
        return false;
      }
      await afterDecision().catch(() => {}); // the totals follow with the next one
      return true;
    });
    return saving;
  }

  function record(entry, before, after) {
    const step = { entry, before, after };
    steps.push(step);
    showLast();
    return save(entry, after, () => {
      if (steps.includes(step)) steps.splice(steps.indexOf(step), 1);
      rowOf(entry)?.show(before);
    });
  }

  function decide(row, decision) {
    if (!view.status.has_token) return view.askForToken();
    if (decision !== row.decision) record(row.entry, row.decision, decision);
    row.show(decision);
    move(row, 1);
  }

  async function undo() {
    const step = steps.pop();
    if (!step) return;
    const row = rowOf(step.entry);
    row?.show(step.before);
    row?.focus();
    showLast();
    const isSaved = await save(step.entry, step.before, () => {
      steps.push(step);
      row?.show(step.after);
    });
    if (isSaved && (!row || !entries.includes(step.entry))) view.redraw();
  }

  function move(row, step) {
    const next = rows[rows.indexOf(row) + step];
    if (next) next.focus();
    else if (step > 0 && hasMore) nextPage();
    else row.focus();
  }

  // A decided entry has left the list, so only the others are skipped.
  async function nextPage() {
    element.inert = true;
    await saving;
    element.inert = false;
    if (footer.classList.contains("bad")) return;
    const remaining = rows.filter((row) => row.isIn(list)).length;
    if (remaining > 0) location.hash = changed({ offset: offset + remaining });
    else startAgain();
  }

  const startAgain = () => view.redraw().then(() => scrollTo(0, 0));

  element.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const row = rows.find((each) => each.element.contains(event.target));
    const down = () => row && move(row, 1);
    const up = () => row && move(row, -1);
    const moves = { arrowdown: down, j: down, arrowup: up, k: up };
    // A row that was scrolled away is shown first, so that nobody decides on it unseen.
    const decideIfSeen = (decision) => row && (isInWindow(row.element) ? decide(row, decision) : row.focus());
    const writes = {
      a: () => decideIfSeen("accepted"),
      r: () => decideIfSeen("rejected"),
      u: undo,
      n: () => pairForm.elements.first.focus(),
    };
    const key = event.key.toLowerCase();
    // A key that is held down must not decide on a whole page.
    const action = moves[key] ?? (isWritable && !event.repeat && writes[key]);
    if (!action || element.closest("[aria-busy=true]")) return;
    event.preventDefault();
    action();
  });
  pairForm.addEventListener("keydown", ({ key }) => key === "Escape" && (rows[0] ?? element).focus());
  pairForm.addEventListener("submit", async (event) => {
    event.preventDefault();
    const { first, second, oneWay } = pairForm.elements;
    const entry = { terms: [first.value.trim(), second.value.trim()], one_way: oneWay.checked };
    if (await record(entry, "proposed", "accepted")) startAgain();
  });
  undoButton.addEventListener("click", undo);
  if (nextButton) nextButton.addEventListener("click", nextPage);
  showLast();
  return { element, nextButton };
}

function isInWindow(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

// `decide` is false where the server takes no decisions.
function entryRow(entry, decide) {
  const [first, second] = entry.terms;
  const state = html("span");
  const buttons = Object.entries({ accepted: "Accept", rejected: "Reject", proposed: "Take back" }).map(([decision, text]) => {
    const button = html("button", { type: "button", class: "quiet", value: decision }, text);
    button.addEventListener("click", () => decide(row, decision));
    return button;
  });
  const element = html("li", { class: "entry", tabindex: -1 },
    html("h3", {}, userText(first), html("span", { class: "sign" }, entry.one_way ? " ⇒ " : " = "), userText(second), state),
    decide && html("div", { class: "actions" }, buttons),
    html("p", { class: "related" },
      badge(entry.kind, "plain"),
      html("span", {}, REASONS[entry.reason] ?? entry.reason),
      html("span", {}, `Seen ${entry.counts.map(whole).join(" and ")} times`)),
    entry.examples.map((sentence) => html("p", { class: "sentence", dir: "auto" }, withTermsMarked(sentence, entry.terms))));

  // Where a person's decision is taken back, only the server knows the status that returns.
  function statusOf(decision) {
    if (decision !== "proposed") return decision;
    return entry.reason === "decided" ? "taken back" : entry.status;
  }

  const row = {
    entry, element,
    decision: null,
    isIn: (list) => (list === "decided" ? row.decision !== "proposed" : statusOf(row.decision) === list),
    focus() {
      element.focus({ preventScroll: true });
      element.scrollIntoView({ block: "nearest" });
    },
    show(decision) {
      const status = statusOf(decision);
      row.decision = decision;
      state.replaceChildren(status === "proposed" ? "" : badge(status, { rejected: "bad", "taken back": "plain" }[status]));
      buttons.forEach((button) => (button.hidden = button.value === decision || button.value === status));
    },
  };
  row.show(decisionOf(entry));
  return row;
}

// A term's words may have any punctuation between them in the sentence.
function withTermsMarked(sentence, terms) {
  const escaped = (word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const choices = terms.map((term) => term.split(" ").map(escaped).join("[^\\p{L}\\p{N}]+"));
  const pattern = new RegExp(`(?<![\\p{L}\\p{N}])(${choices.toSorted((a, b) => b.length - a.length).join("|")})(?![\\p{L}\\p{N}])`, "iu");
  return sentence.split(pattern).map((part, at) => (at % 2 ? html("mark", {}, part) : part));
}
