// One hit of a search.

import { filter } from "./conditions.js";
import { h, place, rendered } from "./dom.js";
import { link, opening } from "./state.js";

const REASONS = {
  child: "A part of it fits your search",
  parent: "The passage as a whole fits",
  coverage: "It has your words",
  feedback: "It is like the other good hits",
  neighbours: "The text around it fits too",
  title: "The title has your words",
  whole: "It has your search exactly",
  heading: "Its heading is what you searched for",
  phrases: "It has your quoted phrase",
};

export const isGood = (hit) => hit.confidence >= 0.5;

/** A hit `isJudged` if it is the answer to a whole query. */
export function shown(hit, now, isJudged) {
  const title = rendered(hit.marked_title, "span");
  const headings = (hit.heading?.split(" > ") ?? []).filter((heading) => heading !== title.textContent);
  const within = { all: 1, f: [filter("uri", "=", hit.uri)], page: null };
  const name = JSON.stringify([hit.collection, hit.uri, now.all && hit.parent_id]);
  return h("li",
    Object.assign(link("a.title", opening(hit), title, headings.map((heading) => h("span.heading", ` › ${heading}`))), { name }),
    h("div.place", { title: hit.uri }, now.c.length > 1 && h("span.tag", hit.collection), place(hit), hit.dated && [" · ", h("time", hit.dated)],
      hit.metadata.ocr_pages?.includes?.(hit.page ?? 1) && h("span.tag", "read from a scan"),
      hit.stale && h("span.tag", { title: hit.stale }, "may be out of date"),
      isJudged && !isGood(hit) && h("span.tag", "doubtful")),
    rendered(hit.excerpt, "p.excerpt"),
    h("div.actions",
      isJudged && !now.all && link("a", within, "More in this document"),
      link("a", { like: hit.uri, of: hit.collection, q: null, all: null, page: null }, "More like this"),
      isJudged && why(hit)));
}

function why(hit) {
  const parts = Object.entries(hit.signals).filter(([name, value]) => REASONS[name] && value >= 0.005).sort((a, b) => b[1] - a[1]);
  const total = parts.reduce((sum, [, value]) => sum + value, 0);
  return h("details.why", h("summary", "Why this hit"),
    h("p", hit.words.length ? `It has the words: ${hit.words.join(", ")}.` : "It has none of your words, and was found by its meaning.",
      !isGood(hit) && " It may not be about what you searched for.",
      hit.signals.moved && " It stands lower because it repeats an earlier hit, or follows one that does."),
    h("ul", parts.map(([name, value]) => h("li", h("meter", { value: value / total }), REASONS[name]))));
}
