// A conversation: its scope, its turns, and the question that is being answered.

import { ask } from "./api.js";
import { inWords, where } from "./conditions.js";
import { $, button, fill, h, message, pause, sentence } from "./dom.js";
import * as sessions from "./sessions.js";
import { go, link, refresh, state } from "./state.js";
import { step, turn } from "./turns.js";

export const KEYS = ["session", "c", "f"];

const POLL = 1000; // Milliseconds.
const [form, input, turns, unasked] = [$("#chat form"), $("#chat textarea"), $("#turns"), $("#unasked")];
let chat = { turns: [] }; // The one on show: its name, scope and stored turns.
let running;

export async function draw(now, signal) {
  if (running && now.session && now.session === chat.name) return showScope(now);
  running?.abort();
  const isOther = now.session !== chat.name || !now.session;
  if (isOther) chat = { turns: [] }; // Nothing can be asked until it is there.
  const { turns: stored } = now.session ? await sessions.stored(now.session, signal) : { turns: [] };
  const last = stored.at(-1);
  const scope = last ? { collection: last.collection, ...last.scope } : { collection: now.c, where: where(now.f) };
  const content = last ? stored.map(turn) : [
    message("Ask a question", "The answer cites its passages. A model can misread, so open them to check."),
    await sessions.earlier(signal),
  ];
  if (running && !running.signal.aborted) return;
  chat = { name: now.session, scope, turns: stored };
  showScope(now);
  if (isOther) fill(unasked);
  following(() => fill(turns, content));
  if (isOther) turns.scrollTop = last ? turns.scrollHeight : 0;
  if (last?.status === "running") awaitEnd(now, signal);
}

/** Of a turn that runs elsewhere. If its server was killed it never ends, so the looks grow rarer. */
async function awaitEnd(now, signal) {
  for (let wait = POLL; !(signal.aborted || running || $("#chat").hidden); wait *= 1.2) {
    if ((await sessions.stored(now.session, signal)).turns.at(-1)?.status !== "running") return draw(now, signal);
    await pause(wait);
  }
}

/** A chat keeps the scope that it began with, so only a new one's filters can be removed. */
function showScope(now) {
  const [{ name, scope, turns: [first] }, chosen] = [chat, inWords({ where: where(now.f) })];
  const isBegun = Boolean(first || (running && !running.signal.aborted));
  const kept = inWords(scope);
  fill($("#scope"),
    h("div.chips", h("span.label", `Asking ${[scope.collection].flat().join(", ")}`), kept.map((words) => h("span.chip", words)),
      !isBegun && kept.length > 0 && link("a", { f: [] }, "Clear")),
    isBegun && h("div.tools",
      first && button("Export", () => sessions.save(name, first.question)),
      first && button("Delete", async () => (await sessions.discard(name, first.question)) && go({ session: null })),
      link("a.button", { session: null }, "New chat")),
    chosen.length > 0 && `${chosen}` !== `${kept}` && h("p.note", `This chat keeps its own scope. A new one would have: ${chosen.join("; ")}.`));
}

/** Stays at the end, unless the user has scrolled away from it. */
function following(change) {
  const isAtEnd = turns.scrollHeight - turns.scrollTop - turns.clientHeight < 30;
  change();
  if (isAtEnd) turns.scrollTop = turns.scrollHeight;
}

async function answer(download) {
  const question = input.value.trim();
  if (running || !question || !chat.scope) return;
  const own = chat;
  own.name ??= `web-${Date.now().toString(36)}-${Math.random().toString(36).slice(2, 6)}`;
  const article = h("article", h("h2", question));
  if (!turns.querySelector("article")) fill(turns);
  turns.append(article);
  fill(unasked);
  input.value = "";
  setRunning(new AbortController());
  const { signal } = running;
  go({ session: own.name }, { replace: Boolean(state().session) });
  showScope(state());

  const outcome = await watch(ask({ question, session: own.name, download, ...own.scope }, signal), article).catch((error) => error);
  const stored = await finished(own, question, signal.aborted).catch(() => null);
  setRunning(null);
  if (chat !== own) return;
  if (stored) {
    own.turns = stored;
    following(() => fill(turns, stored.map(turn)));
    if (stored.at(-1).status === "failed") input.value ||= question;
    showScope(state());
  } else if (outcome instanceof Error && article.querySelector(".pending:not(:empty)")) {
    article.lastChild.replaceWith(h("p.warning.failure", signal.aborted ? "Stopped." : sentence(outcome.message)));
  } else if (outcome instanceof Error) {
    article.remove();
    input.value ||= question;
    if (!signal.aborted) fill(unasked, refusal(outcome, question));
    if (!turns.firstChild) refresh();
  } else { // A table's policy may keep a chat from being stored.
    article.replaceWith(turn({ ...outcome, question, warnings: [...outcome.warnings, "This answer can't be stored, so a reload loses it."] }));
  }
}

function setRunning(work) {
  if (document.activeElement.matches("#stop, #ask")) input.focus();
  [running, $("#stop").hidden, $("#ask").hidden] = [work, !work, Boolean(work)];
}

/** Shows an answer as it comes, and what it is waiting for. Gives the last event. */
async function watch(events, article) {
  const [steps, text, words, clock] = [h("div.steps"), h("div.pending"), h("span", "Sending the question"), h("span", { ariaHidden: true })];
  const [waiting, started] = [h("p.waiting", words, clock), Date.now()];
  const ticking = setInterval(() => (clock.textContent = ` · ${Math.round((Date.now() - started) / 1000)} s`), 1000);
  article.append(steps, text, waiting);
  turns.scrollTop = turns.scrollHeight;
  try {
    for await (const event of events) {
      if (event.type === "answer") return event;
      following(() => {
        if (event.type === "retraction") fill(text);
        if (event.type === "text") text.append(event.text);
        if (event.type === "text") fill(words, "Writing the answer");
        if (event.type === "call") steps.append(h("p.note", step(event)));
        if (event.type === "notice" || event.type === "retraction") steps.append(h("p.note", event.text));
        if (event.type === "waiting") fill(words, event.text);
      });
    }
  } finally {
    clearInterval(ticking);
    fill(waiting, "Finishing");
  }
}

/** All the turns, if the one that was just asked was stored. After Stop, the server takes a moment to end it. */
async function finished({ name, turns: known }, question, isStopped) {
  for (let tries = 1; ; tries++) {
    const all = (await sessions.stored(name)).turns; // Another tab may have added some, or deleted them.
    const own = all.findLast((one) => one.question === question && !known.some((old) => old.started_at === one.started_at));
    if (own ? own.status !== "running" || tries > 40 : !isStopped || tries > 4) return own && all;
    await pause(250);
  }
}

function refusal(error, question) {
  return h("div.message", h("h2", "Your question was not answered"), h("p", sentence(error.message)), h("div.tools",
    error.code === "not_downloaded" && button("Download the model (it may be several GB)", () => answer(true), "button.primary"),
    link("a.button", { view: null, q: question, like: null, page: null }, "Search for it instead")));
}

form.onsubmit = (event) => (event.preventDefault(), answer(false));
input.onkeydown = (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) event.preventDefault(), answer(false);
};
$("#stop").onclick = () => running.abort();
