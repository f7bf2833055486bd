// All state and routing. The page is drawn from the address and from the server's status.

import { address, changed, enterAddress, readAddress } from "./address.js";
import { getToken, request, setToken, takeTokenFromAddress } from "./api.js";
import { failure } from "./components.js";
import { html, icon, link, replaceIfChanged } from "./dom.js";
import { figures } from "./figures.js";
import { formValues, showForm } from "./form.js";
import { snapshotLabel } from "./format.js";
import { SCREENS } from "./screens/index.js";

const POLL_MS = 2000;
const STATUS_TIMEOUT_MS = 5000;
const $ = (selector) => document.querySelector(selector);

const state = {
  status: null, // the last answers of /v1/status and /v1/snapshots
  snapshots: [],
  statusError: null, // why the last poll failed
  resultError: null, // why the screen shows no answer
  arrived: null, // a snapshot that took over while this address was shown
  scroll: null, // where to scroll once the answer is there
  drawing: null, // aborts the requests of the answer that is being drawn
  timer: null,
};

// What a screen is given.
function currentView(signal) {
  const { screen: name, params } = readAddress();
  const { status, snapshots } = state;
  const chosen = snapshots.find((each) => each.name === params.snapshot);
  const snapshot = chosen ?? status?.snapshot;
  return {
    screen: SCREENS.find((each) => each.name === name) ?? SCREENS[0],
    params, status, snapshots, snapshot, chosen,
    period: status?.index?.period,
    // Naming the snapshot keeps all the requests of one answer on it.
    ask: (route, more, json) => request(route, { snapshot: snapshot?.name, ...more }, { json, signal }),
  };
}

function navigate() {
  takeTokenFromAddress();
  Object.assign(state, { scroll: enterAddress(), arrived: null, resultError: null });
  drawFrame({ resetForm: true });
  drawResult();
}

function go(target) {
  if (location.hash === target) drawResult();
  else location.hash = target;
}

function drawFrame({ resetForm = false } = {}) {
  const view = currentView();
  const { screen, params, status } = view;
  const isLocked = [state.statusError, state.resultError].some((error) => error?.status === 401);
  const fields = status ? screen.fields(view) : [];
  const subject = fields.filter(({ required }) => required).map(({ name }) => params[name]).filter(Boolean);
  document.title = [subject.join(", "), screen.title, "ri-stream"].filter(Boolean).join(" · ");
  $("h1").textContent = screen.title;
  $("#intro").textContent = screen.intro;
  SCREENS.forEach((each, at) => {
    Object.assign($("nav").children[at], { href: address(each.name), ariaCurrent: each === screen ? "page" : null });
  });

  const options = state.snapshots.toReversed().map((each) => html("option", { value: each.name }, snapshotLabel(each)));
  replaceIfChanged($("#picker"), [html("option", { value: "" }, "Newest"), ...options]);
  $("#picker").value = view.chosen?.name ?? "";
  replaceIfChanged($("#figures"), figures(view, !state.statusError));
  replaceIfChanged($("#warnings"), isLocked ? [] : warnings().map((text) => html("p", { class: "banner bad" }, text)));
  replaceIfChanged($("#notes"), notes(view).map((parts) => html("p", { class: "banner" }, parts)));

  $("#unlock").hidden = !isLocked;
  $("#query").hidden = isLocked || fields.length === 0;
  $("#result").hidden = isLocked || !status;
  const complete = (prefix, signal) => currentView(signal).ask("complete", { prefix, n: 8 });
  showForm($("#query"), { fields, action: screen.action, complete }, params, resetForm);
}

const warnings = () => (state.statusError ? [state.statusError.message] : (state.status?.warnings ?? []));

// Says which snapshot answers, whenever that is not what the user would assume.
function notes({ params, status, chosen }) {
  const newest = link(changed({ snapshot: "" }), "Go to the newest");
  if (!status) return [];
  if (params.snapshot && !chosen) return [["The snapshot in this address is no longer kept, so the newest answers. ", newest]];
  if (chosen && chosen.name !== status.snapshot?.name) return [[`This is the older snapshot ${snapshotLabel(chosen)}. `, newest]];
  return state.arrived && !chosen ? [[`The new snapshot ${snapshotLabel(state.arrived)} has taken over.`]] : [];
}

// A quiet redraw is one that the user did not ask for, so it shows no spinner.
async function drawResult({ quietly = false } = {}) {
  if (!state.status) return;
  const result = $("#result");
  state.drawing?.abort(); // so that the server stops, and a slow answer cannot cover a later one
  const { signal } = (state.drawing = new AbortController());
  const view = currentView(signal);
  if (!quietly) result.ariaBusy = "true";
  let parts, error;
  try {
    parts = await view.screen.render(view);
  } catch (caught) {
    [error, parts] = [caught, [failure(caught, view)]];
  }
  if (signal.aborted) return;
  Object.assign(state, { resultError: error, drawing: null });
  drawFrame();
  if (error?.status === 401) askForToken();
  const hadFocus = result.contains(document.activeElement);
  replaceIfChanged(result, parts);
  result.ariaBusy = "false";
  const heading = result.querySelector("h2");
  if (hadFocus && !result.contains(document.activeElement)) heading?.focus({ preventScroll: true });
  if (!quietly) $("#announcement").textContent = heading?.textContent ?? "";
  // Two frames later, since the map takes its height only once it has been laid out.
  const { scroll } = state;
  if (scroll !== null) requestAnimationFrame(() => requestAnimationFrame(() => scrollTo(0, scroll)));
  state.scroll = null;
}

async function poll() {
  const before = { ...state };
  try {
    const signal = AbortSignal.timeout(STATUS_TIMEOUT_MS);
    const status = await request("status", {}, { signal });
    Object.assign(state, { status, snapshots: await request("snapshots", {}, { signal }), statusError: null });
  } catch (error) {
    state.statusError = error;
  }
  const [old, now] = [before, state].map(({ status }) => status?.snapshot);
  if (old && now && old.name !== now.name) state.arrived = now;
  drawFrame({ resetForm: !before.status });
  clearTimeout(state.timer);
  if (state.statusError?.status === 401) return askForToken();
  if (!state.statusError && isOutdated(before)) drawResult({ quietly: Boolean(before.status) });
  if (!document.hidden) state.timer = setTimeout(poll, POLL_MS); // a hidden page costs the server nothing
}

function isOutdated(before) {
  const differs = (part) => JSON.stringify(part(before)) !== JSON.stringify(part(state));
  if (differs(({ status, snapshots }) => [status?.problem, status?.snapshot?.name, snapshots])) return true;
  if (!state.resultError || state.drawing) return false;
  // A mistake in the query can only be corrected by new text. Any other error may pass by itself.
  return ![400, 404].includes(state.resultError.status) || differs(({ status }) => status?.index);
}

function askForToken() {
  $("#unlock-reason").textContent = getToken() ? "That is not this server's token." : "It is in the server's log. Otherwise, ask whoever runs the server for it.";
  $("#unlock input").focus();
}

$("nav").append(...SCREENS.map((screen) => html("a", {}, icon(screen.icon), screen.title)));
$("#skip").addEventListener("click", () => $("h1").focus());
$("#picker").addEventListener("change", ({ target }) => go(changed({ snapshot: target.value })));
$("#query").addEventListener("submit", (event) => {
  event.preventDefault();
  go(address(currentView().screen.name, formValues(event.target)));
});
$("#unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(event.target.token.value.trim());
  event.target.reset();
  poll();
  drawResult();
});
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => document.hidden || poll());
navigate();
poll();
