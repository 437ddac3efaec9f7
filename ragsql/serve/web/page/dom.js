// Making elements. Every string becomes text.

export const $ = (selector) => document.querySelector(selector);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `h("p.note", {title: "…"}, "text")`. Children that are null, false or "" are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.append(...present(children));
  return element;
}

/** If the focus was inside, it goes to the element that has the same `name`. */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement;
  element.replaceChildren(...present(children));
  const heir = focused && (focused.isConnected ? focused : focused.name && element.querySelector(`[name="${CSS.escape(focused.name)}"]`));
  if (heir) heir.focus({ preventScroll: true });
  return element;
}

/** Only for HTML that the server has rendered, which holds no markup of the text's own. */
export function rendered(html, selector = "div.prose") {
  const element = h(selector, { innerHTML: html });
  for (const block of element.querySelectorAll("ul, ol, blockquote")) block.dir = "auto";
  return element;
}

export const message = (title, ...advice) => h("div.message", h("h2", title), h("p", advice));

/** An error's message, with its commands as code. */
export const sentence = (text) => text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1))
  .split(/`([^`]+)`/).map((part, i) => (i % 2 ? h("code", part) : part));

export const table = (head, rows) => h("div.wide", h("table",
  h("thead", h("tr", head.map((name) => h("th", name)))),
  h("tbody", rows.map((row) => h("tr", row.map((cell) => h("td", cell)))))));

export const button = (text, onclick, selector = "button.quiet") => h(selector, { type: "button", onclick }, text);

export const count = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;

export const when = (time) => (time ? new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : "never");

export const fileName = (uri) => uri.split("/").pop() || uri;

export const shortPath = (uri) => uri.replace(/^\/.*\/(?=[^/]+\/[^/]+$)/, "…/");

export function place({ uri, page, start_line: line }) {
  const leaf = /\.(pp[st][xm]?|odp)$/i.test(uri) ? "slide" : "page";
  return shortPath(uri) + (page ? ` · ${leaf} ${page}` : line ? ` · line ${line}` : "");
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
