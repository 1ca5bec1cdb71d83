// The page of `bayesift serve`. All text enters it as text nodes, and never as markup.

const MOST_FIELDS = 60; // a model of more columns has the file first, and its form folded
const MOST_BARS = 8;
const MOST_CHOICES = 30; // a category of more levels is typed, with suggestions
const MOST_DRIFTED = 12;
const RATES = [0.01, 0.05, 0.1, 0.2];
const USUAL_RATE = 0.05;
const UNKNOWN = "like none that the model was trained on";

const $ = (id) => document.getElementById(id);
let model, file, inputs = [];
let token = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
const turns = { case: 0, file: 0 }; // a reply that a later request has overtaken is dropped

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}
const paragraph = (text, className = "") => make("p", { className }, text);
const heading = (text) => make("h3", {}, text);
const fill = (element, ...children) => element.replaceChildren(...children.filter(Boolean));
const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const digits = (x) => String(Number.isInteger(x) ? x : Number(x.toPrecision(4)));
const className = (label) => model.classes[model.labels.indexOf(label)] ?? String(label);

function percent(share) {
  if (share > 0.999) return "> 99.9%";
  return share < 0.001 ? "< 0.1%" : `${(100 * share).toFixed(1)}%`;
}

function listing(names, most, word = "and") {
  const shown = names.length > most ? [...names.slice(0, most), `${names.length - most} more`] : names;
  return shown.length > 1 ? `${shown.slice(0, -1).join(", ")} ${word} ${shown.at(-1)}` : shown[0];
}

/** Each row has a label, a share of the track, a figure and a style. Signed shares are -1 to 1. */
function bars(rows, signed = false) {
  const cells = rows.flatMap(({ label, share, figure, style = "" }) => {
    const bar = make("i", { className: style });
    bar.style.width = `${Math.abs(share) * (signed ? 50 : 100)}%`;
    if (signed) bar.style.marginLeft = `${50 + 50 * Math.min(share, 0)}%`;
    const track = make("span", { className: signed ? "track signed" : "track" }, bar);
    return [make("span", {}, label), track, make("span", {}, figure)];
  });
  return make("div", { className: "bars" }, ...cells);
}

