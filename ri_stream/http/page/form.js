// The one form. A screen lists its fields, as {name, label, options?, complete?, ...attributes}.

import { changed } from "./address.js";
import { addCompletion } from "./complete.js";
import { html, userText } from "./dom.js";
import { compact, percentage } from "./format.js";

const COMPLETIONS = 8;

// A poll must not undo typing, so values are set only on request, or when the fields have changed.
export function showForm(form, { fields, action, viewOf }, params, reset) {
  const signature = JSON.stringify([fields, action]);
  const isNew = form.dataset.signature !== signature;
  if (isNew) {
    const focused = form.contains(document.activeElement) && document.activeElement.name;
    form.dataset.signature = signature;
    form.replaceChildren(...fields.map(field), html("button", {}, action));
    for (const { name, complete } of fields.filter((each) => each.complete)) {
      addCompletion(form.elements[name], (typed, signal) => complete(viewOf(signal), typed));
    }
    form.elements[focused]?.focus();
  }
  if (!isNew && !reset) return;
  for (const { name, options } of fields) {
    const isOffered = options?.some(([value]) => value === params[name]) ?? true;
    const isShown = isOffered && name !== "filter"; // the address's filters are listed under the form
    form.elements[name].value = isShown ? (params[name] ?? "") : "";
  }
}

// The field `filter` adds a condition to those that the address has.
export function formValues(form, params) {
  const values = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]));
  if ("filter" in values) values.filter = [...new Set([...params.filter, values.filter])];
  return values;
}

export function activeFilters(conditions) {
  const chips = conditions.map((condition) => {
    const href = changed({ filter: conditions.filter((other) => other !== condition), offset: "", topic: "" });
    return html("li", {}, html("a", { href, "aria-label": `Remove the filter ${condition}` }, userText(condition), " ×"));
  });
  return chips.length > 0 && html("div", { class: "examples" }, html("span", {}, "Only"), html("ul", { class: "chips came" }, chips));
}

export function field({ label, options, complete, size = "", parameter, ...attributes }) {
  const id = `field-${attributes.name}`;
  const control = options
    ? html("select", { id, ...attributes }, options.map(([value, text]) => html("option", { value }, text)))
    : html("input", { id, dir: "auto", autocomplete: "off", ...attributes });
  if (attributes.type === "hidden") return control;
  if (options) control.addEventListener("change", () => control.form.checkValidity() && control.form.requestSubmit());
  return html("div", { class: `field ${size}` }, html("label", { for: id }, label), control);
}

async function completeWord({ ask }, prefix) {
  const found = prefix ? await ask("complete", { prefix, n: COMPLETIONS }) : [];
  return found.map(({ word, count }) => ({ text: word, note: compact(count) }));
}

async function completeFilter({ askIndex, params }, typed) {
  const values = await askIndex("fields", { n: 1000 });
  return values
    .map(({ field: name, value, share }) => ({ text: `${name}=${value}`, note: percentage(share) }))
    .filter(({ text }) => text.toLowerCase().includes(typed.toLowerCase()) && !params.filter.includes(text))
    .slice(0, COMPLETIONS);
}

export const wordField = (name, label, more) => ({ name, label, complete: completeWord, required: true, maxlength: 256, ...more });

export function spanFields({ period }) {
  if (!period) return [];
  const title = "A date such as 2019, Jan 2019 or 1 Mar 2026 14:30, or an age such as 12h, 7d or 3mo";
  return [
    { name: "since", label: "From (UTC)", size: "narrow", placeholder: "2019, 7d, 3mo", maxlength: 64, title },
    { name: "until", label: "Until before", size: "narrow", placeholder: "1 Mar 2026", maxlength: 64, title },
  ];
}

export function filterFields({ status }) {
  const [first] = status.index?.fields ?? [];
  if (!first) return [];
  const title = "FIELD=VALUE or FIELD!=VALUE";
  return [{ name: "filter", label: "Add a filter", size: "narrow", placeholder: `${first}=…`, complete: completeFilter, maxlength: 4096, title }];
}
