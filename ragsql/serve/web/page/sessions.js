// The stored chats: finding, exporting and deleting them.

import { get, remove } from "./api.js";
import { button, count, fill, h, when } from "./dom.js";
import { link } from "./state.js";

const SHOWN = 30; // Until the user asks for more.

const path = (name) => `sessions/${encodeURIComponent(name)}`;

/** It has no turns if none is stored. */
export const stored = (name, signal) => get(path(name), {}, signal).catch((error) => {
  if (error.status === 404) return { turns: [] };
  throw error;
});

export async function save(name, question) {
  const href = URL.createObjectURL(new Blob([(await stored(name)).markdown], { type: "text/markdown" }));
  h("a", { href, download: `${question.slice(0, 60).replace(/[^\p{L}\p{N}]+/gu, " ").trim() || name}.md` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Whether the user agreed. */
export async function discard(name, question) {
  return confirm(`Delete the chat “${question.slice(0, 100)}”? This can't be undone.`) && Boolean(await remove(path(name)));
}

export async function earlier(signal) {
  const [list, total] = [h("ul.sessions"), h("span.note")];
  const box = h("input", { type: "search", ariaLabel: "Search the chats", placeholder: "Search the chats", oninput: load });
  let [most, work] = [SHOWN, null];

  function show(sessions) {
    total.textContent = count(sessions.length, "chat");
    fill(list, sessions.slice(0, most).map(({ session, collection, first_question: question, last_asked_at: asked }) => h("li",
      h("div", link("a", { session, f: [] }, question), h("div.place", `${collection} · ${when(asked)}`)),
      button("Delete", async () => (await discard(session, question)) && load()))),
    sessions.length > most && h("li", button(`Show ${sessions.length - most} more`, () => ((most = Infinity), show(sessions)))));
  }

  async function load() {
    work?.abort();
    const { signal } = (work = new AbortController());
    await get("sessions", { words: box.value }, signal).then(show, (error) => signal.aborted || fill(list, h("li.warning", error.message)));
  }

  const all = await get("sessions", {}, signal);
  show(all);
  return all.length > 0 && [h("div.earlier", h("h3", "Earlier chats"), total, box), list];
}
