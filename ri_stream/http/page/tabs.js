// The screens, grouped into tabs by what a person wants to do.
//
// A screen is {name, title, intro, action, fields(view), render(view)}. `render` gives a list of
// elements, and with no query it shows an example from the data. A screen may also have:
//   isUseful(status, snapshots)  false keeps it from being the first that its tab opens
//   followsStream(view)          true draws it again as new text arrives
//   holdsStill                   it is never drawn again unasked, since a person is working in it
//   snapshotNote                 what it does with an older snapshot, if not just answer from it

import { address } from "./address.js";
import { html, icon } from "./dom.js";
import analogy from "./screens/analogy.js";
import documents from "./screens/documents.js";
import drift from "./screens/drift.js";
import glossary from "./screens/glossary.js";
import phrases from "./screens/phrases.js";
import seeds from "./screens/seeds.js";
import snapshots from "./screens/snapshots.js";
import stories from "./screens/stories.js";
import timeline from "./screens/timeline.js";
import topics from "./screens/topics.js";
import trending from "./screens/trending.js";
import words from "./screens/words.js";

const NEWS = { title: "What’s new", icon: "M3 17l6-6 4 4 8-8M15 7h6v6", screens: [stories, trending, drift] };
const TABS = [
  NEWS,
  { title: "Documents", icon: "M10.5 4a6.5 6.5 0 1 0 .01 0M15.2 15.2 20 20", screens: [documents, topics] },
  {
    title: "Words",
    icon: "M12 9.5a2.5 2.5 0 1 0 .01 0M5 4a1.5 1.5 0 1 0 .01 0M19.5 6a1.5 1.5 0 1 0 .01 0M8 18.5a1.5 1.5 0 1 0 .01 0M10.2 10.2 6.2 6.7M14.2 10.7l4-2.4M10.9 14.3l-2.2 4.3",
    screens: [words, timeline, phrases, analogy],
  },
  { title: "Glossary", icon: "M12 6.5C10 5 7 4.5 4 5v13c3-.5 6 0 8 1.5 2-1.5 5-2 8-1.5V5c-3-.5-6 0-8 1.5v13", screens: [glossary, seeds] },
  { title: "Snapshots", icon: "M12 3.5 3 8l9 4.5L21 8zM3 12l9 4.5 9-4.5M3 16l9 4.5 9-4.5", screens: [snapshots] },
];
// Stands in until the status says which screen to open on.
const NONE = { title: "ri-stream", intro: "", fields: () => [] };
// What a person has chosen stays chosen on the tab's other screens that can use it.
const CARRIED = ["since", "until", "filter", "word"];

const firstUseful = (tab, status, kept) => tab.screens.find(({ isUseful }) => !status || !isUseful || isUseful(status, kept));

// Without a name it is what is new, or the words if this server cannot tell what is.
export function screenNamed(name, status, kept) {
  const named = TABS.flatMap(({ screens }) => screens).find((screen) => screen.name === name);
  if (named) return named;
  return status ? (firstUseful(NEWS, status, kept) ?? words) : NONE;
}

export function tabLinks({ screen, status, snapshots: kept }) {
  return TABS.map((tab) => {
    const first = firstUseful(tab, status, kept) ?? tab.screens[0];
    return html("a", { href: address(first.name), "aria-current": tab.screens.includes(screen) && "true" }, icon(tab.icon), tab.title);
  });
}

export function screenLinks(view) {
  const siblings = TABS.find(({ screens }) => screens.includes(view.screen))?.screens ?? [];
  if (siblings.length < 2) return [];
  return siblings.map((screen) => {
    const taken = view.status ? screen.fields({ ...view, params: {} }).map(({ name }) => name) : [];
    const carried = CARRIED.filter((name) => taken.includes(name)).map((name) => [name, view.params[name]]);
    const href = address(screen.name, Object.fromEntries(carried));
    return html("a", { href, "aria-current": screen === view.screen && "page" }, screen.title);
  });
}
