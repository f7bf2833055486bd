// The page's only way to the server. Addresses are relative, so a proxy may add a prefix.

import { queryString } from "./address.js";
import { getToken } from "./token.js";

export class ApiError extends Error {
  constructor(status, { error, word, suggestions = [] }) {
    super(error);
    Object.assign(this, { status, word, suggestions });
  }
}

export async function request(route, params = {}, { json, signal } = {}) {
  const headers = getToken() ? { Authorization: `Bearer ${getToken()}` } : {};
  const post = json && { method: "POST", body: JSON.stringify(json) };
  let response, body;
  try {
    response = await fetch(`v1/${route}${queryString(params)}`, { headers, signal, ...post });
    body = await response.json();
  } catch {
    const error = route === "decide" ? "The server does not answer." : "The server does not answer. The page keeps trying.";
    throw new ApiError(0, { error });
  }
  if (!response.ok) throw new ApiError(response.status, body);
  return body;
}
