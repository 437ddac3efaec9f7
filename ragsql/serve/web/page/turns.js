// One question and its answer. A finished turn is drawn from what is stored, so a reload changes nothing.

import { button, fileName, h, place, rendered, sentence } from "./dom.js";
import { link, opening } from "./state.js";

const ENDINGS = {
  withheld: "This answer is withheld: it may repeat text that is deleted, or that you can no longer see.",
  interrupted: "Stopped.",
  running: "This is still being answered elsewhere, or its server ended in the middle.",
};

export function step({ name, arguments: given }) {
  const { query, document, expression, words } = given ?? {};
  return {
    search: `Searched for “${query}”`,
    read: document ? `Read ${fileName(`${document}`)}` : "Read around a passage",
    list_documents: words ? `Listed the documents with “${words}”` : "Listed documents",
    sql: "Ran a query",
    calculate: `Calculated ${expression}`,
  }[name] ?? `Used the tool ${name}`;
}

export function turn({ question, html, sources, results, warnings, status, error, messages = [], markdown, collection }) {
  const to = (source) => link("a.citation",
    { ...opening({ ...source, collection: source.collection ?? collection }), source: source.number }, `[${source.number}]`);
  const cite = (source) => (source.parent_id ? to(source) : `[${source.number}]`);
  const text = rendered(html);
  for (const number of text.querySelectorAll("cite")) number.replaceWith(cite(sources.find((one) => one.number === +number.textContent)));
  const steps = messages.flatMap(({ calls = [] }) => calls.map(step));
  return h("article",
    h("h2", question),
    text,
    ENDINGS[status] && h("p.note", ENDINGS[status]),
    status === "failed" && h("p.warning.failure", "This question failed. ", sentence(error ?? "")),
    warnings.map((warning) => h("p.warning", warning)),
    h("ul.sources", sources.map((source) => h("li", cite(source), " ",
      h("span.place", place(source), source.heading && ` · ${source.heading}`, !source.cited && !source.query && " (matched by wording)"),
      results[source.number] && [rendered(results[source.number], "div.wide.result"), h("pre.query", source.query)]))),
    h("div.actions",
      html && markdown && button("Copy", (event) => copy(markdown.replace(/^## .*\s*/, ""), event.target)),
      steps.length > 0 && h("details", h("summary", "How it was found"), h("ul", steps.map((words) => h("li", words))))));
}

/** navigator.clipboard exists only under HTTPS and on this machine. */
function copy(text, control) {
  const box = h("textarea.unseen", { value: text });
  control.after(box);
  box.select();
  control.textContent = document.execCommand("copy") ? "Copied" : "The browser refused";
  box.remove();
  control.focus();
  setTimeout(() => (control.textContent = "Copy"), 2000);
}
