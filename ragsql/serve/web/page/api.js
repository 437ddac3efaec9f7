// Calls to the server. Its address is relative, as a proxy may put it under a path.

async function send(path, { body, token = localStorage.token, ...options } = {}) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json", "Ragsql-Origin": location.origin };
  const response = await fetch(`api/${path}`, { method: body ? "POST" : "GET", body: JSON.stringify(body), headers, ...options })
    .catch((error) => {
      throw options.signal?.aborted ? error : new Error("The server does not answer. Check the network, or start it with: ragsql serve");
    });
  if (response.ok) return response;
  const fault = (await response.json().catch(() => null))?.error;
  throw Object.assign(new Error(`The server answered ${response.status}. Its terminal or its log says why.`), fault, { status: response.status });
}

// The token comes in the first address. An old one must not take the place of one that works.
const given = new URLSearchParams(location.hash.slice(1)).get("token");
if (given) {
  const outcome = await send("collections", { token: given }).catch((error) => error);
  if (outcome.status !== 401) localStorage.token = given;
  history.replaceState(null, "", location.pathname + location.search);
}
addEventListener("hashchange", () => location.hash.includes("token=") && location.reload());

/** As in an address: a list repeats its key, and what is empty is left out. */
export const parameters = (values) => new URLSearchParams(
  Object.entries(values).flatMap(([key, all]) => [all].flat().filter(Boolean).map((value) => [key, value])));

export const get = async (path, query = {}, signal) => (await send(`${path}?${parameters(query)}`, { signal })).json();

export const remove = (path) => send(path, { method: "DELETE" });

/** The page logs only the search that its user settles on. */
export const find = async (body, signal) => (await send("find?excerpts=true", { body: { ...body, log: false }, signal })).json();

export function log({ query, collection }, found, milliseconds) {
  const hits = found.hits.map(({ collection, uri, confidence }) => ({ collection, uri, confidence }));
  send("log", { body: { request: { query, collection }, reply: { hits, milliseconds } }, keepalive: true }).catch(() => {});
}

/** The events of an answer, of which the last is the answer itself. */
export async function* ask(body, signal) {
  const reader = (await send("ask", { body, signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; !(part = await reader.read().catch(() => ({ done: true }))).done; ) {
    const lines = (rest + part.value).split("\n\n");
    rest = lines.pop();
    for (const line of lines.filter((line) => line.startsWith("data: "))) {
      const event = JSON.parse(line.slice("data: ".length));
      if (event.type === "error") throw Object.assign(new Error(), event.error);
      yield event;
      if (event.type === "answer") return;
    }
  }
  throw new Error("The connection to the server broke off.");
}
