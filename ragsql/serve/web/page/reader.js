// A document, beside the list, at its marked passage.

import { get } from "./api.js";
import { $, fileName, fill, h, message, rendered } from "./dom.js";
import { go, link } from "./state.js";

export const KEYS = ["doc", "in", "at"];

const CLOSED = { doc: null, in: null, at: null };
let opener;

addEventListener("focusin", (event) => event.target.closest("#reader") || (opener = event.target));

export function close() {
  go(CLOSED);
  opener?.focus();
}

export async function draw(now, signal) {
  const collection = now.in ?? now.c[0];
  const top = (title, ...actions) => h("div.top",
    h("div", h("h2", title), h("div.place", now.doc), h("div.actions", actions)),
    h("button", { onclick: close, ariaLabel: "Close the document" }, "✕"));
  fill($("#reader"), top(fileName(now.doc)));
  try {
    const found = await get("document", { collection, uri: now.doc, parent_id: now.at }, signal);
    const here = { ...CLOSED, c: [collection], page: null };
    const outside = (href, text) => h("a", { href, target: "_blank", rel: "noreferrer" }, text);
    fill($("#reader"),
      top(found.title ?? fileName(found.uri),
        found.original && outside(found.original, "Open the PDF"),
        /^https?:\/\//.test(found.uri) && outside(found.uri, "Open the page"),
        link("a", { ...here, view: null, like: found.uri, of: null, q: null }, "More like this"),
        link("a", { ...here, view: "chat", hold: found.uri, session: null, f: [] }, "Chat about this")),
      rendered(found.html));
    $("#reader").scrollTop = 0;
    $("#reader .passage")?.scrollIntoView();
    $("#reader").focus();
  } catch (error) {
    if (!signal.aborted) $("#reader").append(message("It can't be opened", error.message));
  }
}