function table(names, rows, label, style = "") {
  const line = (tag, cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
  const body = make("tbody", {}, ...rows.map((cells) => line("td", cells)));
  const box = { className: `table ${style}`, tabIndex: 0, role: "region", ariaLabel: label };
  return make("div", box, make("table", {}, make("thead", {}, line("th", names)), body));
}

async function ask(path, query = {}, body = undefined) {
  const headers = token ? { Authorization: `Bearer ${encodeURI(token)}` } : {};
  const request = { method: body ? "POST" : "GET", headers, body };
  const reply = await fetch(`${path}?${new URLSearchParams(query)}`, request).catch(() => {
    throw new Error(body instanceof File
      ? "The file could not be sent. If it has changed, choose it again; or the server has stopped."
      : "The server does not answer. It may have been stopped.");
  });
  if (reply.ok) return reply;
  const { detail } = await reply.json().catch(() => ({ detail: reply.statusText }));
  throw Object.assign(new Error(detail), { status: reply.status });
}

const chosen = (form) => Object.fromEntries([...new FormData($(form))].filter(([, value]) => value));

// The model

function showModel() {
  const { classes, columns, target } = model, alone = classes.length === 1;
  const title = alone ? `Is it like “${classes[0]}”?` : `Predict ${target ?? "the class"}`;
  document.title = $("title").textContent = title;
  const job = alone ? "tells whether a case is like its training cases"
    : `chooses between ${listing(classes.map((name) => `“${name}”`), 6)}`;
  $("summary").textContent = `This model ${job}, from ${count(columns.length, "column")}: `
    + `${listing(columns.map((c) => c.name), 6)}. `
    + `It was trained on ${count(model.rows, "case")}. ${model.decision ?? ""}`;
  fill($("record"), heading("How well it did"), ...record());
  inputs = columns.map(control);
  for (const [at, column] of columns.entries()) $("fields").append(field(column, inputs[at]));
  const wide = columns.length > MOST_FIELDS, summary = $("folded").firstElementChild;
  Object.assign(summary, { hidden: !wide, textContent: `Type the ${count(columns.length, "value")}` });
  $("folded").open = !wide;
  if (wide) $("case").before($("many"));
  $("file-hint").textContent = `A case in each row, under the model's column names. Up to ${model.most_bytes / 1e6} MB.`;
  offerRates("error_rate", model.calibrated && !alone, USUAL_RATE, "never say “unsure”",
    (rate) => `in at most about ${rate} of cases`);
  offerRates("unknown_rate", model.novelty, alone ? USUAL_RATE : "", "only if far from all training cases",
    (rate) => `if as unusual as ${rate} of ordinary cases`);
  $("caution").hidden = !$("rates").children.length;
}

function record() {
  if (!model.recall) {
    return [paragraph("Not known: the model holds no test result that applies. Ask its author.", "quiet")];
  }
  const floor = (share) => `${Math.floor(100 * share + 1e-9)}%`;
  const rows = model.recall.map((each, at) => ({ ...each, label: model.classes[at] }))
    .sort((a, b) => a.low - b.low);
  const shown = rows.slice(0, MOST_BARS).map(({ label, low, rows }) => (
    { label, share: low, style: "chosen", figure: rows ? `at least ${floor(low)}` : "untested" }));
  const text = "The share of each class that it recognises, judged on cases held out from training. "
    + "The figures allow for chance. "
    + (rows.length > MOST_BARS ? `These are the ${MOST_BARS} weakest classes. ` : "")
    + "It may do worse on cases from another place or time.";
  return [bars(shown), paragraph(text, "quiet")];
}

function offerRates(name, possible, usual, never, words) {
  const select = $("rates").elements[name], own = model[name];
  if (!possible) return select.parentElement.remove();
  if (!own) select.add(new Option(never, ""));
  for (const rate of [...new Set([...RATES, own ?? USUAL_RATE])].sort((a, b) => a - b)) {
    select.add(new Option(words(`${digits(100 * rate)}%`), rate));
  }
  select.value = own ?? usual;
}

// One case

function control({ kind, levels }, at) {
  const id = `field-${at}`;
  if (kind === "text") return make("textarea", { id, rows: 3 });
  if (!levels?.length || levels.length > MOST_CHOICES) return make("input", { id, spellcheck: false });
  return make("select", { id }, new Option("", ""), ...levels.map((level) => new Option(level, level)));
}

function field({ name, kind, levels, usual }, input) {
  const { id } = input, range = usual && `Usually ${[...new Set(usual)].join(" to ")}`;
  const hint = range ?? { number: "A number", date: "A date, like 2024-01-31" }[kind];
  const box = make("div", { className: `field ${kind}` }, make("label", { htmlFor: id }, name), input,
    make("small", { id: `${id}-hint` }, hint),
    make("p", { id: `${id}-error`, className: "error", role: "alert" }));
  input.setAttribute("aria-describedby", `${id}-hint ${id}-error`);
  if (levels?.length > MOST_CHOICES) {
    input.setAttribute("list", `${id}-levels`);
    box.append(make("datalist", { id: `${id}-levels` }, ...levels.map((level) => new Option(level, level))));
  }
  return box;
}

function clearMistakes() {
  for (const message of $("form").querySelectorAll(".error")) message.textContent = "";
  for (const input of inputs) input.removeAttribute("aria-invalid");
}

/** Beside the field that the message quotes first, without what applies only to a file. */
function showMistake(message) {
  const quoted = /[Cc]olumn (['"])(.*?)\1[ ,.:]/.exec(message)?.[2];
  const input = inputs[model.columns.findIndex(({ name }) => name === quoted)];
  $(input ? `${input.id}-error` : "form-error").textContent = message.replace(" in row 1", "")
    .replace(/Correct the cell, or give --missing .* to treat it as missing/, "Correct it, or leave it empty");
  input?.setAttribute("aria-invalid", "true");
  input?.focus();
}

async function classify(moveFocus) {
  const turn = ++turns.case, values = inputs.map((input) => (input.value.trim() ? input.value : null));
  const row = Object.fromEntries(model.columns.map(({ name }, at) => [name, values[at]]));
  try {
    const query = { explain: model.classes.length > 1, ...chosen("rates") };
    const reply = await ask("predict", query, JSON.stringify([row])), [answer] = await reply.json();
    if (turn !== turns.case) return;
    const notices = JSON.parse(reply.headers.get("Bayesift-Notices") ?? "[]");
    if (values.every((value) => value === null)) notices.unshift("Every field is empty, so this says nothing of your case.");
    clearMistakes();
    fill($("answer"), ...verdict(answer), ...notices.map((text) => paragraph(text, "warning")),
      ...(model.classes.length > 1 ? [...probabilities(answer), ...points(answer), ...reasons(answer, values)] : []));
    $("answer").className = "";
    if (moveFocus) $("answer").focus();
  } catch (error) {
    if (turn !== turns.case) return;
    clearMistakes();
    fill($("answer"));
    $("answer").className = "";
    showMistake(error.message);
  }
}

function verdict({ prediction, status, candidates, distance }) {
  const name = className(prediction), big = (text) => paragraph(text, `verdict ${status}`);
  const far = distance === undefined ? null : paragraph(`Distance from the training cases: ${digits(distance)}`, "quiet");
  if (status === "unknown") {
    return [big("Unknown"), paragraph(`This case is ${UNKNOWN}. Check the values and their units`
      + (far ? "." : ", and do not rely on the figures below."), "warning"), far];
  }
  if (status === "unsure") {
    const others = listing(candidates.split(" | ").map((each) => `“${each}”`), 6, "or");
    return [big(`Unsure, leaning to ${name}`), paragraph(`It could be ${others}: the evidence does not settle it.`, "warning")];
  }
  const rule = far ? "This case is like the training cases." : model.decision;
  return [paragraph(model.target ?? "Class", "quiet"), big(name), rule && paragraph(rule), far];
}

function probabilities(answer) {
  const rows = model.classes.map((label) => {
    const share = answer[`p_${label}`], style = label === className(answer.prediction) ? "chosen" : "";
    return { label, share, style, figure: percent(share) };
  }).sort((a, b) => b.share - a.share);
  return [heading("Probabilities"), bars(rows.slice(0, MOST_BARS)),
    !model.calibrated && paragraph("These are not calibrated, and may be too sure.", "quiet")];
}

function points(answer) {
  const total = answer.points ?? answer[`points_${className(answer.prediction)}`];
  if (total === undefined) return [];
  const codes = Object.keys(answer).filter((key) => /^reason_\d+$/.test(key) && answer[key]).map((key) => answer[key]);
  return [heading(`Score: ${digits(total)} points`),
    codes.length && paragraph(`Reason codes, toward “${className(model.reason_codes_for)}”: ${codes.join(", ")}.`)];
}

function reasons(answer, values) {
  const rows = model.columns.map(({ name }, at) => {
    const value = answer[`words_${name}`] || (values[at] ?? "empty");
    const short = [...value].length > 40 ? `${[...value].slice(0, 38).join("")}…` : value;
    return { label: make("span", {}, name, make("small", {}, ` ${short}`)), nats: answer[`evidence_${name}`], empty: values[at] === null };
  }).filter(({ nats }) => Math.abs(nats) >= 0.05 || (model.columns.length > MOST_FIELDS && nats))
    .sort((a, b) => Math.abs(b.nats) - Math.abs(a.nats)).slice(0, MOST_BARS);
  if (!rows.length) return [heading("Reasons"), paragraph("No single value moves the answer much.", "quiet")];
  const longest = Math.max(Math.abs(rows[0].nats), 1);
  const outweighed = answer.log_odds > 0 && answer.prior > 0 && rows.reduce((sum, { nats }) => sum + nats, 0) < 0;
  const factor = (nats) => (nats > Math.log(1000) ? "1,000+" : Number(Math.exp(nats).toPrecision(nats < 0.1 ? 3 : 2)));
  const shown = rows.map(({ label, nats }) => ({
    label, share: nats / longest, style: nats > 0 ? "chosen" : "against",
    figure: `${nats > 0 ? "×" : "÷"}${factor(Math.abs(nats))}`,
  }));
  const [first, second] = [answer.prediction, answer.runner_up].map(className);
  const emptyCounts = rows.some(({ empty, nats }) => empty && Math.abs(nats) > Math.LN2);
  return [heading("Reasons"), bars(shown, true),
    emptyCounts && paragraph("Empty fields weigh on this answer. Fill them in if you can.", "warning"),
    paragraph(`Bars to the right speak for “${first}”, and to the left for “${second}”. The figure is the change in the odds.`
      + (outweighed ? ` “${first}” still leads, as it was the likelier before any value was known.` : ""), "quiet")];
}

// A file

async function send(format, explain = false) {
  if (file.size > model.most_bytes) {
    throw new Error(`${file.name} is larger than the ${model.most_bytes / 1e6} MB that this server takes. Split it into parts.`);
  }
  return ask("predict/file", { format, explain, name: file.name, ...chosen("reading"), ...chosen("rates") }, file);
}

async function preview(given = file) {
  if (!(file = given)) return;
  const turn = ++turns.file;
  $("file-name").textContent = file.name;
  $("file-error").textContent = "";
  fill($("preview"), paragraph("Reading…", "quiet"));
  try {
    const seen = await (await send("preview")).json();
    if (turn === turns.file) fill($("preview"), ...totals(seen), downloads(), ...drift(seen), ...firstRows(seen));
  } catch (error) {
    if (turn !== turns.file) return;
    fill($("preview"));
    $("file-error").textContent = error.message;
    $("reading-options").open ||= /--(sheet|no-header|header|separator|decimal|encoding|missing|transpose)/.test(error.message);
  }
}

function totals({ rows, predictions, statuses: { unsure, unknown }, notices, drift }) {
  const isRepeated = (text) => drift.length && text.includes("grossly from training");
  const shown = predictions.slice(0, MOST_BARS).map(([label, n]) => (
    { label: className(label), share: n / rows, figure: n.toLocaleString("en"), style: "chosen" }));
  return [heading(`${count(rows, "case")} classified`), model.classes.length > 1 && bars(shown),
    unsure && paragraph(`Unsure of ${count(unsure, "case")}, for which more than one class remains possible.`),
    unknown && paragraph(`Unknown: ${count(unknown, "case")}, ${UNKNOWN}.`),
    ...notices.filter((text) => !isRepeated(text)).map((text) => paragraph(text, "warning")),
    drift.length && paragraph("These cases differ from the training cases, as shown below. The answers may be off.", "warning")];
}

function drift({ drift: drifted }) {
  if (!drifted.length) return [paragraph("No column was found to differ from the training cases.", "quiet")];
  const rows = drifted.slice(0, MOST_DRIFTED).map(({ column, finding }) => [column, finding]);
  return [heading(`Drift: ${count(drifted.length, "column")} unlike the training cases`), table(["Column", "Finding"], rows, "Drift")];
}

function firstRows({ columns, first, rows }) {
  const cell = (value, at) => {
    if (typeof value !== "number") return String(value ?? "");
    return columns[at].startsWith("p_") && !Number.isInteger(value) ? percent(value) : String(Number.isInteger(value) ? value : Number(value.toFixed(3)));
  };
  return [heading(rows > first.length ? `The first ${first.length} answers` : "The answers"),
    table(columns, first.map((cells) => cells.map(cell)), "Answers", "answers")];
}

function downloads() {
  const explain = make("input", { type: "checkbox" });
  const button = (format, text, className = "") => make("button", {
    className, onclick: (event) => download(event.currentTarget, format, explain.checked) }, text);
  return make("div", { className: "downloads" }, button("xlsx", "Download as xlsx", "primary"), button("csv", "Download as CSV"),
    model.classes.length > 1 && make("label", {}, explain, " with the reasons"));
}

async function download(button, format, explain) {
  if (button.ariaBusy === "true") return;
  button.ariaBusy = "true";
  $("file-error").textContent = "";
  try {
    const name = `${file.name.replace(/\.[^.]*$/, "")}-answers.${format}`, content = await (await send(format, explain)).blob();
    // Without a byte-order mark, Excel takes UTF-8 for the local code page.
    const href = URL.createObjectURL(format === "csv" ? new Blob(["\ufeff", content], { type: "text/csv" }) : content);
    make("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    $("file-error").textContent = error.message;
    $("file-error").scrollIntoView({ block: "nearest" });
  }
  button.ariaBusy = "false";
}

// Starting

async function open() {
  try {
    model = await (await ask("model")).json();
  } catch (error) {
    $("gate").hidden = false;
    $("gate-error").textContent = error.status !== 401 ? error.message : token ? "That is not the token." : "";
    return $("token").focus();
  }
  showModel();
  $("gate").hidden = true;
  document.querySelector("main").hidden = false;
}

function on(target, type, handler) {
  target.addEventListener(type, (event) => {
    event.preventDefault();
    handler(event);
  });
}

on($("gate"), "submit", () => { token = $("token").value.trim(); open(); });
on($("form"), "submit", () => classify(true));
on($("form"), "input", () => $("answer").classList.toggle("stale", $("answer").hasChildNodes()));
$("form").addEventListener("reset", () => { turns.case++; clearMistakes(); fill($("answer")); $("answer").className = ""; });
on($("rates"), "change", () => { preview(); if ($("answer").hasChildNodes()) classify(false); });
on($("reading"), "change", () => preview());
on($("file"), "change", () => { preview($("file").files[0]); $("file").value = ""; });
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!model || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    $("drop").classList.toggle("over", type === "dragover");
    if (type !== "drop") return;
    preview(event.dataTransfer.files[0]);
    $("many").scrollIntoView();
  });
}
open();
