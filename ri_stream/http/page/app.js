// All state and routing. The page is drawn from the address and from the server's status.

import { address, changed, enterAddress, readAddress } from "./address.js";
import { request } from "./api.js";
import { failure } from "./components.js";
import { html, link, replaceIfChanged } from "./dom.js";
import { figures } from "./figures.js";
import { activeFilters, formValues, showForm } from "./form.js";
import { snapshotLabel } from "./format.js";
import { screenLinks, screenNamed, tabLinks } from "./tabs.js";
import { forgetToken, getToken, onTokenFromAnotherTab, setToken, takeTokenFromAddress } from "./token.js";

const POLL_MS = 2000;
const STATUS_TIMEOUT_MS = 5000;
const FOLLOW_MS = 10_000; // a screen that follows the stream is drawn again no sooner than this
const $ = (selector) => document.querySelector(selector);

const state = {
  status: null, // the last answers of /v1/status and /v1/snapshots
  snapshots: [],
  statusError: null, // why the last poll failed
  resultError: null, // why the screen shows no answer
  wantsToken: false, // the screen has its answer, but the user's next step needs the token
  arrived: null, // a snapshot that took over while this address was shown
  scroll: null, // where to scroll once the answer is there
  drawing: null, // aborts the requests of the answer that is being drawn
  drawn: { at: 0, index: null }, // when the answer was drawn, and what the index held then
  timer: null,
};

// What a screen is given.
function currentView(signal) {
  const { screen: name, params } = readAddress();
  const { status, snapshots } = state;
  const chosen = snapshots.find((each) => each.name === params.snapshot);
  const older = chosen?.name === status?.snapshot?.name ? undefined : chosen;
  return {
    screen: screenNamed(name, status, snapshots),
    snapshot: chosen ?? status?.snapshot,
    period: status?.index?.period,
    params, status, snapshots, chosen, older,
    // A named snapshot answers without the text that came after it, so the newest is not named.
    ask: (route, more, json) => request(route, { snapshot: older?.name, ...more }, { json, signal }),
    askIndex: (route, more) => request(route, more, { signal }),
    redraw: drawResult,
    askForToken() {
      state.wantsToken = true;
      drawFrame();
      explainToken();
    },
  };
}

function navigate() {
  const hadToken = takeTokenFromAddress();
  Object.assign(state, { scroll: enterAddress(), arrived: null, resultError: null, wantsToken: false });
  drawFrame({ resetForm: true });
  if (hadToken && state.status) tokenChanged();
  else if (hadToken || !state.status) poll();
  else drawResult();
}

function go(target) {
  if (location.hash !== target) {
    location.hash = target;
    return;
  }
  drawFrame({ resetForm: true });
  drawResult();
}

function drawFrame({ resetForm = false } = {}) {
  const view = currentView();
  const { screen, params, status } = view;
  const isLocked = state.wantsToken || [state.statusError, state.resultError].some((error) => error?.status === 401);
  const fields = status ? screen.fields(view) : [];
  const subject = fields.filter(({ required }) => required).map(({ name }) => params[name]).filter(Boolean);
  document.title = [subject.join(", "), screen.title, "ri-stream"].filter(Boolean).join(" · ");
  $("h1").textContent = screen.title;
  $("#intro").textContent = screen.intro;
  drawLinks($("#tabs"), tabLinks(view));
  drawLinks($("#screens"), screenLinks(view));
  $("h1").classList.toggle("unseen", $("#screens").hasChildNodes()); // the current link says the same

  const options = state.snapshots.toReversed().map((each) => html("option", { value: each.name }, snapshotLabel(each)));
  replaceIfChanged($("#picker"), [html("option", { value: "" }, "Newest"), ...options]);
  $("#picker").value = view.chosen?.name ?? "";
  replaceIfChanged($("#figures"), figures(view, !state.statusError));
  replaceIfChanged($("#warnings"), isLocked ? [] : warnings().map((text) => html("p", { class: "banner bad" }, text)));
  replaceIfChanged($("#notes"), [status?.notice, snapshotNote(view)].filter(Boolean).map((note) => html("p", { class: "banner" }, note)));

  $("#forget").hidden = !getToken();
  $("#unlock").hidden = !isLocked;
  $("#query").hidden = isLocked || fields.length === 0;
  $("#result").hidden = isLocked || !status;
  showForm($("#query"), { fields, action: screen.action, viewOf: currentView }, params, resetForm);
  replaceIfChanged($("#filters"), isLocked ? [] : [activeFilters(params.filter)]);
}

// The link that was just followed keeps the focus.
function drawLinks(nav, links) {
  const hadFocus = nav.contains(document.activeElement);
  replaceIfChanged(nav, links);
  if (hadFocus && !nav.contains(document.activeElement)) nav.querySelector("[aria-current]")?.focus();
}

const warnings = () => (state.statusError ? [state.statusError.message] : (state.status?.warnings ?? []));

