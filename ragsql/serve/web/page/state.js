// The address holds all that the page shows, so that links, Back and reload work.

import { parameters } from "./api.js";
import { h } from "./dom.js";

const LISTS = ["c", "f", "mark"]; // The chosen collections and filters, and the words to mark in a document.

export const CLOSED = { doc: null, in: null, at: null, mark: [], source: null };

export function state() {
  const query = new URLSearchParams(location.search);
  return { ...Object.fromEntries(query), ...Object.fromEntries(LISTS.map((k) => [k, query.getAll(k)])) };
}

const address = (changes) => `${location.pathname}?${parameters({ ...state(), ...changes })}`.replace(/\?$/, "");

export function go(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", address(changes));
  dispatchEvent(new Event("popstate"));
}

/** Asks the server again for all that is on show. */
export const refresh = () => dispatchEvent(new Event("refresh"));

/** A real link, so that it can also be copied, or opened in a new tab. */
export function link(selector, changes, ...children) {
  const renew = (event) => (event.currentTarget.href = address(changes));
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  };
  return h(selector, { href: address(changes), onclick, onfocus: renew, onpointerenter: renew }, children);
}

export const opening = ({ collection, uri, parent_id, words }) => ({ ...CLOSED, doc: uri, in: collection, at: parent_id, mark: words });
