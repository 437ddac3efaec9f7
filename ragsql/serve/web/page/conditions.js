// Filters: as the address has them (team=ops, year>=2024), as the server takes them, and in words.

import { fileName } from "./dom.js";

export const filter = (key, op, value) => key.replace(/[%<>=]/g, encodeURIComponent) + op + value;

export function parts(text) {
  const [, key, op = "=", value] = text.match(/([^<>=]*)([<>]?=)?(.*)/s);
  return { key: key.replace(/%(25|3[CDE])/g, decodeURIComponent), op, value };
}

/** The syntax tree of a `where`: any of a key's values, and all of the keys. */
export function where(filters) {
  const tests = [...Map.groupBy(filters.map(parts), ({ key, op }) => key + op).values()].map((alike) => {
    const [{ key, op }] = alike;
    const test = (path) => ({ key: path, op: op === "=" ? "in" : op, values: alike.map(({ value }) => value) });
    return key.includes(".") ? { or: [test([key]), test(key.split("."))] } : test([key]);
  });
  return tests.length ? { and: tests } : null;
}

const OPERATORS = { in: ":", ">=": " from", "<=": " up to", ">": " over", "<": " under" };

function phrase(tree) {
  if (tree.not) return `not ${phrase(tree.not)}`;
  if (!tree.key) {
    const all = [...new Set((tree.and ?? tree.or).map(phrase))];
    return all.length > 1 ? `(${all.join(tree.and ? " and " : " or ")})` : all[0];
  }
  const key = tree.key.join(".");
  const values = (tree.values ?? []).map((value) => `${value.number ?? value.time ?? value}`);
  if (key === "uri" && tree.op === "in") return values.map(fileName).join(", ");
  return `${key}${OPERATORS[tree.op] ?? ` ${tree.op}`} ${values.join(", ")}`.trim();
}

/** A phrase for each condition of a scope. */
export const inWords = ({ where, filter, variables, metadata, uris }) => [
  ...(where ? (where.and ?? [where]).map(phrase) : []),
  filter && [filter, variables && JSON.stringify(variables)].filter(Boolean).join(" with "),
  metadata && JSON.stringify(metadata),
  uris && "some chosen documents",
].filter(Boolean);
