// A menu for each key that the documents have: of its values, or of a range.

import { find, get } from "./api.js";
import { filter, inWords, parts, where } from "./conditions.js";
import { $, button, fill, h } from "./dom.js";
import { go, link, state } from "./state.js";

const SHOWN = 4; // Keys, until the user asks for more.
const LISTED = 100; // Values, until the user types a part of one.
const COUNTED = 1000; // Values. The server gives only the commonest.
const LAST = ["title", "subject", "description", "date", "modified", "attachments", "ocr_pages"];
const bar = $("#filters");
let known = {}; // The type and range of each key, in the order of the menus.
let knownFor, showsAll, search;

addEventListener("refresh", () => (knownFor = null));

/** The counts are of the documents that `request` lists. */
export async function draw(request) {
  search = request;
  show();
  const wanted = `${request.collection}`;
  if (knownFor === wanted) return;
  knownFor = wanted;
  const all = await Promise.all(request.collection.map((collection) => get("describe", { collection }).catch(() => (knownFor = null))));
  if (knownFor === wanted) (known = keys(all)), show();
}

function keys(all) {
  const isMixed = (kind) => new Set(all.flatMap((one) => Object.keys(one[kind]))).size > 1;
  const own = all.flatMap((one) => Object.entries(one.keys))
    .sort(([a], [b]) => LAST.includes(a) - LAST.includes(b) || a.localeCompare(b));
  return Object.fromEntries([["format", {}], ["dated", { type: "date" }], ...(isMixed("languages") ? [["language", {}]] : []), ...own]);
}

const chosen = (key) => state().f.filter((text) => parts(text).key === key);

const others = (key) => state().f.filter((text) => parts(text).key !== key);

const choose = (f) => go({ f, page: null });

function show() {
  const names = Object.keys(known);
  const shown = new Set([...names.slice(0, showsAll ? undefined : SHOWN), ...state().f.map((text) => parts(text).key)]);
  const open = bar.querySelector("details[open]");
  const menus = [...shown].map((key) => labelled(open?.key === key ? open : menu(key), key));
  const rest = [
    names.some((key) => !shown.has(key)) && button("More filters", () => ((showsAll = true), show())),
    state().f.length > 0 && link("a", { f: [], page: null }, "Clear"),
  ].filter(Boolean);
  const at = menus.indexOf(open);
  if (at < 0) return fill(bar, menus, rest);
  // The open one must not move, or a date that is being typed in it would start over.
  for (const other of [...bar.children].filter((child) => child !== open)) other.remove();
  open.before(...menus.slice(0, at));
  open.after(...menus.slice(at + 1), ...rest);
}

function labelled(element, key) {
  const words = inWords({ where: where(chosen(key)) }).join(", ").replace(`, ${key} up to`, " to");
  Object.assign(element.firstChild, { textContent: words || key, ariaCurrent: Boolean(words) });
  return element;
}

function menu(key) {
  const body = h("div", { role: "group", ariaLabel: key });
  const { type } = known[key] ?? {};
  const ontoggle = ({ target }) => target.open && fill(body,
    type === "date" || type === "number" ? range(key, type) : values(key),
    button("Clear", () => ((target.open = false), choose(others(key)))));
  return h("details.menu", { key, ontoggle }, h("summary"), body);
}

function range(key, type) {
  return Object.entries({ ">=": "From", "<=": "To" }).map(([op, name]) => {
    const isOwn = (text) => parts(text).key === key && parts(text).op === op;
    const onchange = ({ target: { value, validity } }) => validity.valid && choose([...state().f.filter((text) => !isOwn(text)), value && filter(key, op, value)]);
    const { value = "" } = state().f.filter(isOwn).map(parts)[0] ?? {};
    const placeholder = known[key][op === ">=" ? "min" : "max"] ?? "";
    return h("label", h("span", name), h("input", { type, min: type === "date" ? "1000-01-01" : "", step: "any", value, placeholder, onchange }));
  });
}

/** They are counted without this key's own filter, so that choosing one hides no other. */
function values(key) {
  const list = h("div.values", h("p.note", "Loading…"));
  const box = h("input", { type: "text", placeholder: "Find a value", ariaLabel: `Find a value of ${key}`, hidden: true, oninput: load });
  let work;

  async function load() {
    work?.abort();
    const { signal } = (work = new AbortController());
    const isCounted = Boolean(search.sort); // Any other list goes on beyond the documents that match.
    const request = { ...(isCounted ? search : { collection: search.collection }), facets: [key], k: 0, offset: 0 };
    const tests = where(others(key))?.and ?? [];
    const count = (and) => find({ ...request, where: and.length ? { and } : null }, signal);
    try {
      let found = await count(tests);
      const part = { key: key.split("."), op: "ilike", values: [`%${box.value.replace(/[\\%_]/g, "\\$&")}%`] };
      const isCut = () => box.value && Object.keys(found.facets[key]).length >= COUNTED;
      if (isCut()) found = await count([...tests, part]);
      const counts = new Map([...chosen(key).map((text) => [parts(text).value, 0]), ...Object.entries(found.facets[key])]);
      const fitting = [...counts].filter(([value]) => value.toLowerCase().includes(box.value.toLowerCase()))
        .sort(([a, m], [b, n]) => n - m || a.localeCompare(b, undefined, { numeric: true }));
      box.hidden = !box.value && counts.size < 10;
      fill(list,
        fitting.slice(0, LISTED).map(([value, n]) => option(key, value, isCounted && n.toLocaleString() + (found.counts_exact ? "" : "+"))),
        fitting.length > LISTED && h("p.note", "There are more. Type a part of one."),
        isCut() && !counts.has(box.value) ? option(key, box.value) : !fitting.length && h("p.note", "None among these documents."));
    } catch (error) {
      if (!signal.aborted) fill(list, h("p.note", error.message));
    }
  }

  load();
  return [box, list];
}

function option(key, value, figure) {
  const text = filter(key, "=", value);
  const onchange = ({ target }) => choose([...state().f.filter((other) => other !== text), target.checked && text]);
  return h("label", h("input", { type: "checkbox", checked: state().f.includes(text), onchange }), h("span", value), h("small", figure));
}
