// Draws each part of the page when the part of the address that it depends on changes.

import { get } from "./api.js";
import * as chat from "./chat.js";
import { $, fill, h, message } from "./dom.js";
import * as reader from "./reader.js";
import * as search from "./search.js";
import { go, link, state } from "./state.js";
import * as status from "./status.js";

const PARTS = { search, chat, status, reader };
const drawn = {};
let names = [];

function show() {
  const now = state();
  const view = ["chat", "status"].includes(now.view) ? now.view : "search";
  if (!now.c.length) now.c = names.includes("default") ? ["default"] : names.slice(0, 1);
  document.title = [now.q, "ragsql"].filter(Boolean).join(" · ");
  showHeader(view, now.c);
  for (const [name, part] of Object.entries(PARTS)) {
    const element = $(`#${name}`);
    const wasHidden = element.hidden;
    element.hidden = name === "reader" ? !now.doc : name !== view;
    if (!element.hidden) draw(name, part, now, wasHidden);
    if (wasHidden && !element.hidden) (element.querySelector("input") ?? element).focus();
  }
}

async function draw(name, part, now, anew) {
  const key = JSON.stringify(part.KEYS.map((key) => now[key]));
  if (!anew && drawn[name]?.key === key) return;
  drawn[name]?.work.abort();
  const { work } = (drawn[name] = { key, work: new AbortController() });
  const element = $(`#${name}`);
  element.ariaBusy = true;
  fill($("#trouble"));
  try {
    await part.draw(now, work.signal);
  } catch (error) {
    if (!work.signal.aborted) fill($("#trouble"), message("That did not work", error.message));
  }
  if (!work.signal.aborted) element.ariaBusy = false;
}

function showHeader(view, chosen) {
  for (const tab of $("#views").children) tab.ariaCurrent = tab.text.toLowerCase() === view ? "page" : null;
  for (const box of document.querySelectorAll("#collections input")) box.checked = chosen.includes(box.value);
  $("#collections summary").textContent = chosen.join(", ");
}

function choose(name) {
  const boxes = [...document.querySelectorAll("#collections input")];
  const c = boxes.filter((box) => box.checked).map((box) => box.value);
  go({ c: c.length ? c : [name], f: [], page: null, like: null, of: null, hold: null, session: null });
}

addEventListener("keydown", (event) => {
  if (event.key === "Escape" && $("#collections").open) $("#collections").open = false;
  else if (event.key === "Escape" && state().doc) event.preventDefault(), reader.close();
  if (event.key === "/" && !event.target.matches("input")) {
    event.preventDefault();
    $("section:not([hidden]) input")?.focus();
  }
});
addEventListener("click", (event) => event.target.closest("#collections") || ($("#collections").open = false));

try {
  names = (await get("collections")).map((row) => row.collection);
  if (names.length) {
    fill($("#views"), ["Search", "Chat", "Status"].map((name) =>
      link("a", { view: name === "Search" ? null : name.toLowerCase(), doc: null, in: null, at: null }, name)));
    fill($("#collections div"), names.map((value) =>
      h("label", h("input", { type: "checkbox", value, onchange: () => choose(value) }), value)));
    addEventListener("popstate", show);
    show();
  } else {
    fill($("#trouble"), message("There are no documents yet", "Run ", h("code", "ragsql ingest FOLDER"), ", and reload this page."));
  }
} catch (error) {
  fill($("#trouble"), message("That did not work", error.message));
}
$("#collections").hidden = !names.length;
