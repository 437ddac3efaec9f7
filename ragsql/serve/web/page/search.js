// The search box, and its list of hits.

import { find, log } from "./api.js";
import { where } from "./conditions.js";
import { $, count, fileName, fill, h, message } from "./dom.js";
import * as filters from "./filters.js";
import { shown } from "./hits.js";
import { go, link, refresh } from "./state.js";

export const KEYS = ["q", "c", "f", "page", "sort", "all", "literal", "like", "of"];

const PAGE = 10;
const LAST_PAGE = 100; // The server's list ends there.
const PAUSE = 400; // Milliseconds.
const SETTLED = 3000; // A query that is left alone for so long is whole.
const SORTS = { newest: { key: "dated", descending: true }, oldest: { key: "dated" }, title: { key: "title" } };
const input = $("#search form input");
let isTyping = false;
let isSettled = true; // The user has finished the query.
let isOwn = false; // The user has entered it. A reload or a link is no new search.
let settling, logged, unlogged;

/** Logs the search on show, once, whatever pages and filters are then chosen. */
function settle() {
  isSettled = true;
  if (unlogged && unlogged.key !== logged) log(unlogged.request, unlogged.found, unlogged.milliseconds);
  [logged, unlogged] = [unlogged?.key ?? logged, null];
}

input.onblur = settle;
addEventListener("pagehide", settle);

input.oninput = () => {
  const replace = isTyping; // Back undoes a whole query, not a letter.
  [isTyping, isSettled, isOwn, unlogged] = [true, false, true, null];
  if (!input.value.trim()) logged = null;
  clearTimeout(settling);
  settling = setTimeout(settle, SETTLED);
  go({ q: input.value, page: null, literal: null, like: null, of: null }, { replace });
};
$("#search form").onsubmit = (event) => {
  event.preventDefault();
  [isTyping, isOwn] = [false, true];
  settle();
  refresh();
};
$("#search").onkeydown = (event) => {
  const stops = [input, ...document.querySelectorAll("#hits .title")];
  const next = stops.includes(event.target) && stops[stops.indexOf(event.target) + { ArrowDown: 1, ArrowUp: -1 }[event.key]];
  if (next) event.preventDefault(), next.focus();
};

export async function draw(now, signal) {
  if (input.value !== (now.q ?? "")) [input.value, isTyping] = [now.q ?? "", false];
  const page = Math.min(Math.max(parseInt(now.page) || 1, 1), LAST_PAGE);
  const query = (!now.like && now.q?.trim() && now.q) || null;
  const request = {
    ...(now.like ? { like: now.of ? { collection: now.of, uri: now.like } : now.like } : { query }),
    collection: now.c, where: where(now.f), k: PAGE, offset: (page - 1) * PAGE, typos: now.literal ? false : null,
    sort: now.like || (query && now.all) ? null : SORTS[now.sort] ?? "relevance", // A sort lists just what is counted.
  };
  filters.draw(request);
  try {
    if (isTyping && query) await preview(request, now, signal);
    const started = performance.now();
    const found = await searched(request, signal);
    if (page > 1 && !found.hits.length) return go({ page: request.sort && Math.min(Math.ceil(found.matches / PAGE), page - 1) }, { replace: true });
    if (query && page === 1 && isOwn) {
      unlogged = { key: JSON.stringify([query.trim(), now.c]), request, found, milliseconds: performance.now() - started };
      if (isSettled) settle();
    }
    fill($("#summary"), summary(found, request, now), found.warnings.map((warning) => h("p.warning", warning)));
    list(found.hits.map((hit) => shown(hit, now, Boolean(query))));
    pages(found, request, page);
  } catch (error) {
    if (!signal.aborted) for (const part of ["#summary", "#hits", "#pages"]) fill($(part));
    throw error;
  }
}

const loosely = (request) => ({ ...request, sort: null, distinct: request.sort && "document" });

