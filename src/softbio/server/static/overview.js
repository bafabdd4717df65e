// The dashboard's five charts, from one answer of /data/overview.
import { bandedLine, columnChart, heatMap, showMessage, stackedBars, ticksTo } from "./charts.js";
import { byId, element } from "./shared.js";
import { clock, count, day, interval, percent, plural } from "./words.js";

const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const WHOLLY_WATCHED = 0.97; // a restart's few seconds are not worth a mark
const TOO_FEW = "Shown once a camera has five or more visitors in a period.";
const compact = new Intl.NumberFormat("en", { notation: "compact" });

/** A row's age bands, each with its name and its people; none if they are left out. */
export function ageBands(row) {
  const keys = Object.keys(row).filter((key) => key.startsWith("age_") && row[key] != null);
  return keys.map((key) => {
    const band = key.slice("age_".length);
    const name = band.replace("_up", "+").replace("_", "–");
    return { name, people: row[key], female: row[`female_${band}`], male: row[`male_${band}`] };
  });
}

export function drawOverview({ summary, bars, heat }, step) {
  const overTime = timeAxis(bars, step);
  drawVisitors(summary, overTime);
  drawShare(summary, overTime);
  drawAges(ageBands(summary));
  drawFlow(summary, overTime);
  heatMap(byId("heat"), {
    title: "Visitors by weekday and hour",
    values: heat,
    rowNames: WEEKDAYS,
    describe: (weekday, hour) => {
      const mean = heat[weekday][hour];
      return `${WEEKDAYS[weekday]} ${hour}:00\n${mean == null ? "Not watched" : `${mean} visitors on average`}`;
    },
  });
}

/** What the charts over time share: their columns, labels and gaps, and how a reading begins. */
function timeAxis(bars, step) {
  const short = (bar) => day(bar.time, { day: "numeric", month: "short" });
  const atMidnight = (bar) => clock(bar.time) === "00:00" && day(bar.time, { weekday: "short", day: "numeric" });
  const heading = {
    hour: (bar) => `${day(bar.time)}, ${clock(bar.time)}`,
    day: (bar) => day(bar.time),
    week: (bar) => `Week of ${short(bar)}`,
  }[step];
  const isOneDay = bars.length <= 25;
  const unwatched = (bar) => (bar.future || bar.watched >= WHOLLY_WATCHED ? 0 : 1 - bar.watched);
  return {
    items: bars,
    name: step !== "hour" ? short : isOneDay ? (bar) => clock(bar.time) : atMidnight,
    unwatched,
    reading: (lines) => (bar) => {
      if (bar.faces == null) return `${heading(bar)}\n${bar.future ? "Still to come" : "Not watched"}`;
      const partly = unwatched(bar) && `Watched ${percent(bar.watched)} of the time`;
      return [heading(bar), ...lines(bar), partly].filter(Boolean).join("\n");
    },
  };
}

const highest = (items, read) => items.reduce((most, item) => Math.max(most, read(item) ?? 0), 0);

function drawVisitors(summary, overTime) {
  const small = summary.too_small ? `, and ${plural(summary.too_small, "face")} too small to count` : "";
  byId("visitors-note").textContent = `${count(summary.faces)} in this range${small}`;
  columnChart(byId("visitors"), {
    ...overTime,
    title: "Visitors over time",
    ticks: ticksTo(highest(overTime.items, (bar) => bar.faces)),
    format: compact.format,
    marks: stackedBars(({ faces, female, male }) => ({ female, male, other: Math.max(0, faces - female - male) })),
    describe: overTime.reading((bar) => [
      plural(bar.faces, "visitor"),
      bar.female != null && `About ${count(bar.female)} female, ${count(bar.male)} male`,
    ]),
  });
}

function drawShare(summary, overTime) {
  const known = summary.female_share != null;
  byId("share-note").textContent = known ? `${percent(summary.female_share)} in this range (${interval(summary)})` : "";
  if (overTime.items.every((bar) => bar.female_share == null)) return showMessage(byId("share"), TOO_FEW);
  columnChart(byId("share"), {
    ...overTime,
    title: "Female share over time",
    ticks: [0, 0.25, 0.5, 0.75, 1],
    format: percent,
    marks: bandedLine((bar) => [bar.female_share, bar.female_low, bar.female_high]),
    describe: overTime.reading((bar) => [
      bar.female_share == null ? "Left out, as it could tell on too few people" : `${percent(bar.female_share)} female (${interval(bar)})`,
    ]),
  });
}

function drawAges(bands) {
  const everyone = bands.reduce((sum, band) => sum + band.people, 0);
  if (!everyone) return showMessage(byId("ages"), TOO_FEW);
  const share = (people) => (100 * people) / everyone;
  columnChart(byId("ages"), {
    title: "Visitors by age",
    items: bands,
    name: (band) => band.name,
    ticks: ticksTo(share(highest(bands, (band) => band.people))),
    format: (value) => `${value}%`,
    marks: stackedBars((band) =>
      band.female == null ? { other: share(band.people) } : { female: share(band.female), male: share(band.male) }),
    describe: (band) =>
      `Age ${band.name}\n${percent(band.people / everyone)} of visitors` +
      (band.female == null ? "" : `\nAbout ${count(band.female)} female, ${count(band.male)} male`),
  });
}

function drawFlow(summary, overTime) {
  const crossed = summary.in || summary.out;
  byId("flow-note").textContent = crossed ? `${count(summary.in)} in, ${count(summary.out)} out` : "";
  if (!crossed) {
    const link = element("a", { href: "/setup" }, "Draw a line");
    return showMessage(byId("flow"), "Nobody crossed a line in this range. ", link, " to count each way.");
  }
  const upward = ticksTo(highest(overTime.items, (bar) => Math.max(bar.in, bar.out)), 2);
  columnChart(byId("flow"), {
    ...overTime,
    title: "In and out over time",
    ticks: [...upward.slice(1).reverse().map((tick) => -tick), ...upward],
    format: (value) => compact.format(Math.abs(value)),
    marks: stackedBars((bar) => ({ in: bar.in, out: -bar.out })),
    describe: overTime.reading((bar) => [`${count(bar.in)} in, ${count(bar.out)} out`]),
  });
}
