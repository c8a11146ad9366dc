// The token, kept for this tab only. It may come after "#token=" in the address, a part that browsers send nowhere.

import { call } from "./api.js";
import { find } from "./dom.js";
import { attempt, clearErrors } from "./outcome.js";

const KEY = "xapp-token";
const REFUSED = "The xApp refused this token. The command “xapp token” prints the right one.";
const form = find("#token");
const field = form.elements.token;

export async function callWithToken(method, path, body) {
  const token = field.value.trim();
  if (!token) {
    field.focus();
    throw new Error("This needs the token. Enter it under Policies.");
  }
  if (!/^[!-~]+$/.test(token)) throw new Error(REFUSED);
  return call(method, path, { body, token }).catch((error) => {
    throw error.status === 401 ? new Error(REFUSED) : error;
  });
}

/** A token is kept unless the xApp refuses it, so one that is given while the xApp is down is tried when it is back. */
export function checkToken() {
  if (!field.value && !sessionStorage.getItem(KEY)) return;
  attempt(find(".outcome", form), async () => {
    sessionStorage.removeItem(KEY);
    if (!field.value) return { text: "The token is forgotten." };
    sessionStorage.setItem(KEY, field.value);
    try {
      await callWithToken("GET", "page/token");
    } catch (error) {
      if (error.message !== REFUSED) return { text: `${error.message} The token is kept for later.`, tone: "warn" };
      sessionStorage.removeItem(KEY);
      throw error;
    }
    clearErrors();
    return { text: "The token is accepted, and kept until this tab closes." };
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
    checkToken();
  };
  addEventListener("hashchange", () => takeFromAddress() && checkToken());
  field.value = sessionStorage.getItem(KEY) ?? "";
  takeFromAddress();
  checkToken();
}
