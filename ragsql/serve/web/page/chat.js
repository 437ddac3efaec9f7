// A conversation, and the earlier ones.

import { ask, get } from "./api.js";
import { $, fileName, fill, h, message, place, rendered } from "./dom.js";
import { filter, go, link, opening, pair, state, toggled } from "./state.js";

export const KEYS = ["session", "c", "f", "hold"];

const WITHHELD = "This answer is withheld: it may repeat text that is deleted, or that you can no longer see.";

const [input, stop, turns] = [$("#chat input"), $("#stop"), $("#turns")];
let scope, onScreen, running;

export async function draw(now, signal) {
  const sessions = await get("sessions", {}, signal);
  const stored = sessions.find(({ session }) => session === now.session);
  const collection = stored?.collection ?? now.c[0];
  const session = stored && await get(`sessions/${encodeURIComponent(now.session)}`, {}, signal);
  const chosen = filter(now.hold ? [`uri=${now.hold}`] : now.f);
  // A chat keeps its scope, so removing a filter starts another. The server knows a stored `where`.
  const kept = session ? session.turns.at(-1).scope ?? {} : { filter: chosen };
  scope = { collection, ...(kept.where ? {} : kept) };
  const removable = (text, changes) =>
    link("a.chip", { ...changes, session: null }, text, h("small", { ariaLabel: "Remove" }, "✕"));
  fill($("#scope"),
    h("span.label", `Asking ${collection}`),
    !chosen || kept.filter !== chosen ? Object.values(kept).some(Boolean) && removable("Filtered", { hold: null, f: [] })
      : now.hold ? removable(fileName(now.hold), { hold: null })
        : now.f.map((facet) => removable(pair(facet).join(": "), { f: toggled(now.f, facet) })),
    now.session && link("a.button", { session: null }, "New chat"));
  if (now.session && now.session === onScreen) return;
  running?.abort();
  onScreen = null;
  if (!session) return fill(turns, welcome(sessions));
  fill(turns, session.turns.map((turn) => h("article", h("h2", turn.question), answer(turn, turn.collection),
    turn.status !== "done" && h("p.note", turn.status === "withheld" ? WITHHELD : `This turn is marked as ${turn.status}.`))));
  onScreen = now.session;
  turns.lastChild.scrollIntoView();
}

function welcome(sessions) {
  return [
    message("Ask a question", "The answer cites its passages. A model can misread, so open them to check."),
    sessions.length > 0 && [h("h3", "Earlier chats"), h("ul.sessions", sessions.slice(0, 50).map((s) =>
      h("li", link("a", { session: s.session, c: [s.collection], hold: null, f: [] }, s.first_question),
        h("span.place", `${s.collection} · ${new Date(s.last_asked_at).toLocaleDateString()}`))))],
  ];
}

function answer({ html, sources, warnings = [] }, collection) {
  const to = (source, text) => link("a.citation", opening({ ...source, collection: source.collection ?? collection }), text);
  const text = rendered(html);
  for (const cite of text.querySelectorAll("cite")) {
    const source = sources.find(({ number }) => number === +cite.textContent);
    if (source) cite.replaceWith(to(source, source.number));
  }
  return [
    text,
    warnings.map((warning) => h("p.warning", warning)),
    h("ul.sources", sources.map((source) => h("li", to(source, source.number), " ",
      h("span.place", place(source), source.heading && ` · ${source.heading}`, !source.cited && !source.query && " (matched by wording)"),
      source.query && h("pre.query", source.query)))),
  ];
}

$("#chat form").onsubmit = async (event) => {
  event.preventDefault();
  const question = input.value.trim();
  if (running || !question) return;
  const session = state().session ?? `web-${Date.now().toString(36)}-${Math.random().toString(36).slice(2, 6)}`;
  const [steps, text] = [h("div.steps"), h("div.pending")];
  if (onScreen !== session) fill(turns);
  turns.append(h("article", h("h2", question), steps, text));
  [onScreen, running, input.value, stop.hidden] = [session, new AbortController(), "", false];
  const { collection } = scope;
  const events = ask({ question, session, ...scope }, running.signal);
  go({ session }, { replace: Boolean(state().session) });
  try {
    for await (const event of events) {
      if (event.type === "text") text.append(event.text);
      if (event.type === "call") steps.append(h("p.note", `${event.name} ${Object.values(event.arguments ?? {}).map((v) => JSON.stringify(v)).join(" ")}`));
      if (event.type === "retraction") fill(text);
      if (event.type === "notice" || event.type === "retraction") steps.append(h("p.note", event.text));
      if (event.type === "answer") text.replaceWith(h("div", answer(event, collection)));
      if (event.type === "error") throw new Error(event.error.message);
      turns.lastChild.scrollIntoView({ block: "end" });
    }
  } catch (error) {
    text.after(running.signal.aborted ? h("p.note", "Stopped.") : h("p.warning", { role: "alert" }, error.message));
    if (!running.signal.aborted) input.value ||= question;
  }
  text.className = "stopped";
  if (document.activeElement === stop) input.focus();
  [running, stop.hidden] = [null, true];
};

stop.onclick = () => running.abort();
