// The search box, its facets and its hits.

import { find, log } from "./api.js";
import { $, count, fileName, fill, h, message, place } from "./dom.js";
import { filter, go, link, opening, pair, state, toggled } from "./state.js";

export const KEYS = ["q", "c", "f", "page", "literal", "like", "of"];

const PAGE = 10;
const PAUSE = 400; // Milliseconds.
const SETTLED = 3000; // A query that is left alone for so long is whole.
const EXCERPT = 280; // Characters.
const MARK = "\0"; // Stands on each side of a highlight while an excerpt is cut.
const CODE = /\.(?!md$|markdown$|html?$|pdf$|docx?$|pptx?$|odt$|epub$|eml$)[a-z]+$/i;
const UNCOUNTED = ["title", "subject", "description", "date", "modified", "ocr_pages"];
const input = $("#search input");
const facetKeys = new Map();
let isTyping = false;
let hurry = () => {};
let isSettled = true; // The user has finished the query.
let settling, logged, unlogged;

/** Logs the search on show, once, whatever pages and facets are then chosen. */
function settle() {
  isSettled = true;
  if (unlogged && unlogged.key !== logged) log(unlogged.request, unlogged.found, unlogged.milliseconds);
  [logged, unlogged] = [unlogged?.key ?? logged, null];
}

input.onblur = settle;
addEventListener("pagehide", settle);

input.oninput = () => {
  const replace = isTyping; // Back undoes a whole query, not a letter.
  [isTyping, isSettled, unlogged] = [true, false, null];
  if (!input.value.trim()) logged = null;
  clearTimeout(settling);
  settling = setTimeout(settle, SETTLED);
  go({ q: input.value, page: null, literal: null, like: null, of: null }, { replace });
};
$("#search form").onsubmit = (event) => {
  event.preventDefault();
  isTyping = false;
  hurry();
  settle();
};
$("#search").onkeydown = (event) => {
  const stops = [input, ...document.querySelectorAll("#hits .title")];
  const next = stops[stops.indexOf(event.target) + { ArrowDown: 1, ArrowUp: -1 }[event.key]];
  if (next) event.preventDefault(), next.focus();
};

export async function draw(now, signal) {
  if (input.value !== (now.q ?? "")) [input.value, isTyping] = [now.q ?? "", false];
  const page = Math.max(parseInt(now.page) || 1, 1);
  const request = {
    ...(now.like ? { like: now.of ? { collection: now.of, uri: now.like } : now.like } : { query: now.q?.trim() ? now.q : null }),
    collection: now.c, filter: filter(now.f), k: PAGE, offset: (page - 1) * PAGE, typos: now.literal ? false : null,
  };
  if (isTyping && request.query) {
    const pause = new Promise((resolve) => setTimeout((hurry = resolve), PAUSE));
    const unfinished = (await find({ ...request, prefix: true, quick: true }, signal)).hits;
    if (unfinished.length) fill($("#hits"), unfinished.map((hit) => shown(hit, now, false)));
    await pause;
    signal.throwIfAborted();
    isTyping = false;
  }
  request.facets = await keys(now.c, signal);
  const started = performance.now();
  let found = await find(request, signal);
  if (request.query && !found.hits.some(isGood)) { // The pause may have come within a word.
    const completed = await find({ ...request, prefix: true }, signal);
    if (completed.hits.some(isGood)) found = completed;
  }
  const isJudged = Boolean(request.query);
  if (isJudged && page === 1) {
    unlogged = { key: JSON.stringify([now.q.trim(), now.c]), request, found, milliseconds: performance.now() - started };
    if (isSettled) settle();
  }
  fill($("#summary"), summary(found, now, isJudged && page === 1 && !found.hits.some(isGood)),
    found.warnings.map((warning) => h("p.warning", warning)));
  fill($("#hits"), found.hits.map((hit) => shown(hit, now, isJudged)));
  keepingFocus($("#facets"), facets(found.facets, now.f));
  const hadFocus = $("#pages").contains(document.activeElement);
  fill($("#pages"),
    page > 1 && link("a.button", { page: page > 2 && page - 1 }, "Previous"),
    (page > 1 || found.has_more) && h("span", `Page ${page}`),
    found.has_more && link("a.button", { page: page + 1 }, "Next"));
  if (hadFocus) $("#hits .title")?.focus();
  $("#left").scrollTop = 0;
}

const shellWord = (word) => (/[^\w@%+=:,./-]/.test(word) ? `'${word.replaceAll("'", "'\\''")}'` : word);

const isGood = (hit) => hit.confidence >= 0.5;

function keepingFocus(element, children) {
  const focused = element.contains(document.activeElement) && document.activeElement.title;
  fill(element, children);
  [...element.querySelectorAll("a")].find((a) => a.title === focused)?.focus();
}

/** The keys worth counting: those whose values are few, or repeat, among the newest documents. */
async function keys(collection, signal) {
  if (!facetKeys.has(`${collection}`)) {
    const { hits } = await find({ collection, k: 50 }, signal);
    const entries = hits.flatMap((hit) => Object.entries(hit.metadata).flatMap(([key, values]) =>
      [values].flat().filter((v) => typeof v !== "object" && `${v}`.length < 40).map((v) => [key, v])));
    const repeating = [...Map.groupBy(entries, ([key]) => key)]
      .filter(([key, all]) => !UNCOUNTED.includes(key) && new Set(all.map(([, v]) => v)).size < Math.max(all.length, 6));
    facetKeys.set(`${collection}`, [...new Set(["format", ...repeating.map(([key]) => key)])].slice(0, 5));
  }
  return facetKeys.get(`${collection}`);
}