/** Shows what the unfinished words find, and waits for more typing. */
async function preview(request, now, signal) {
  const pause = new Promise((resolve) => setTimeout(resolve, PAUSE));
  const { hits } = await find({ ...loosely(request), prefix: true, quick: true, counts: false }, signal);
  fill($("#summary"), h("p.count", "Searching…"));
  fill($("#pages"));
  if (hits.length) list(hits.map((hit) => shown(hit, now, false)));
  await pause;
  signal.throwIfAborted();
  isTyping = false;
}

/** If nothing matches, `request` becomes one for the last word's completions, or else for the nearest documents. */
async function searched(request, signal) {
  const found = await find(request, signal);
  if (found.matches || !request.query) return found;
  const completed = await find({ ...request, prefix: true }, signal);
  if (completed.matches) return (request.prefix = true), completed;
  return find(Object.assign(request, loosely(request)), signal);
}

function list(hits) {
  const hadFocus = [$("#hits"), $("#pages")].some((part) => part.contains(document.activeElement));
  fill($("#hits"), hits);
  if (hadFocus && !$("#hits").contains(document.activeElement)) ($("#hits .title") ?? input).focus();
  $("#left").scrollTop = 0;
}

function pages(found, request, page) {
  const total = request.sort && found.counts_exact ? ` of ${Math.ceil(found.matches / PAGE)}` : "";
  const isEnd = page === LAST_PAGE;
  fill($("#pages"),
    page > 1 && link("a.button", { page: page > 2 && page - 1 }, "Previous"),
    (page > 1 || found.has_more) && h("span", `Page ${page}${total}`, found.has_more && isEnd && ". Narrow the search to see the rest."),
    found.has_more && !isEnd && link("a.button", { page: page + 1 }, "Next"));
}

const shellWord = (word) => (/[^\w@%+=:,./-]/.test(word) ? `'${word.replaceAll("'", "'\\''")}'` : word);

function summary(found, request, now) {
  const unfinished = [
    found.waiting > 0 && h("p.note", `${count(found.waiting, "document")} can be found only by keywords until a worker has run.`),
    Object.values(found.ingesting ?? {}).map(({ done, files }) => h("p.note", `Only ${done} of ${count(files, "file")} are in so far.`)),
  ];
  const advice = now.f.length ? link("a", { f: [], page: null }, "Clear the filters")
    : request.query || now.like ? "Try other words, or another collection"
      : ["Add some with ", h("code", `ragsql ingest FOLDER -c ${shellWord(now.c[0])}`)];
  if (request.query && !found.matches) {
    return [message("Nothing fits", advice, found.hits.length ? ". These are the nearest passages." : "."), unfinished];
  }
  if (!found.hits.length) return [message("No documents", advice, "."), unfinished];
  const matches = count(found.matches, "document") + (found.counts_exact ? "" : " or more");
  return [
    h("div.count", now.like ? h("p", "Documents like ", h("b", fileName(now.like)), ". ", link("a", { like: null, of: null, page: null }, "Clear"))
      : request.sort ? [h("p", matches, request.query && [" · ", link("a", { all: 1, page: null }, "Show all passages")]), sorting(now, request)]
        : h("p", "All passages, from the best down to loose matches · ", link("a", { all: null, page: null }, `Show only the ${matches} that fit`))),
    found.corrected && h("p.note", "Showing results for ", h("b", found.corrected), ". ", link("a", { literal: 1 }, `Search instead for ${now.q}`)),
    unfinished,
  ];
}

function sorting(now, request) {
  const names = { "": request.query ? "Best match" : "Last changed", newest: "Newest", oldest: "Oldest", title: "By title" };
  return h("select", { name: "sort", ariaLabel: "Order", onchange: ({ target }) => go({ sort: target.value, page: null }) },
    Object.entries(names).map(([value, name]) => h("option", { value, selected: value === now.sort }, name)));
}
