// The server's token. The browser keeps it for all its tabs, and it is sent in a header only.

// Behind a proxy, several servers may share one host.
const KEY = `ri-stream-token ${location.pathname}`;
const IN_ADDRESS = /#token=([!-~]+)$/;

export const getToken = () => localStorage.getItem(KEY);
export const forgetToken = () => localStorage.removeItem(KEY);

// Takes the token, or the whole address from the server's log.
export const setToken = (text) => localStorage.setItem(KEY, text.match(IN_ADDRESS)?.[1] ?? text);

// The address in the server's log ends in #token=... It leaves the address before anyone copies it.
export function takeTokenFromAddress() {
  if (!location.hash.startsWith("#token=") || !IN_ADDRESS.test(location.hash)) return false;
  setToken(location.hash);
  history.replaceState(history.state, "", location.pathname + location.search);
  return true;
}

export function onTokenFromAnotherTab(listener) {
  addEventListener("storage", ({ key }) => key === KEY && listener());
}