// Says which snapshot answers, whenever that is not what the user would assume.
function snapshotNote({ screen, params, status, chosen, older }) {
  const newest = link(changed({ snapshot: "" }), "Go to the newest");
  if (!status) return null;
  if (params.snapshot && !chosen) return ["The snapshot in this address is no longer kept, so the newest answers. ", newest];
  if (older) return [`You chose the older snapshot ${snapshotLabel(older)}. `, screen.snapshotNote && `${screen.snapshotNote} `, newest];
  if (!state.arrived || chosen || screen.holdsStill) return null;
  return `The new snapshot ${snapshotLabel(state.arrived)} has taken over.`;
}

// A quiet redraw is one that the user did not ask for, so it shows no spinner.
async function drawResult({ quietly = false } = {}) {
  if (!state.status) return;
  const result = $("#result");
  state.drawing?.abort(); // so that the server stops, and a slow answer cannot cover a later one
  state.drawing = new AbortController();
  const { signal } = state.drawing;
  const view = currentView(signal);
  if (!quietly) result.ariaBusy = "true";
  let parts, error;
  try {
    parts = await view.screen.render(view);
  } catch (caught) {
    error = caught;
    parts = [failure(caught, view)];
  }
  if (signal.aborted) return;
  Object.assign(state, { resultError: error, drawing: null, drawn: { at: Date.now(), index: view.status.index } });
  drawFrame();
  if (error?.status === 401) explainToken();
  const hadFocus = result.contains(document.activeElement);
  replaceIfChanged(result, parts);
  result.ariaBusy = "false";
  placeFocus(result, hadFocus);
  if (!quietly) $("#announcement").textContent = result.querySelector("h2")?.textContent ?? "";
  // Two frames later, since the map takes its height only once it has been laid out.
  const { scroll } = state;
  if (scroll !== null) requestAnimationFrame(() => requestAnimationFrame(() => scrollTo(0, scroll)));
  state.scroll = null;
}

// A result that is worked by keyboard marks where to begin. No field loses the focus to it.
function placeFocus(result, hadFocus) {
  const focused = document.activeElement;
  if (result.contains(focused) || (focused.matches("input, select") && focused.checkVisibility())) return;
  const target = result.querySelector("[data-begin]") ?? (hadFocus ? result.querySelector("h2") : null);
  target?.focus({ preventScroll: true });
}

async function readStatus() {
  try {
    const signal = AbortSignal.timeout(STATUS_TIMEOUT_MS);
    const status = await request("status", {}, { signal });
    return { status, snapshots: await request("snapshots", {}, { signal }), statusError: null };
  } catch (error) {
    return { statusError: error };
  }
}

async function poll() {
  const token = getToken();
  const found = await readStatus();
  if (getToken() !== token) return; // the poll that a new token starts knows better
  const before = { ...state };
  Object.assign(state, found);
  const old = before.status?.snapshot;
  const now = state.status?.snapshot;
  if (old && now && old.name !== now.name) state.arrived = now;
  drawFrame({ resetForm: !before.status });
  clearTimeout(state.timer);
  if (state.statusError?.status === 401) return explainToken();
  if (!state.statusError && isOutdated(before)) drawResult({ quietly: Boolean(before.status) });
  if (!document.hidden) state.timer = setTimeout(poll, POLL_MS); // a hidden page costs the server nothing
}

function isOutdated(before) {
  if (!before.status) return true;
  const view = currentView();
  const differ = (a, b) => JSON.stringify(a) !== JSON.stringify(b);
  const snapshotsOf = ({ status, snapshots }) => [status.problem, status.snapshot?.name, snapshots];
  const hasNewText = differ(state.drawn.index, state.status.index);
  if (view.screen.holdsStill && !state.resultError) return false;
  if (differ(snapshotsOf(before), snapshotsOf(state))) return true;
  if (state.drawing) return false;
  // A mistake in the query can only be corrected by new text. Any other error may pass by itself.
  if (state.resultError) {
    const { status } = state.resultError;
    return [400, 404].includes(status) ? hasNewText : status !== 401;
  }
  return hasNewText && Boolean(view.screen.followsStream?.(view)) && Date.now() - state.drawn.at > FOLLOW_MS;
}

function explainToken() {
  const where = "It is in the server's log, and in the file “token” in the index's directory. Otherwise, ask whoever runs the server for it.";
  $("#unlock-reason").textContent = getToken() ? `That is not this server's token. ${where}` : where;
  $("#unlock input").focus();
}

// The status says what the token opens, so it is read before the answer.
async function tokenChanged() {
  const wasDrawn = Boolean(state.status);
  await poll();
  state.wantsToken &&= !state.status.has_token;
  if (state.wantsToken) explainToken();
  else if (wasDrawn) drawResult();
}

$("#skip").addEventListener("click", () => $("h1").focus());
$("#picker").addEventListener("change", ({ target }) => go(changed({ snapshot: target.value })));
$("#query").addEventListener("submit", (event) => {
  event.preventDefault();
  const { screen, params } = currentView();
  go(address(screen.name, formValues(event.target, params)));
});
$("#unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(event.target.token.value.trim());
  event.target.reset();
  tokenChanged();
});
$("#forget").addEventListener("click", () => {
  forgetToken();
  location.reload(); // so that nothing that the token opened stays on the page
});
onTokenFromAnotherTab(() => (getToken() ? tokenChanged() : location.reload()));
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => document.hidden || poll());
navigate();
