// Builds elements. Strings become text nodes, never markup, so users' words stay text.

// Children may be nested lists, and those that are false, null or empty are left out.
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function fill(element, { style = {}, ...attributes }, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, value);
  }
  // The content security policy forbids the style attribute, but not this.
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  element.append(...present(children));
  return element;
}

export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export const link = (href, ...children) => html("a", { href }, children);

// <bdi> keeps right-to-left text from reordering what stands beside it.
export const userText = (text) => html("bdi", {}, text);

export const icon = (d) => svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d }));

// Replacing what has not changed would lose the focus, close an open list and be read out again.
export function replaceIfChanged(parent, parts) {
  const children = present(parts);
  const old = parent.childNodes;
  if (children.length === old.length && children.every((child, at) => child.isEqualNode(old[at]))) return;
  parent.replaceChildren(...children);
}
