// Makes a text field a combobox: arrows choose, Enter takes, Escape closes.

import { html } from "./dom.js";

// `find` gives a list of {text, note} for what has been typed.
export function addCompletion(input, find) {
  const list = html("ul", { id: `${input.name}-options`, class: "options", role: "listbox", "aria-label": "Completions" });
  let texts = [];
  let active = -1;
  let finding = new AbortController();

  Object.assign(input, { role: "combobox", ariaAutoComplete: "list" });
  Object.assign(input, { spellcheck: false, autocapitalize: "off" });
  input.setAttribute("aria-controls", list.id);
  input.after(list);

  function offer(found) {
    finding.abort();
    texts = found.map(({ text }) => text);
    const options = found.map(({ text, note }, index) =>
      html("li", { id: `${list.id}-${index}`, role: "option" }, html("bdi", {}, text), html("small", {}, note)),
    );
    list.replaceChildren(...options);
    list.hidden = texts.length === 0;
    input.ariaExpanded = String(!list.hidden);
    activate(-1);
  }

  function activate(index) {
    active = index;
    [...list.children].forEach((option, at) => (option.ariaSelected = String(at === index)));
    input.setAttribute("aria-activedescendant", list.children[index]?.id ?? "");
  }

  function take(index) {
    input.value = texts[index];
    offer([]);
    const empty = input.form.querySelector("input:invalid");
    if (empty) empty.focus();
    else input.form.requestSubmit();
  }

  async function lookUp() {
    finding.abort();
    finding = new AbortController();
    const { signal } = finding;
    // Without completions the field still works, and a query will name what is wrong.
    const found = await find(input.value.trimStart(), signal).catch(() => []);
    if (!signal.aborted) offer(found);
  }

  input.addEventListener("input", lookUp);
  input.addEventListener("focus", () => input.value || lookUp());

  input.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "Enter" && active < 0) offer([]);
    if (list.hidden) return;
    if (event.key === "ArrowDown") activate((active + 1) % texts.length);
    else if (event.key === "ArrowUp") activate(active > 0 ? active - 1 : texts.length - 1);
    else if (event.key === "Escape") offer([]);
    else if (event.key === "Enter") take(active);
    else return;
    event.preventDefault();
  });

  list.addEventListener("mousedown", (event) => event.preventDefault()); // the field keeps the focus
  list.addEventListener("click", (event) => {
    event.preventDefault();
    const index = [...list.children].indexOf(event.target.closest("li"));
    if (index >= 0) take(index);
  });
  input.addEventListener("blur", () => offer([]));
  offer([]);
}
