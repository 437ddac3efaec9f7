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

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

/** Only for HTML that the server has rendered, which holds no markup of the text's own. */
export const rendered = (html) => h("div.prose", { innerHTML: html });

export const message = (title, ...advice) => h("div.message", h("h2", title), h("p", advice));

export const count = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;

export const fileName = (uri) => uri.split("/").pop() || uri;

export function place({ uri, page, start_line: line }) {
  const short = uri.replace(/^\/.*\/(?=[^/]+\/[^/]+$)/, "…/");
  return short + (page ? ` · page ${page}` : line ? ` · line ${line}` : "");
}
