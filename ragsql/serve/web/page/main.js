// Draws each part of the page when the part of the address that it depends on changes.

import { get } from "./api.js";
import * as chat from "./chat.js";
import { $, button, fill, h, message, sentence } from "./dom.js";
import * as reader from "./reader.js";
import * as search from "./search.js";
import { CLOSED, go, link, refresh, state } from "./state.js";
import * as status from "./status.js";

const PARTS = { search, chat, status, reader };
const drawn = {};
const picker = $("#collections");
let names = [];

const chosen = () => (state().c.length ? state().c : names.includes("default") ? ["default"] : names.slice(0, 1));

function complain(error) {
  fill($("#trouble"), message("That did not work", sentence(error.message), " ", button("Try again", names.length ? refresh : start)));
}

function show(event) {
  const now = { ...state(), c: chosen() };
  const view = ["chat", "status"].includes(now.view) ? now.view : "search";
  document.title = [now.q, "ragsql"].filter(Boolean).join(" · ");
  for (const tab of $("#views").children) tab.ariaCurrent = tab.text.toLowerCase() === view ? "page" : null;
  picker.firstChild.textContent = now.c.join(", ");
  for (const [name, part] of Object.entries(PARTS)) {
    const element = $(`#${name}`);
    const wasHidden = element.hidden;
    element.hidden = name === "reader" ? !now.doc : name !== view;
    if (!element.hidden) draw(name, part, now, wasHidden || (event?.type === "refresh" && name === view));
    if (wasHidden && !element.hidden) (element.querySelector("form > :first-child") ?? element).focus();
  }
}

async function draw(name, part, now, anew) {
  const key = JSON.stringify(part.KEYS.map((key) => now[key]));
  if (!anew && drawn[name]?.key === key) return;
  drawn[name]?.work.abort();
  const { work } = (drawn[name] = { key, work: new AbortController() });
  const element = $(`#${name}`);
  element.ariaBusy = true;
  if (name !== "reader") fill($("#trouble"));
  try {
    await part.draw(now, work.signal);
  } catch (error) {
    if (!work.signal.aborted) complain(error);
  }
  if (!work.signal.aborted) element.ariaBusy = false;
}

function showNames() {
  const choose = ({ target: { name, checked } }) => {
    const c = names.filter((other) => (other === name ? checked : chosen().includes(other)));
    go({ c: c.length ? c : [name], f: [], page: null, like: null, of: null, session: null });
    showNames();
  };
  fill(picker.lastChild, names.map((name) =>
    h("label", h("input", { type: "checkbox", name, checked: chosen().includes(name), onchange: choose }), h("span", name))));
}

const loadNames = async () => (names = (await get("collections")).map((row) => row.collection));

picker.ontoggle = () => picker.open && (showNames(), loadNames().then(showNames, complain));

addEventListener("keydown", (event) => {
  const menu = $(".menu[open]");
  if (event.key === "Escape" && menu) (menu.open = false), menu.firstChild.focus();
  else if (event.key === "Escape" && state().doc) event.preventDefault(), reader.close();
  if (event.key === "/" && !event.target.matches("input, textarea")) {
    event.preventDefault();
    $("section:not([hidden]) form > :first-child")?.focus();
  }
});
addEventListener("click", (event) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = event.composedPath().includes(menu);
});
addEventListener("unhandledrejection", (event) => event.reason.name === "AbortError" || complain(event.reason));

async function start() {
  try {
    await loadNames();
  } catch (error) {
    return complain(error);
  }
  if (!names.length) {
    return fill($("#trouble"), message("There are no documents yet", "Run ", h("code", "ragsql ingest FOLDER"), ", and then ", button("look again", start), "."));
  }
  fill($("#views"), ["Search", "Chat", "Status"].map((name) => link("a", { ...CLOSED, view: name === "Search" ? null : name.toLowerCase() }, name)));
  picker.hidden = false;
  addEventListener("popstate", show);
  addEventListener("refresh", show);
  show();
}

start();
