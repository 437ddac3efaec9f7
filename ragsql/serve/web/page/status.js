// What each collection holds, where that came from, what failed, and what people search for.

import { get } from "./api.js";
import { $, button, count, fill, h, sentence, shortPath, table, when } from "./dom.js";
import { link, opening, refresh } from "./state.js";

export const KEYS = ["c"];

const FEW = 5; // Collections. Of more, only the chosen ones are open.
const COMMONEST = 10; // Values. The server names no more for a key.
const TOLD = ["format", "dated", "language"]; // These have lines of their own, for all documents.
const SHOWN = 20; // Rows, until the user asks for more.

export async function draw(now, signal) {
  const rows = await get("collections", {}, signal);
  fill($("#status"),
    h("div.count", h("p", `As of ${when(Date.now())}`), button("Refresh", refresh)),
    rows.map((row) => {
      const body = h("div", h("p.note", "Loading…"));
      const ontoggle = async ({ target }) => target.open && fill(body, await about(row).catch((error) => h("p.warning", sentence(error.message))));
      return h("details.collection", { ontoggle, open: rows.length <= FEW || now.c.includes(row.collection) }, h("summary", row.collection), body);
    }));
}

async function about(row) {
  const { collection } = row;
  const ifAllowed = (path) => get(path, { collection }).catch((error) => (error.status === 400 ? null : Promise.reject(error)));
  const [held, paths, log, unfinished] = await Promise.all([
    get("describe", { collection }).catch((error) => ({ error })), ifAllowed("paths"), ifAllowed("log"),
    row.failed ? get("documents", { collection, status: "failed" }) : [],
  ]);
  const failed = [...(paths ?? []).flatMap((path) => path.failed), ...unfinished.map(({ uri, error }) => ({ uri, reason: error }))];
  const skipped = (paths ?? []).flatMap((path) => path.skipped);
  const problems = (list) => long(["File", "Cause"], list.map(({ uri, reason }) => [h("span", { title: uri }, shortPath(uri)), reason]));
  const figure = (name, value) => h("div", h("dt", name), h("dd", value?.toLocaleString() ?? "?"));
  return [
    h("dl.figures", figure("Documents", held.documents), figure("Waiting", row.waiting), figure(paths ? "Failed" : "Failed in a worker", failed.length),
      paths && figure("Skipped", skipped.length), figure("Chunks", row.chunks), figure("Size", row.bytes && `${(row.bytes / 1e6).toFixed(1)} MB`)),
    [row.problem ?? held.error?.message].filter(Boolean).map((problem) => h("p.warning", sentence(problem))),
    (row.waiting > 0 || row.is_backfilling) && h("p.warning", "Documents are waiting to be embedded. Run ", h("code", "ragsql worker"),
      ` if it is not running. One last ran: ${when(row.worker_ran_at)}.`),
    failed.length > 0 && [h("h3", "Failed"), problems(failed)],
    held.documents > 0 && contents(held, collection),
    h("h3", "Paths"),
    !paths ? h("p.note", "This role may not see the collection's paths, or which of their files failed.")
      : !paths.length ? h("p.note", "None. Its documents come from a program or a table.")
        : long(["Path", "Documents", "Failed", "Skipped", "Last run"], paths.map((path) => [
          [path.path, Object.keys(path.flags).length > 0 && h("div.note", flags(path.flags))],
          path.documents.toLocaleString(), path.failed.length, path.skipped.length, [when(path.last_run), h("div.note", path.machine)]])),
    skipped.length > 0 && h("details", h("summary", `${count(skipped.length, "file")} skipped`), problems(skipped)),
    log && searches(log, collection),
  ];
}

const flags = (given) => Object.entries(given).map(([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`).join(" · ");

function long(head, rows) {
  const whole = h("div", table(head, rows.slice(0, SHOWN)),
    rows.length > SHOWN && button(`Show ${rows.length - SHOWN} more`, () => fill(whole, table(head, rows))));
  return whole;
}

function contents(held, collection) {
  const counts = (values) => Object.entries(values).sort((a, b) => b[1] - a[1]).map(([value, n]) => `${value} (${n.toLocaleString()})`).join(", ");
  const facts = [
    ["Formats", counts(held.formats)], ["Folders", counts(held.folders)], ["Languages", counts(held.languages)],
    ["Dated", held.dated.first && `${held.dated.first} to ${held.dated.last}`],
    ...Object.entries(held.keys).filter(([name]) => !TOLD.includes(name)).map(([name, { values, min, max }]) =>
      [h("code", name), values ? values.join(", ") + (values.length >= COMMONEST ? ", …" : "") : `${min} to ${max}`]),
  ];
  return [
    h("h3", "What it holds"),
    h("dl.facts", facts.filter(([, value]) => value).map(([name, value]) => [h("dt", name), h("dd", value)])),
    held.tables.length > 0 && [h("h3", "Tables"), long(["Table", "Rows", "Columns"], held.tables.map(({ uri, name, rows, columns }) => [
      [link("a", opening({ collection, uri }), shortPath(uri)), name && ` · ${name}`], rows.toLocaleString(), columns.map((column) => column.name).join(", ")]))],
  ];
}

function searches(log, collection) {
  const again = (q) => link("a", { view: null, q, c: [collection], f: [], like: null, page: null }, q);
  const list = (title, rows, name, key) => rows.length > 0 && table([title, name], rows.slice(0, 10).map((row) => [again(row.query), row[key]]));
  return [
    h("h3", "Searches"),
    !log.is_on && h("p.note", "The log is off. To see what people ask, run ", h("code", `ragsql collections log on -c ${collection}`), "."),
    log.is_on && !log.commonest.length && h("p.note", "None is logged yet."),
    h("div.lists", list("The commonest", log.commonest, "Times", "searches"), list("Found nothing", log.nothing_found, "Times", "found_nothing"),
      list("The slowest", log.slowest, "ms", "slowest_ms")),
  ];
}
