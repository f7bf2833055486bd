// The parts that screens are made of.

import { address, changed } from "./address.js";
import { ApiError } from "./api.js";
import { html, link, userText } from "./dom.js";
import { whole } from "./format.js";

export const wordLink = (word, screen = "words", more = {}) => link(address(screen, { word, ...more }), userText(word));

export const chips = (links, kind = "") => html("ul", { class: `chips ${kind}` }, links.map((each) => html("li", {}, each)));
export const wordChips = (words, kind) => chips(words.map((word) => wordLink(word)), kind);

export const card = (...children) => html("div", { class: "card" }, children);
export const hint = (...children) => html("p", { class: "hint" }, children);
export const badge = (text, kind = "") => html("span", { class: `badge ${kind}` }, text);
export const quoted = (text) => html("q", {}, userText(text));

// Every result has one heading. It takes the focus, and is read out, when the result changes.
export const heading = (title, ...links) =>
  html("div", { class: "heading" }, html("h2", { tabindex: -1 }, title), links.flat().some(Boolean) && html("p", { class: "related" }, links));

// Stands in for a result that is empty, and says why.
export const message = (title, ...children) => html("div", { class: "message" }, heading(title), children);

export const examples = (links) => links.length > 0 && html("div", { class: "examples" }, html("span", {}, "Try"), chips(links));

export const note = (label, ...children) => html("p", { class: "note" }, badge(label, "warm"), children);

// Offers each text in place of the address's parameters of these names.
export function didYouMean(texts, names) {
  const links = texts.map((text) => link(changed({ ...Object.fromEntries(names.map((name) => [name, text])), offset: "" }), userText(text)));
  return links.length > 0 && html("div", { class: "examples" }, html("span", {}, "Did you mean"), chips(links));
}

// Which part of a list is shown, with links to the pages beside it. `total` may be unknown.
export function pager({ offset, shown, size, total, more = offset + shown < total }, order) {
  const range = shown > 0 && `Documents ${whole(offset + 1)} to ${whole(offset + shown)}${total ? ` of ${whole(total)}` : ""}, ${order}`;
  return html("p", { class: "related steps" },
    html("span", {}, range),
    offset > 0 && link(changed({ offset: Math.max(offset - size, 0) }), "← Previous"),
    more && link(changed({ offset: offset + size }), "Next →"));
}

export const bar = (share) => html("span", { class: "bar", style: { "--share": Math.max(share, 0) } });

const KINDS = {
  live: "is newer than the snapshot, and was placed in it by its contexts",
  estimated: "has a vector that is estimated from the contexts that its words share",
  composed: "is not a known phrase, so its vector is only the mean of its words' vectors",
};

// Says where a term is not what was typed, or its vector is not exact.
export function termNotes(terms) {
  return terms.flatMap(({ query, term, dropped, kind }) => [
    (dropped.length > 0 || query.toLowerCase() !== term.toLowerCase()) &&
      note("changed", quoted(query), " was looked up as ", quoted(term), droppedNote(dropped), "."),
    kind in KINDS && html("p", { class: "note" }, badge(kind), quoted(term), ` ${KINDS[kind]}.`),
  ]);
}

export const listed = (words) => words.map((word, at) => [at > 0 && ", ", quoted(word)]);
const droppedNote = (dropped) => dropped.length > 0 && [", without ", listed(dropped)];

// Neighbours, each with a bar and its cosine. `hues` ties them to the groups of the map.
export function ranking(neighbours, hues = [], linkTo = wordLink) {
  return html("ol", { class: "ranking" }, neighbours.map(({ word, score }, at) =>
    html("li", { class: at in hues && "hued", style: at in hues ? { "--hue": hues[at] } : {} },
      linkTo(word), bar(score), html("span", { class: "number" }, score.toFixed(2)))));
}

// On a narrow screen each row becomes a block, whose cells carry their column's heading.
export function table(headings, rows) {
  const head = html("tr", {}, headings.map((text) => html("th", { scope: "col" }, text)));
  const body = rows.map((cells) => html("tr", {}, cells.map((cell, at) => html("td", { "data-label": headings[at] }, cell))));
  return html("table", {}, html("thead", {}, head), html("tbody", {}, body));
}

// An error in the form's words, with a way on.
export function failure(error, view) {
  if (!(error instanceof ApiError)) reportError(error);
  const { screen, params } = view;
  const label = (name) => screen.fields(view).find((field) => (field.parameter ?? field.name) === name)?.label;
  const text = error.message
    .replace(/^\w+(?= must be | is missing)/, (name) => label(name) ?? `The address's ${name}`)
    .replace(/ --([\w-]+)/g, (option, name) => (label(name) ? ` “${label(name)}”` : option));
  const wrong = Object.keys(params).filter((name) => params[name] === error.word);
  const isQueryError = [400, 404].includes(error.status) && location.hash !== address(screen.name);
  return html("div", { class: "message error" },
    heading(text),
    didYouMean(error.suggestions ?? [], wrong.length > 0 ? wrong : ["word"]),
    isQueryError && html("p", {}, link(address(screen.name), "Start again")));
}
