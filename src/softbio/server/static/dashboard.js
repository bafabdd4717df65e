// The dashboard: its pickers, today's tiles and the cameras' health, kept fresh.
import { ageBands, drawOverview } from "./overview.js";
import { byId, element, notify, requestJson } from "./shared.js";
import { clock, count, interval, percent, plural, sentence, stateBadge } from "./words.js";

const HEALTH_MS = 5000;
const TOTALS_MS = 20000;
const DAY_MS = 86400000;
const PICKERS = ["camera", "first", "last", "step"];
const form = byId("range");
const { camera, first, last, step } = form.elements;
const presets = [...form.querySelectorAll("[data-days]")];
let newestRequest = 0;

const addDays = (date, days) => new Date(Date.parse(date) + days * DAY_MS).toISOString().slice(0, 10);

function choosePreset({ dataset }) {
  last.value = form.dataset.today;
  first.value = addDays(last.value, 1 - dataset.days);
  step.value = dataset.step;
}

/** Bring the controls in line with the chosen days. */
function settleControls() {
  const days = (Date.parse(last.value) - Date.parse(first.value)) / DAY_MS + 1;
  for (const option of step.options) option.disabled = days > option.dataset.mostDays && option !== step.lastElementChild;
  if (step.selectedOptions[0]?.disabled ?? true) step.value = [...step.options].find((option) => !option.disabled).value;
  for (const preset of presets) {
    preset.setAttribute("aria-pressed", last.value === form.dataset.today && days === Number(preset.dataset.days));
  }
  const every = step.value === "week" ? "day" : step.value;
  const range = { camera: camera.value, from: first.value, to: addDays(last.value, 1), every, format: "csv" };
  byId("download").href = `/v1/totals?${new URLSearchParams(range)}`;
}

async function refreshTotals(remember = false) {
  const thisRequest = ++newestRequest;
  try {
    if (!form.checkValidity()) throw new Error("choose a first and a last day");
    settleControls();
    const query = new URLSearchParams(new FormData(form));
    if (remember) history.replaceState(null, "", `?${query}`);
    const [today, overview] = await Promise.all([requestJson(`/data/today?${query}`), requestJson(`/data/overview?${query}`)]);
    if (thisRequest !== newestRequest) return;
    const watched = overview.summary.faces != null;
    byId("charts").hidden = !watched;
    byId("nothing").hidden = watched;
    notify(byId("range-problem"), null);
    showToday(today);
    if (watched) drawOverview(overview, query.get("step"));
  } catch (error) {
    if (thisRequest !== newestRequest) return;
    if (remember) byId("charts").hidden = byId("nothing").hidden = true; // they show another range
    notify(byId("range-problem"), `The totals could not be loaded: ${error.message}.`);
  }
}

function showToday({ summary, busiest_hour: busiest, last_week: lastWeek }) {
  const tile = (id, value, note) =>
    byId(`today-${id}`).replaceChildren(element("strong", {}, value ?? "–"), element("span", { class: "muted" }, note));
  const tooFew = summary.faces < 5 ? "Needs five visitors" : "Not shown";
  if (summary.faces == null) tile("visitors", null, "Nothing watched yet");
  else tile("visitors", count(summary.faces), lastWeek == null ? "So far" : `${count(lastWeek)} by now last week`);
  tile("busiest", busiest && clock(busiest.time), busiest ? plural(busiest.faces, "visitor") : "No visitors yet");
  if (summary.female_share == null) tile("share", null, tooFew);
  else tile("share", percent(summary.female_share), `95% interval: ${interval(summary)}`);
  const bands = ageBands(summary).sort((a, b) => b.people - a.people);
  const everyone = bands.reduce((sum, band) => sum + band.people, 0);
  tile("age", everyone ? bands[0].name : null, everyone ? `${percent(bands[0].people / everyone)} of visitors` : tooFew);
}

function cameraItem({ name, state, hints, local, frames_per_second: rate }) {
  const setUp = { href: `/setup?${new URLSearchParams({ camera: name })}`, "aria-label": `Set up ${name}` };
  const heading = element(
    "div",
    { class: "row" },
    element("strong", {}, name),
    stateBadge(state),
    rate > 0 && element("span", { class: "muted" }, `${plural(Math.round(rate), "frame")} a second`),
    local ? element("a", setUp, "Set up") : element("span", { class: "muted" }, "On another box"),
  );
  return element("li", {}, heading, ...hints.map((hint) => element("p", { class: "notice warning" }, sentence(hint))));
}

async function refreshHealth() {
  const summary = byId("health-summary");
  try {
    const { cameras, problems, today } = await requestJson("/data/health");
    if (today !== form.dataset.today) location.reload(); // a screen on the wall outlasts midnight
    notify(byId("problem"), problems.map(sentence).join(" "));
    const unwell = cameras.filter(({ state, hints }) => state !== "live" || hints.length).length;
    summary.className = `badge ${unwell ? "warning" : "good"}`;
    notify(summary, unwell ? `${plural(unwell, "camera")} to check` : `${plural(cameras.length, "camera")} live`);
    if (!byId("cameras").contains(document.activeElement)) byId("cameras").replaceChildren(...cameras.map(cameraItem));
  } catch (error) {
    summary.hidden = true;
    notify(byId("problem"), sentence(error.message));
  }
}

choosePreset(presets[1]);
const asked = new URLSearchParams(location.search);
for (const name of PICKERS.filter((name) => asked.has(name))) form.elements[name].value = asked.get(name);
for (const preset of presets) {
  preset.onclick = () => {
    choosePreset(preset);
    refreshTotals(true);
  };
}
form.onchange = camera.onchange = () => refreshTotals(true);
form.onsubmit = (event) => event.preventDefault();
refreshTotals();
refreshHealth();
setInterval(() => document.hidden || refreshTotals(), TOTALS_MS);
setInterval(() => document.hidden || refreshHealth(), HEALTH_MS);
