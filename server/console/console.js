// The console: lists tables, runs and explains plans, and watches memory and the queue.
import { drawChart, drawTable, html, parseExactly, sizeText, textOf } from "./charts.js";
import { Editor } from "./editor.js";

const MOST_ROWS = 1000, MOST_HISTOGRAM_ROWS = 20_000, MOST_REPLY_BYTES = 16 << 20, LISTED_ALLOCATIONS = 12, MAPPED_ALLOCATIONS = 500, POLL_MS = 1000;

const element = (id) => document.getElementById(id);
const editor = new Editor(element("plan"), element("marks"));
const quiet = (text) => html("span", { class: "quiet" }, text);
const pair = (left, right) => html("div", { class: "pair" }, html("span", {}, left), right);
let running = null;

class Problem extends Error {
  constructor(body) {
    super(body.detail);
    this.body = body;
  }
}

async function send(path, options = {}) {
  const token = sessionStorage.getItem("token");
  const reply = await fetch(path, { ...options, headers: token ? { Authorization: `Bearer ${token}` } : {} });
  if (reply.status === 401) element("sign-in").hidden = false;
  if (!reply.ok) throw new Problem(await reply.json());
  return reply;
}

const get = async (path) => (await send(path)).json();

function button(text, action) {
  const made = html("button", {}, text);
  made.onclick = action;
  return made;
}

function drawProblem(error) {
  const { code = "failed", tried = [], allocations } = error.body ?? {};
  const columns = [["owner", "string"], ["name", "string"], ["kind", "string"], ["size_bytes", "int64"], ["spillable", "bool"]];
  return [
    html("div", { class: "problem", role: "alert" }, html("b", {}, code), " ", error.message,
      ...tried.map((step) => html("div", { class: "quiet" }, `Tried: ${step}`))),
    allocations ? drawTable(columns.map(([name, type]) => ({ name, type })),
      allocations.slice(0, MOST_ROWS).map((entry) => columns.map(([name]) => entry[name]))) : ""];
}

// Shows what `work` returns, or why it failed. Starting another stops the one before.
async function act(work) {
  running?.abort();
  const mine = (running = new AbortController());
  element("stop").hidden = false;
  element("stats").textContent = "Working…";
  editor.mark({});
  let outcome;
  try {
    outcome = await work(mine.signal);
  } catch (error) {
    outcome = mine.signal.aborted ? { stats: "Stopped.", nodes: [] } : { stats: "", nodes: drawProblem(error) };
  }
  if (running !== mine) return;
  element("stop").hidden = true;
  element("stats").textContent = outcome.stats;
  element("output").replaceChildren(...outcome.nodes);
  await showTables();
}

async function sendPlan(path, body, signal) {
  const text = editor.text;
  try {
    return await send(path, { method: "POST", body, signal });
  } catch (error) {
    if (error.body && text === editor.text) editor.mark(error.body);
    throw error;
  }
}

function readBounded(reply) {
  let bytes = 0, refusal;
  const counter = new TransformStream({
    transform(chunk, stream) {
      if ((bytes += chunk.length) <= MOST_REPLY_BYTES) return stream.enqueue(chunk);
      throw (refusal = new Error("The result is too large for this page. Add a limit, or select fewer columns."));
    },
  });
  return new Response(reply.body.pipeThrough(counter)).text().catch((error) => Promise.reject(refusal ?? error));
}

// The last step that decides which rows there are.
const shapingOf = (plan) =>
  plan?.steps?.findLast((step) => !(step.sort || step.filter || step.derive || step.select || "limit" in step || "offset" in step));
const mostRowsOf = (plan) => (shapingOf(plan)?.histogram ? MOST_HISTOGRAM_ROWS : MOST_ROWS);

function drawOutput({ columns, rows }, plan) {
  const shown = rows.slice(0, MOST_ROWS), shaping = shapingOf(plan);
  const keyCount = shaping?.aggregate ? (shaping.by?.length ?? 0) : 0;
  const chart = rows.length <= mostRowsOf(plan) ? drawChart(columns, rows, keyCount)
    : keyCount || shaping?.histogram ? html("p", { class: "quiet" }, "There are too many rows for a chart.") : "";
  return [chart, drawTable(columns, shown),
    html("p", { class: "quiet" }, rows.length > MOST_ROWS ? `The first ${MOST_ROWS} rows. There are more.` : `${rows.length} row${rows.length === 1 ? "" : "s"}`)];
}

const run = () => act(async (signal) => {
  let plan = null, body = editor.text;
  try {
    plan = parseExactly(body);
    if (plan.from && Array.isArray(plan.steps ?? []))
      body = JSON.stringify({ ...plan, steps: [...(plan.steps ?? []), { limit: mostRowsOf(plan) + 1 }] });
  } catch {
    // Sent as it is, so that the server says where the JSON is wrong.
  }
  const result = parseExactly(await readBounded(await sendPlan("plan", body, signal)));
  const stats = JSON.parse(JSON.stringify(result.stats));
  return {
    stats: `${stats.rows_scanned.toLocaleString()} rows scanned in ${stats.run_us / 1000} ms · ${stats.backend}, ${stats.tier} · ${sizeText(stats.to_device_bytes)} moved`,
    nodes: result.outputs
      ? Object.entries(result.outputs).flatMap(([name, output]) => [html("h3", {}, name), ...drawOutput(output, plan.with?.[name])])
      : drawOutput(result, plan),
  };
});

const explain = () => act(async (signal) => {
  // Only a problem that comes as JSON can be marked, so the plan is checked before its text is fetched.
  await sendPlan("explain", editor.text, signal);
  const reply = await sendPlan("explain?format=text", editor.text, signal);
  return { stats: "", nodes: [html("pre", {}, await reply.text())] };
});

