// Draws a result as a table, and histograms and groupings as charts. Every value goes into the page
// as a text node, never as markup.

const MOST_BARS = 40, MOST_HISTOGRAMS = 8, SHOWN_CHARACTERS = 500;
const WIDTH = 760, MARGIN = 64;

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const html = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Parses JSON, keeping all the digits of each number where the browser can.
export const parseExactly = (text) =>
  JSON.parse(text, (_, value, context) =>
    typeof value === "number" && context ? JSON.rawJSON(context.source) : value);

export const textOf = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const numberOf = (value) => Number(textOf(value));
const isNumeric = (column) => /^(u?int|float|decimal)/.test(column.type);
const cut = (text, length) => (text.length > length ? `${text.slice(0, length)}…` : text);
const brief = (number) => number.toLocaleString(undefined, { maximumSignificantDigits: 4, notation: Math.abs(number) < 1e5 ? "standard" : "compact" });

export function sizeText(bytes) {
  const unit = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return `${brief(Number((bytes / 1024 ** unit).toPrecision(3)))} ${["bytes", "KiB", "MiB", "GiB", "TiB"][unit]}`;
}

export function drawTable(columns, rows) {
  const aligned = columns.map((column) => (isNumeric(column) ? "number" : ""));
  const heading = ({ name, type }, i) => html("th", { class: aligned[i] }, name, html("div", { class: "quiet" }, cut(type, 60)));
  const cell = (value, i) =>
    html("td", { class: `${aligned[i]} ${value === null ? "null" : ""}` }, cut(textOf(value), SHOWN_CHARACTERS));
  return html("div", { class: "scroll" }, html("table", {},
    html("thead", {}, html("tr", {}, ...columns.map(heading))),
    html("tbody", {}, ...rows.map((row) => html("tr", {}, ...row.map(cell))))));
}

// Maps the finite values, and zero, onto a span of pixels.
function scale(values, from, to) {
  const finite = values.filter(Number.isFinite);
  const low = Math.min(0, ...finite), high = Math.max(0, ...finite);
  const at = (value) => from + ((to - from) * ((Number.isFinite(value) ? value : 0) - low)) / (high - low || 1);
  return { low, high, at };
}

function bar(x1, x2, y1, y2, title) {
  const box = { x: Math.min(x1, x2), y: Math.min(y1, y2), width: Math.abs(x2 - x1), height: Math.abs(y2 - y1) };
  return svg("rect", box, svg("title", {}, title));
}

const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);
const frame = (height, title, ...parts) => svg("svg", { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": title }, ...parts);

// Upright bars side by side. `marks` are [place counted in bars, text].
function drawColumns(description, [left, right], values, titles, marks) {
  const y = scale(values, 180, 24), step = (WIDTH - 2 * MARGIN) / values.length;
  return frame(204, description,
    label(MARGIN, 14, "start", cut(left, 50)), label(WIDTH - MARGIN, 14, "end", right),
    ...[y.low, y.high].flatMap((value) => [
      svg("line", { x1: MARGIN, x2: WIDTH - MARGIN, y1: y.at(value), y2: y.at(value) }),
      label(MARGIN - 8, y.at(value) + 4, "end", brief(value))]),
    ...values.map((value, i) => bar(MARGIN + i * step, MARGIN + (i + 1) * step - (step > 4), y.at(0), y.at(value), titles[i])),
    ...marks.map(([place, text]) => label(MARGIN + place * step, 198, "middle", cut(text, 20))));
}

const quartersOf = (count) => [...new Set([0, 1, 2, 3, 4].map((quarter) => Math.round((quarter * count) / 4)))];

function drawHistogram(title, rows) {
  const all = rows.map((row) => row.slice(-3).map(numberOf));
  const bins = all.filter(([low, high]) => Number.isFinite(low + high));
  if (!bins.length) return "";
  const places = quartersOf(bins.length), edges = places.map((i) => bins[i]?.[0] ?? bins[i - 1][1]);
  // A narrow range far from zero needs all its digits.
  const edgeText = new Set(edges.map(brief)).size === edges.length ? brief : String;
  const outside = all.filter((bin) => !Number.isFinite(bin[0] + bin[1]) && bin[2])
    .map(([low, high, count]) => (Number.isFinite(low) ? `${brief(count)} from ${edgeText(low)} up` : `${brief(count)} below ${edgeText(high)}`));
  return drawColumns(`Histogram ${title}`, [title, outside.join(", ")], bins.map((bin) => bin[2]),
    bins.map(([low, high, count]) => `${low} to ${high}: ${count}`), places.map((place, i) => [place, edgeText(edges[i])]));
}

function drawHistograms(rows) {
  const groups = new Map();
  for (const row of rows) {
    const key = JSON.stringify(row.slice(0, -3));
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(row);
  }
  return html("div", {}, ...[...groups.values()].slice(0, MOST_HISTOGRAMS)
    .map((group) => drawHistogram(group[0].slice(0, -3).map(textOf).join(", "), group)),
  groups.size > MOST_HISTOGRAMS ? html("p", { class: "quiet" }, `The first ${MOST_HISTOGRAMS} of ${groups.size} histograms.`) : "");
}

function drawBars(title, labels, values) {
  if (values.length > MOST_BARS)
    return drawColumns(title, ["", ""], values.map(numberOf), values.map((value, i) => `${labels[i]}: ${textOf(value)}`),
      quartersOf(values.length - 1).map((i) => [i + 0.5, labels[i]]));
  const x = scale(values.map(numberOf), 3 * MARGIN, WIDTH - 2 * MARGIN);
  return frame(22 * values.length, title, ...values.flatMap((value, i) => [
    label(3 * MARGIN - 8, 22 * i + 15, "end", cut(labels[i], 24)),
    bar(x.at(0), x.at(numberOf(value)), 22 * i + 3, 22 * i + 19, `${labels[i]}: ${textOf(value)}`),
    label(Math.max(x.at(0), x.at(numberOf(value))) + 6, 22 * i + 15, "start", Number.isFinite(numberOf(value)) ? brief(numberOf(value)) : textOf(value))]));
}

// `keyCount` columns of keys come first, if the plan was a grouping.
export function drawChart(columns, rows, keyCount) {
  if (columns.slice(-3).map((column) => column.name).join() === "low,high,count") return drawHistograms(rows);
  const measures = [...columns.keys()].filter((i) => i >= keyCount && isNumeric(columns[i]));
  if (!keyCount || !measures.length || rows.length < 2) return "";
  const labels = rows.map((row) => row.slice(0, keyCount).map(textOf).join(", "));
  const choice = html("select", { "aria-label": "Column to chart" }, ...measures.map((i) => html("option", { value: i }, columns[i].name)));
  const chart = html("div", {});
  choice.onchange = () => chart.replaceChildren(drawBars(columns[choice.value].name, labels, rows.map((row) => row[choice.value])));
  choice.onchange();
  return html("div", {}, choice, chart);
}
