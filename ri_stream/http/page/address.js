// The address holds the whole view, as #SCREEN?PARAMETERS. Nothing else says what is shown.

// `filter` may be repeated, so it is always a list.
export function readAddress() {
  const [, screen, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  const pairs = new URLSearchParams(query);
  return { screen, params: { ...Object.fromEntries(pairs), filter: pairs.getAll("filter") } };
}

// A list repeats its parameter, and an empty value leaves it out.
export function queryString(params) {
  const pairs = Object.entries(params).flatMap(([name, value]) =>
    [value].flat().filter(Boolean).map((one) => [name, one]),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

// The address of a screen. The chosen snapshot stays chosen.
export function address(screen, params = {}) {
  const { snapshot } = "snapshot" in params ? params : readAddress().params;
  return `#${screen}${queryString({ ...params, snapshot })}`;
}

// The current address, with some parameters changed.
export function changed(changes) {
  const { screen, params } = readAddress();
  return address(screen, { ...params, ...changes });
}

// The browser would restore the scroll position before the answer has arrived, so it is done here.
history.scrollRestoration = "manual";
let entry;

// Call on each change of address. Returns where this entry of the history was scrolled to.
export function enterAddress() {
  saveScroll();
  if (!history.state) history.replaceState(`scroll-${Date.now()}-${Math.random()}`, "");
  entry = history.state;
  return Number(sessionStorage.getItem(entry));
}

function saveScroll() {
  if (entry) sessionStorage.setItem(entry, scrollY);
}

addEventListener("pagehide", saveScroll);
