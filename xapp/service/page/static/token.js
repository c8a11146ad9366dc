// The token, kept for this tab only. It may come after "#token=" in the address, a part that browsers send nowhere.

import { call } from "./api.js";
import { attempt, find } from "./dom.js";

const KEY = "xapp-token";
const REFUSED = "The xApp refused this token. The command “xapp token” prints the right one.";
const form = find("#token");
const field = form.elements.token;

export async function callWithToken(method, path, body) {
  const token = field.value.trim();
  if (!token) {
    field.focus();
    throw new Error("This needs the token. Enter it above.");
  }
  if (!/^[!-~]+$/.test(token)) throw new Error(REFUSED);
  return call(method, path, { body, token }).catch((error) => {
    throw error.status === 401 ? new Error(REFUSED) : error;
  });
}

function check() {
  sessionStorage.removeItem(KEY);
  return attempt(find(".outcome", form), async () => {
    if (!field.value) return "The token is forgotten.";
    await callWithToken("GET", "page/token");
    sessionStorage.setItem(KEY, field.value);
    return "The token is accepted, and kept until this tab closes.";
  });
}

function takeFromAddress() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given === null) return false;
  history.replaceState(null, "", location.pathname + location.search);
  field.value = given;
  return true;
}

export function startToken() {
  form.onsubmit = (event) => {
    event.preventDefault();
    check();
  };
  addEventListener("hashchange", () => takeFromAddress() && check());
  field.value = sessionStorage.getItem(KEY) ?? "";
  takeFromAddress();
  if (field.value) check();
}