function facets(counted, chosen) {
  for (const [key, value] of chosen.map(pair)) (counted[key] ??= {})[value] ??= 0;
  return Object.entries(counted).map(([key, values]) => {
    const chips = Object.entries(values).sort((a, b) => b[1] - a[1]).map(([value, n], i) => {
      const facet = `${key}=${value}`;
      const isOn = chosen.includes(facet);
      const chip = link("a.chip", { f: toggled(chosen, facet), page: null }, value, h("small", n));
      return (i < 6 || isOn) && Object.assign(chip, { title: facet, ariaCurrent: isOn });
    });
    return chips.length > 0 && h("div", h("span.label", key), chips);
  });
}

function summary(found, now, nothingFits) {
  const advice = now.f.length ? link("a", { f: [], page: null }, "Clear the filters") : "Try other words, or another collection";
  if (nothingFits) return message("Nothing fits", advice, found.hits.length ? ". These are the nearest passages." : ".");
  if (!found.hits.length) {
    return message("No documents", now.f.length ? advice : ["Add some with ", h("code", `ragsql ingest FOLDER -c ${shellWord(now.c[0])}`)], ".");
  }
  return h("p",
    now.like ? ["Documents like ", h("b", fileName(now.like)), ". ", link("a", { like: null, of: null, page: null }, "Clear")]
      : count(found.matches, "document") + (found.counts_exact ? "" : " or more"),
    found.corrected && [". Showing results for ", h("b", found.corrected), ". ",
      link("a", { literal: 1 }, `Search instead for ${now.q}`)],
    Object.values(found.ingesting ?? {}).map(({ done, files }) => `. Only ${done} of ${count(files, "file")} are in so far`));
}

function shown(hit, now, isJudged) {
  const [title, ...headings] = new Set([hit.title ?? fileName(hit.uri), ...(hit.heading?.split(" > ") ?? [])]);
  return h("li",
    link("a.title", opening(hit), marks(marked(title, hit.title_highlights)), headings.map((heading) => ` › ${heading}`)),
    h("div.place", { title: hit.uri }, now.c.length > 1 && h("span.tag", hit.collection), place(hit),
      hit.metadata.ocr_pages?.includes?.(hit.page ?? 1) && h("span.tag", "recognised by OCR"),
      hit.stale && h("span.tag", { title: hit.stale }, "stale"),
      isJudged && !isGood(hit) && h("span.tag", "doubtful")),
    h("p", excerpt(hit)),
    h("div.actions", link("a", { like: hit.uri, of: hit.collection, q: null, page: null }, "More like this"), isJudged && why(hit)));
}

/** A text from `start` on, with MARK around each highlight. Offsets count code points. */
function marked(text, highlights, start = 0) {
  const letters = [...text];
  for (const [from, to] of highlights.filter(([from]) => from >= start)) {
    letters[from] = MARK + letters[from];
    letters[to - 1] += MARK;
  }
  return letters.slice(start).join("");
}

const marks = (text) => text.split(MARK).map((words, i) => (i % 2 ? h("mark", words) : words));

/** The text around the first highlight in the best chunk. */
function excerpt({ uri, content, snippet, highlights }) {
  const body = Math.max(content.indexOf(snippet), content.match(/^(#+ .*\n\s*(?=\S))*/)[0].length);
  const whole = marked(content, highlights, [...content.slice(0, body)].length);
  const text = (CODE.test(uri) ? whole : withoutMarkdown(whole)).replace(/\s+/g, " ").trim();
  const first = text.indexOf(MARK);
  const from = first > EXCERPT / 2 ? Math.min(text.indexOf(" ", first - EXCERPT / 3) + 1 || first, first) : 0;
  let part = text.slice(from, from + EXCERPT);
  if (from + EXCERPT < text.length) part = `${part.replace(/ \S{0,20}$/, "")} …`;
  return [from > 0 && "… ", marks(part)];
}

const withoutMarkdown = (text) => text
  .replace(/^(```.*|#+ |[-|: ]{3,}$)|`|\*\*/gm, "")
  .replace(/!?\[([^\][]*)\]\([^)\s[]*\)/g, "$1")
  .replace(/^\|/gm, "")
  .replace(/( \|)+(?=\s|$)/g, " ·");

function why({ signals, score, confidence }) {
  const parts = Object.entries(signals).filter(([, value]) => Math.abs(value) >= 0.005).sort((a, b) => b[1] - a[1]);
  const bar = parts.map(([, value]) => {
    const part = h("i");
    part.style.flexGrow = Math.max(value, 0) / score;
    return part;
  });
  return h("details.why", h("summary", "Why this hit"), h("div.bar", bar),
    h("ul", parts.map(([name, value]) => h("li", `${name} ${value.toFixed(2)}`))),
    h("p", `Score ${score.toFixed(2)}, confidence ${confidence.toFixed(2)}`));
}
