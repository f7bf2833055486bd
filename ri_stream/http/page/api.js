// The page's only way to the server. Addresses are relative, so a proxy may add a prefix.

import { queryString } from "./address.js";

const TOKEN = "ri-stream-token";

export class ApiError extends Error {
  constructor(status, { error, word, suggestions = [] }) {
    super(error);
    Object.assign(this, { status, word, suggestions });
  }
}

// The token is kept for this tab only, and sent in a header only.
export const setToken = (token) => sessionStorage.setItem(TOKEN, token);
export const getToken = () => sessionStorage.getItem(TOKEN);

// The address in the server's log ends in #token=... It leaves the address before anyone copies it.
export function takeTokenFromAddress() {
  const [, token] = location.hash.match(/^#token=([!-~]+)$/) ?? [];
  if (!token) return;
  setToken(token);
  history.replaceState(history.state, "", location.pathname + location.search);
}

export async function request(route, params = {}, { json, signal } = {}) {
  const headers = getToken() ? { Authorization: `Bearer ${getToken()}` } : {};
  const post = json && { method: "POST", body: JSON.stringify(json) };
  let response, body;
  try {
    response = await fetch(`v1/${route}${queryString(params)}`, { headers, signal, ...post });
    body = await response.json();
  } catch {
    throw new ApiError(0, { error: "The server does not answer. The page keeps trying." });
  }
  if (!response.ok) throw new ApiError(response.status, body);
  return body;
}
