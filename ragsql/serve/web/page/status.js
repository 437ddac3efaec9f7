// Each collection's size and backlog, and the documents that failed.

import { get } from "./api.js";
import { $, fill, h } from "./dom.js";

export const KEYS = [];

const FAILURES = 100;

const table = (head, rows) =>
  h("table", h("thead", h("tr", head.map((name) => h("th", name)))), h("tbody", rows.map((row) => h("tr", row.map((cell) => h("td", cell))))));

export async function draw(now, signal) {
  const rows = await get("collections", {}, signal);
  const failed = [];
  for (const { collection } of rows.filter((row) => row.failed)) {
    const documents = await get("documents", { collection, status: "failed" }, signal);
    failed.push(...documents.slice(0, FAILURES).map(({ uri, error }) => [collection, uri, error]));
  }
  const figure = (n) => n?.toLocaleString() ?? "locked";
  fill($("#status"),
    h("h2", "Collections"),
    table(["Name", "Chunks", "Size", "Waiting", "Failed", "Worker last ran"], rows.map((row) => [
      row.collection, figure(row.chunks), `${(row.bytes / 1e6).toFixed(1)} MB`,
      figure(row.waiting) + (row.is_backfilling ? " and older rows" : ""), figure(row.failed),
      row.worker_ran_at ? new Date(row.worker_ran_at).toLocaleString() : "never",
    ])),
    rows.some((row) => row.waiting || row.is_backfilling) &&
      h("p.warning", "Documents are waiting to be embedded. Run ", h("code", "ragsql worker"), " if it is not running."),
    ...rows.filter((row) => row.problem).map((row) => h("p.warning", `${row.collection}: ${row.problem}`)),
    h("h2", "Failed documents"),
    failed.length ? table(["Collection", "Document", "Cause"], failed) : h("p", "None."),
    h("p.note", "A file that can't be read is not stored. It is reported by ", h("code", "ragsql ingest"), "."));
}
