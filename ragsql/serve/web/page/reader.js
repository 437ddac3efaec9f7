// A document, beside the list, at its marked words.

import { get } from "./api.js";
import { filter } from "./conditions.js";
import { $, fileName, fill, h, message, rendered, sentence, shortPath } from "./dom.js";
import { CLOSED, go, link, opening } from "./state.js";

export const KEYS = Object.keys(CLOSED);

const reader = $("#reader");
let opener;

addEventListener("focusin", (event) => event.target.closest?.("#reader") || (opener = event.target));

export function close() {
  go(CLOSED);
  opener?.focus?.();
}

export async function draw(now, signal) {
  const collection = now.in ?? now.c[0];
  const top = (title, ...actions) => h("div.top",
    h("div", h("h2", { title }, title), h("div.place", { title: now.doc }, shortPath(now.doc)), h("div.actions", actions)),
    h("button", { onclick: close, ariaLabel: "Close the document" }, "✕"));
  fill(reader, top(fileName(now.doc)));
  try {
    const cited = now.source && { session: now.session, source: now.source };
    const found = await get("document", { collection, uri: now.doc, parent_id: now.at, mark: now.mark, ...cited }, signal);
    const here = { ...CLOSED, c: [collection], page: null };
    const outside = (href, text) => h("a", { href, target: "_blank", rel: "noreferrer" }, text);
    const text = rendered(found.html, "div.prose.text");
    text.classList.toggle("whole", found.is_one_passage);
    const body = h("div.body", { tabIndex: -1 }, details(found.metadata), text);
    fill(reader,
      top(found.title ?? fileName(found.uri),
        found.original && outside(`.${found.original}`, "Open the PDF"),
        /^https?:\/\//.test(found.uri) && outside(found.uri, "Open the page"),
        link("a", { ...here, view: null, like: found.uri, of: null, q: null, all: null, f: [] }, "More like this"),
        link("a", { ...here, view: "chat", session: null, f: [filter("uri", "=", found.uri)] }, "Chat about this")),
      doubts(found, cited),
      body);
    connect(text, collection, found.uri);
    if (document.activeElement !== $("#search form input")) body.focus();
    reveal(body);
  } catch (error) {
    if (!signal.aborted) reader.append(message("It can't be opened", sentence(error.message)));
  }
}

function details(metadata) {
  const pairs = Object.entries(metadata).map(([key, value]) =>
    [h("dt", key), h("dd", [value].flat().map((item) => (typeof item === "object" ? JSON.stringify(item) : item)).join(", "))]);
  return pairs.length > 0 && h("details.about", h("summary", "Details"), h("dl", pairs));
}

function doubts({ error, has_changed, quoted }, cited) {
  return (error || has_changed) && h("div.warning",
    error && h("p", `This text may be unfinished or out of date: ${error}`),
    has_changed && h("p", `This document has changed since ${cited ? "the answer was given" : "that search"}.`, quoted && " The passage read:"),
    quoted && rendered(quoted, "blockquote.prose"));
}

function connect(text, collection, uri) {
  for (const way of text.querySelectorAll("a[data-parent]")) {
    way.replaceWith(link("a", opening({ collection, uri, parent_id: way.dataset.parent }), way.textContent));
  }
  for (const inner of text.querySelectorAll("a[data-link]")) {
    inner.href = "#";
    inner.onclick = async (event) => {
      event.preventDefault();
      try {
        go(opening({ collection, ...(await get("link", { collection, uri, to: inner.dataset.link })) }));
      } catch (error) {
        if (inner.nextElementSibling?.role !== "alert") inner.after(h("span.tag", { role: "alert" }, sentence(error.message)));
      }
    };
  }
}

/** Scrolls to where the passage has most of the marked words in sight, or else to its start. */
function reveal(body) {
  const top = (element) => element.getClientRects()[0].top - body.getBoundingClientRect().top;
  const passage = body.querySelector(".passage");
  const marks = [...body.querySelectorAll(".passage mark")].slice(0, 200).map((element) => ({ element, at: top(element) }));
  const variety = ({ at }) => new Set(marks.filter((other) => other.at >= at && other.at < at + body.clientHeight / 2)
    .map(({ element }) => element.textContent.toLowerCase())).size;
  const [best] = marks.toSorted((a, b) => variety(b) - variety(a));
  if (passage) body.scrollTop += Math.max(top(passage) - body.clientHeight / 5, (best?.at ?? -Infinity) - body.clientHeight / 2);
  best?.element.scrollIntoView({ block: "nearest", inline: "center" });
}