// The server asks for a parameter where a CSV file is ambiguous, so a refusal comes with a field for it.
function drawRetry(file, parameters) {
  const field = html("input", { "aria-label": "CSV parameters", placeholder: "date_format=DD/MM/YYYY&decimal=,", size: 40, value: parameters });
  const form = html("form", {}, field, " ", html("button", {}, "Upload again"));
  form.onsubmit = (event) => {
    event.preventDefault();
    upload(file, field.value);
  };
  return form;
}

const upload = (file, parameters = "") => act(async (signal) => {
  const { tables } = await get("tables");
  const stem = file.name.replace(/\.[^.]*$/, "");
  if (tables.some(({ name }) => name === stem || name === file.name) && !confirm(`Replace the table ${stem}?`))
    return { stats: "Nothing was uploaded.", nodes: [] };
  const path = `tables/${encodeURIComponent(file.name)}?${new URLSearchParams(parameters.replaceAll("%", "%25"))}`;
  try {
    const table = await (await send(path, { method: "PUT", body: file, signal })).json();
    return {
      stats: `Stored ${table.rows.toLocaleString()} rows as ${table.name}.`,
      nodes: (table.detected?.warnings ?? []).map((warning) => html("p", {}, warning)),
    };
  } catch (error) {
    if (error.body?.status !== 400 || !/\.[ct]sv$/i.test(file.name)) throw error;
    return { stats: "", nodes: [...drawProblem(error), drawRetry(file, parameters)] };
  }
});

const previewOf = (name) => `{\n  "from": ${JSON.stringify(name)},\n  "steps": [\n    {"limit": 100}\n  ]\n}`;

function drawSource({ name, rows, columns = [], error }, kind, opened) {
  const drawColumn = ({ name, type, encoding, size_bytes }) =>
    html("div", {}, pair(name, quiet(type)), encoding ? pair(quiet(encoding), quiet(sizeText(size_bytes))) : "");
  const preview = button("Show rows", () => {
    editor.text = previewOf(name);
    run();
  });
  const note = kind === "view" ? "view" : error ? "unreadable" : `${rows.toLocaleString()} row${rows === 1 ? "" : "s"}`;
  return html("details", { "data-name": name, ...(opened.has(name) && { open: "" }) },
    html("summary", {}, name, " ", quiet(note)),
    error ? html("div", { class: "problem" }, textOf(error.detail ?? error)) : html("div", {}, preview),
    ...columns.map(drawColumn));
}

async function showTables() {
  const list = element("tables");
  try {
    const [{ tables }, { views }] = await Promise.all([get("tables"), get("views")]);
    const opened = new Set([...list.querySelectorAll("[open]")].map((node) => node.dataset.name));
    if (!editor.text && tables.length) {
      editor.text = previewOf(tables[0].name);
      opened.add(tables[0].name);
    }
    list.replaceChildren(...tables.map((table) => drawSource(table, "table", opened)), ...views.map((view) => drawSource(view, "view", opened)));
    if (!list.firstChild) list.append(quiet("None yet. Upload a Parquet, Arrow or CSV file."));
  } catch (error) {
    list.replaceChildren(quiet(error.message));
  }
}

function drawMemory({ allocations, in_use_bytes, limit_bytes, peak_bytes, host }) {
  const drawBlock = ({ owner, name, size_bytes }) => {
    const block = html("span", { class: owner.split(" ")[0], title: `${owner}, ${name}: ${sizeText(size_bytes)}` });
    block.style.width = `${(100 * size_bytes) / limit_bytes}%`;
    return block;
  };
  return [
    pair(`${sizeText(in_use_bytes)} of ${sizeText(limit_bytes)}`, quiet(`peak ${sizeText(peak_bytes)}`)),
    html("div", { class: "map" }, ...allocations.slice(0, MAPPED_ALLOCATIONS).map(drawBlock)),
    ...allocations.slice(0, LISTED_ALLOCATIONS).map(({ owner, name, size_bytes }) =>
      pair(html("span", {}, name, " ", quiet(owner)), quiet(sizeText(size_bytes)))),
    html("p", { class: "quiet" }, `Host: ${sizeText(host.in_use_bytes)} of ${sizeText(host.limit_bytes)}`)];
}

function drawQueue({ plans }) {
  // A plan that has ended meanwhile needs no cancelling.
  const cancel = (id) => send(`plans/${encodeURIComponent(id)}`, { method: "DELETE" }).catch(() => {});
  const drawPlan = ({ id, state, progress }) => html("div", {},
    pair(html("span", {}, id, " ", quiet(state)), button("Cancel", () => cancel(id))),
    html("progress", Number.isFinite(progress) ? { value: progress } : {}));
  return plans.length ? plans.map(drawPlan) : [quiet("No plan is running.")];
}

async function watch() {
  try {
    if (document.hidden) return;
    const { backend, version } = await get("health");
    element("health").textContent = `${version} on ${backend}`;
    if (!element("sign-in").hidden) return;
    const [memory, queue] = await Promise.all([get("memory"), get("plans")]);
    element("memory").replaceChildren(...drawMemory(memory));
    element("queue").replaceChildren(...drawQueue(queue));
  } catch (error) {
    element("health").textContent = error.body ? error.message : "The server does not answer.";
  } finally {
    setTimeout(watch, POLL_MS);
  }
}

element("run").onclick = run;
element("explain").onclick = explain;
element("stop").onclick = () => running.abort();
element("upload").onclick = () => element("file").click();
element("file").onchange = ({ target }) => {
  if (target.files.length) upload(target.files[0]);
  target.value = "";
};
element("plan").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run();
};
element("sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", element("token").value.trim());
  element("sign-in").hidden = true;
  showTables();
};
showTables();
watch();
