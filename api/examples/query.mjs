// Uploads the sample table and queries it from Node 18 or later: node query.mjs [URL]
import { readFile } from "node:fs/promises";

const url = process.argv[2] ?? "http://localhost:8080";

async function send(method, path, body) {
  const reply = await fetch(url + path, { method, body });
  const json = await reply.json();
  if (!reply.ok) throw new Error(`${json.code}: ${json.detail}`);
  return json;
}

await send("PUT", "/tables/example.csv", await readFile(new URL("data/trips.csv", import.meta.url)));

const { rows } = await send("POST", "/plan", JSON.stringify({
  from: "example",
  steps: [
    { filter: "distance_km > $shortest" },
    { aggregate: ["count(*) as trips"], by: ["city"] },
    { sort: ["trips desc", "city"] },
  ],
  params: { shortest: 2 },
}));
for (const [city, trips] of rows) console.log(city, trips);
