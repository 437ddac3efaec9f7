// Calls to the server. The token comes in the first address, and is kept for this origin alone.

const given = new URLSearchParams(location.hash.slice(1)).get("token");
if (given) {
  localStorage.token = given;
  history.replaceState(null, "", location.pathname + location.search);
}
addEventListener("hashchange", () => location.hash.includes("token=") && location.reload());

async function send(path, { body, ...options }) {
  const headers = { Authorization: `Bearer ${localStorage.token}`, "Content-Type": "application/json" };
  const response = await fetch(`/api/${path}`, { method: body ? "POST" : "GET", body: JSON.stringify(body), headers, ...options })
    .catch((error) => {
      throw options.signal?.aborted ? error : new Error("The server does not answer. Start it with: ragsql serve");
    });
  if (response.ok) return response;
  const fault = await response.json().catch(() => null);
  throw new Error(fault?.error.message ?? "The server failed. Its terminal says why.");
}

export async function get(path, query = {}, signal) {
  const given = Object.entries(query).filter(([, value]) => value);
  return (await send(`${path}?${new URLSearchParams(given)}`, { signal })).json();
}

/** The page logs only the search that its user settles on. */
export const find = async (body, signal) => (await send("find", { body: { ...body, log: false }, signal })).json();

export function log({ query, collection }, found, milliseconds) {
  const hits = found.hits.map(({ collection, uri, confidence }) => ({ collection, uri, confidence }));
  send("log", { body: { request: { query, collection }, reply: { hits, milliseconds } }, keepalive: true }).catch(() => {});
}

export async function* ask(body, signal) {
  const reader = (await send("ask", { body, signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; !(part = await reader.read()).done; ) {
    const lines = (rest + part.value).split("\n\n");
    rest = lines.pop();
    yield* lines.filter((line) => line.startsWith("data: ")).map((line) => JSON.parse(line.slice("data: ".length)));
  }
}
