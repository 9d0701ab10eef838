// Draws the series that the reader picks, and makes the downloads. Users' text only ever goes into textContent.
const picker = document.getElementById("picker");
const part = (name) => picker.querySelector(`[data-part=${name}]`);
const [select, search, chart] = ["select", "search", "chart"].map(part);

const bytes = Uint8Array.from(atob(picker.dataset.gzip), (character) => character.charCodeAt(0));
const data = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
const curves = data.curves.map((row) => Object.fromEntries(data.fields.map((field, place) => [field, row[place]])));

function add(tag, attributes, text = "") {
  const element = chart.appendChild(document.createElementNS(chart.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
}

function ticks(low, high) {
  const rough = (high - low) / 5, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough), first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

function draw() {
  const curve = curves[select.value];
  chart.replaceChildren();
  part("summary").textContent = curve ? curve.summary : "No series has such a name.";
  if (!curve?.mean.length) return;
  const known = [...curve.past, ...curve.mean, ...curve.low, ...curve.high].filter((value) => value !== null);
  const low = Math.min(...known), high = Math.max(...known) > low ? Math.max(...known) : low + 1;
  const labels = ticks(low, high).map((value) => [value, value.toLocaleString("en", { maximumSignificantDigits: 6 })]);
  const { width, height } = chart.getBoundingClientRect();
  const left = 10 + 7 * Math.max(...labels.map(([, label]) => label.length)), right = width - 8, bottom = height - 24;
  const origin = curve.past.length, steps = origin + curve.mean.length;
  const x = (step) => left + ((right - left) * (step + 0.5)) / steps;
  const y = (value) => bottom - ((bottom - 20) * (value - low)) / (high - low);
  // A line begins afresh after a gap. "h0" leaves a dot where it has a single point.
  const line = (values, start) => values
    .map((value, step) => (value === null ? "" : `${(values[step - 1] ?? null) === null ? "M" : "L"}${x(start + step)} ${y(value)}h0`))
    .join("");
  const edge = (values) => [[x(origin - 0.5), values[0]], ...values.map((value, step) => [x(origin + step), value]), [right, values.at(-1)]]
    .map(([at, value]) => `${at},${y(value)}`);

  for (const [value, label] of labels) {
    add("path", { class: "grid", d: `M${left} ${y(value)}H${right}` });
    add("text", { x: left - 5, y: y(value) + 4, "text-anchor": "end" }, label);
  }
  add("polygon", { class: "band", points: [...edge(curve.high), ...edge(curve.low).reverse()].join(" ") });
  add("path", { class: "past", d: line(curve.past, 0) });
  add("path", { class: "mean", d: line(curve.mean, origin) });
  add("text", { x: right, y: 12, "text-anchor": "end" }, `forecast from ${curve.times[0]}`);
  add("text", { x: left, y: height - 5 }, curve.since);
  add("text", { x: right, y: height - 5, "text-anchor": "end" }, curve.times.at(-1));
}

function list() {
  const wanted = search.value.toLowerCase();
  const options = document.createDocumentFragment();
  curves.forEach(({ id }, place) => id.toLowerCase().includes(wanted) && options.append(new Option(id, place)));
  select.replaceChildren(options);
  draw();
}

// A spreadsheet would run a cell such as =A1, so it gets an apostrophe. Signed numbers stay as they are.
function cell(value) {
  if (typeof value !== "string") return value ?? "";
  const text = /^[=+\-@\t\r]./s.test(value) && !/^.\d*\.?\d+$/.test(value) ? `'${value}` : value;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function download(name, rows) {
  const file = new Blob(["\ufeff", ...rows.map((row) => `${row.map(cell).join(",")}\n`)], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: `${picker.dataset.name}-${name}.csv` }).click();
}

part("table").onclick = () => download("series", [data.table.columns, ...data.table.data]);
part("steps").onclick = () => download("steps", [
  ["id", "time", "mean", "low", "high"],
  ...curves.flatMap(({ id, times, mean, low, high }) => times.map((time, step) => [id, time, mean[step], low[step], high[step]])),
]);

const places = new Map(curves.map(({ id }, place) => [id, place]));
for (const first of document.querySelectorAll("table.series td:first-child")) {
  const id = first.textContent;
  if (!places.has(id)) continue;
  const button = Object.assign(document.createElement("button"), { textContent: id });
  button.onclick = () => {
    search.value = "";
    list();
    select.value = places.get(id);
    draw();
    picker.scrollIntoView();
  };
  first.replaceChildren(button);
}

search.oninput = list;
select.onchange = draw;
window.addEventListener("resize", draw);
list();
