// Builds the page of `stoker report` from the JSON that report.c has embedded. A run's text reaches the
// page only as text nodes, and never reaches the chart library, whose labels are HTML.
"use strict";

const COLOURS = ["#0969da", "#d1600a", "#1a7f37", "#a23bc4", "#0a8f9c", "#9a6700", "#cf222e", "#59636e"];
const LEAST_EXPONENT = -44; // of a histogram's first digit
const runs = JSON.parse(document.getElementById("runs").textContent);
const charts = [];
const options = { logarithmic: false, smooth: true };

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function section(title, ...children) {
  document.body.append(element("h2", {}, title), ...children);
}

function colourOf(run) {
  return COLOURS[runs.indexOf(run) % COLOURS.length];
}

function inColour(run, text) {
  return element("span", { style: `color: ${colourOf(run)}` }, text);
}

function brief(value) {
  return typeof value === "number" && !Number.isInteger(value) ? String(Number(value.toPrecision(4))) : String(value ?? "");
}

function keysOf(objects) {
  return [...new Set(objects.flatMap((object) => Object.keys(object)))];
}

// A row for each key, and a column for each run.
function table(objects, { marksDifferences = false, only = () => true, format = String } = {}) {
  const rows = keysOf(objects).flatMap((key) => {
    const values = objects.map((object) => (Object.hasOwn(object, key) ? format(object[key] ?? "") : ""));
    const differs = new Set(values).size > 1;
    const cells = [key, ...values].map((text) => element("td", {}, text));
    const className = differs && marksDifferences ? "differs" : "";
    return values.some(Boolean) && only(differs) ? [element("tr", { className }, ...cells)] : [];
  });
  const names = runs.map((run) => element("th", {}, inColour(run, run.run)));
  const heading = runs.length > 1 && rows.length ? [element("tr", {}, element("th"), ...names)] : [];
  return element("table", {}, ...heading, ...rows);
}

function summaryOf(run) {
  return {
    state: `${run.state} at step ${run.step}`,
    trouble: run.trouble,
    ...Object.fromEntries(Object.entries(run.scores).map(([name, value]) => [name, brief(value)])),
    started: new Date(run.created * 1000).toLocaleString(),
    command: run.command,
    commit: run.code.commit && `${run.code.commit.slice(0, 12)} ${run.code.branch}${run.code.diff ? ", with changes" : ""}`,
    machine: [run.host, ...new Set(run.gpus ?? [])].join(", "),
    tags: run.tags.join(" "),
    notes: [run.note, ...run.notes.map((note) => note.text)].filter(Boolean).join(" / "),
  };
}

// Rows of a step and each run's value there. A value that was not finite is NaN, which leaves a gap.
function rowsOf(tag) {
  const rows = new Map();
  runs.forEach((run, column) => {
    const points = Object.hasOwn(run.curves, tag) ? run.curves[tag] : [];
    for (let i = 0; i < points.length; i += 2) {
      if (!rows.has(points[i])) rows.set(points[i], [points[i], ...runs.map(() => null)]);
      rows.get(points[i])[column + 1] = points[i + 1] ?? NaN;
    }
  });
  return [...rows.values()].sort((a, b) => a[0] - b[0]);
}

function styleOf(tag, rows) {
  const isNoisy = rows.length > 300 && !/\/lr($|\/)/.test(tag);
  return { logscale: options.logarithmic, rollPeriod: options.smooth && isNoisy ? Math.ceil(rows.length / 150) : 1 };
}

// Zooming into one chart zooms all of them.
function zoomAll(zoomed, low, high) {
  const dateWindow = zoomed.isZoomed("x") ? [low, high] : null;
  for (const { chart } of charts) if (chart !== zoomed) chart.updateOptions({ dateWindow });
}

function addChart(grid, tag, isWide) {
  const plot = element("div", { className: "chart" });
  const values = element("div", { className: "values" });
  grid.append(element("div", { className: isWide ? "wide" : "" }, element("h3", {}, tag), plot, values));
  return () => {
    const rows = rowsOf(tag);
    const chart = new Dygraph(plot, rows, {
      ...styleOf(tag, rows),
      labels: ["step", ...runs.map((_, i) => `run ${i}`)],
      colors: runs.map(colourOf),
      legend: "never",
      connectSeparatedPoints: true,
      drawPoints: rows.length < 60,
      pointSize: 2,
      strokeWidth: 1.5,
      gridLineColor: "#e3e7eb",
      xRangePad: 4,
      axes: { y: { axisLabelFormatter: brief, axisLabelWidth: 58 } },
      zoomCallback: (low, high) => zoomAll(chart, low, high),
      highlightCallback: (_, step, points) =>
        values.replaceChildren(
          element("span", {}, `step ${step}`),
          ...points.filter((point) => point.yval !== null).map((point) => inColour(runs[point.name.slice(4)], brief(point.yval))),
        ),
    });
    charts.push({ chart, tag, rows });
  };
}

