// Write and search from Node, with only the pg driver:
//   ragsql collections create shop
//   npm install && RAGSQL_DATABASE_URL=$(ragsql db url) node search.js "how long do refunds take"
import pg from "pg";

const client = new pg.Client({ connectionString: process.env.RAGSQL_DATABASE_URL });
await client.connect();

await client.query("select ragsql.put_document($1, $2, 'shop', metadata => $3)", [
  "refunds",
  "Refunds take 30 days.",
  { team: "support" },
]);
const { rows } = await client.query(
  "select uri, snippet, score from ragsql.search($1, 'shop', k => $2, metadata => $3)",
  [process.argv[2], 3, { team: "support" }],
);
console.log(JSON.stringify(rows, null, 2));
await client.end();
