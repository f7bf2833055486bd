// Documents in a list. Titles and snippets stay text, and only web addresses become links.

import { address } from "./address.js";
import { html, link, userText } from "./dom.js";
import { timeLabel } from "./format.js";

export const documentLink = ({ id, title }) => link(address("documents", { like: id }), userText(title || id));

export function hitList(hits, { hasScores = true } = {}) {
  return html("ol", { class: "hits card" }, hits.map((hit) =>
    html("li", {},
      html("h3", {}, documentLink(hit)),
      hasScores && html("span", { class: "number" }, hit.score.toFixed(2)),
      snippet(hit),
      origin(hit))));
}

export const snippet = (hit) => hit.snippet && hit.snippet !== hit.title && html("p", { class: "snippet", dir: "auto" }, marked(hit));

// A document in one line. Without a title, its text says more than its id.
export const shortLink = ({ id, title, snippet: text }) => documentLink({ id, title: title || text });

// The line under a document: its date, its id if the title hides that, and its link.
export function origin({ id, title, link: url, time }) {
  const host = /^https?:\/\//i.test(url ?? "") && URL.parse(url)?.host;
  return html("p", { class: "origin" },
    time && html("time", { datetime: time }, timeLabel(time)),
    title && userText(id),
    host && html("a", { href: url, rel: "noreferrer", target: "_blank" }, `Open at ${host}`));
}

// Marks count code points, and a JavaScript string's indexes do not.
// Many feeds repeat the title at the start of the text, and then it is left out.
function marked({ title, snippet: text, marks }) {
  const characters = [...text];
  const start = title && text.startsWith(`${title} `) ? [...title].length + 1 : 0;
  const edges = [start, ...marks.filter(([from]) => from >= start).flat(), characters.length];
  return edges.slice(1).map((end, at) => {
    const part = characters.slice(edges[at], end).join("");
    return at % 2 ? html("mark", {}, part) : part;
  });
}