function toggle(name, text) {
  const box = element("input", { type: "checkbox", checked: options[name] });
  box.onchange = () => {
    options[name] = box.checked;
    for (const { chart, tag, rows } of charts) chart.updateOptions(styleOf(tag, rows));
  };
  return element("label", {}, box, ` ${text}`);
}

function showCurves() {
  const order = [/^train\/loss$/, /^(valid|test)\//, /^(train|epoch|script)\//, /./];
  const rank = (tag) => order.findIndex((pattern) => pattern.test(tag));
  const tags = keysOf(runs.map((run) => run.curves)).sort((a, b) => rank(a) - rank(b));
  const [grid, more] = [element("div", { className: "grid" }), element("div", { className: "grid" })];
  const hint = element("span", { className: "faint" }, "Drag to zoom, and double-click to zoom out.");
  const folded = element("details", {}, element("summary", {}, "Speed and machine"), more);
  section("Curves", element("p", {}, toggle("smooth", "smooth"), toggle("logarithmic", "log axis"), hint), grid, folded);
  // A chart is drawn once its place has a size.
  const first = tags.filter((tag) => rank(tag) < 3).map((tag, i) => addChart(grid, tag, i === 0));
  const later = tags.filter((tag) => rank(tag) === 3).map((tag) => addChart(more, tag, false));
  first.forEach((draw) => draw());
  folded.ontoggle = () => later.splice(0).forEach((draw) => draw());
  folded.hidden = !later.length;
}

// Time runs to the right, and the magnitude upwards, from row `low` to row `high` of the digits.
function histogram(run, tag, snapshots, low, high) {
  const canvas = element("canvas", { className: "histogram", width: snapshots.length, height: high - low + 1 });
  const context = canvas.getContext("2d");
  context.fillStyle = colourOf(run);
  snapshots.forEach(([, digits], x) => {
    for (let row = low; row <= high; row++) {
      context.globalAlpha = digits[row] / 9;
      context.fillRect(x, high - row, 1, 1);
    }
  });
  return element("div", {}, element("h3", {}, tag), canvas);
}

function showHistograms(run) {
  const layers = Object.entries(run.histograms);
  const all = layers.flatMap(([, snapshots]) => snapshots);
  const high = Math.max(0, ...all.map(([, digits]) => digits.search(/[1-9]0*$/)));
  const low = Math.max(0, high - 27);
  const size = (row) => (2 ** (LEAST_EXPONENT + row)).toExponential(0);
  if (!layers.length) return;
  section(
    runs.length > 1 ? `Gradients of ${run.run}` : "Gradients",
    element("p", { className: "faint" }, `Time runs to the right. Magnitudes run from ${size(low)} at the bottom to ${size(high + 1)} at the top.`),
    element("div", { className: "grid small" }, ...layers.map(([tag, snapshots]) => histogram(run, tag, snapshots, low, high))),
  );
}

function findingOf(run, finding) {
  const place = finding.file ? `${finding.file}:${finding.line}  ` : "";
  return element(
    "div",
    { className: "finding" },
    element("h3", {}, runs.length > 1 ? inColour(run, `${run.run}  `) : "", place + finding.summary),
    finding.source ? element("pre", {}, finding.source.trim()) : "",
    element("div", {}, finding.evidence),
    element("div", { className: "faint" }, finding.fix),
  );
}

function showSettings() {
  const [settings, packages] = [runs.map((run) => run.settings), runs.map((run) => run.packages)];
  const folded = (title, content) => element("details", {}, element("summary", {}, title), content);
  if (runs.length > 1) section("Settings that differ", table(settings, { only: (differs) => differs }), folded("All settings", table(settings, { marksDifferences: true })));
  else section("Settings", table(settings));
  document.body.append(folded("Packages", table(packages, { marksDifferences: true })));
}

document.title = runs.map((run) => run.run).join(", ");
document.body.append(element("h1", {}, document.title), table(runs.map(summaryOf)));
const findings = runs.flatMap((run) => run.findings.map((finding) => findingOf(run, finding)));
if (findings.length) section("Findings", ...findings);
showCurves();
const steering = runs.flatMap((run) => run.steering.map((item) => element("div", {}, inColour(run, `step ${item.step}  `), item.text)));
if (steering.length) section("Done by hand", ...steering);
runs.forEach(showHistograms);
showSettings();
for (const run of runs) if (run.output) section(`Last output of ${run.run}`, element("pre", {}, run.output));
