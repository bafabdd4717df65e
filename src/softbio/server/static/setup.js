// The set-up page: a line or zone to drag on the camera's picture, and the count that follows.
import { byId, element, notify, request, requestJson } from "./shared.js";
import { sentence, stateBadge } from "./words.js";

const REFRESH_MS = 1000;
const KEY_STEP = 0.01; // of the frame; five times that with Shift
const STARTING_POINTS = {
  none: [],
  line: [[0.5, 0.1], [0.5, 0.9]],
  zone: [[0.3, 0.2], [0.7, 0.2], [0.7, 0.8], [0.3, 0.8]],
};
const MOVING = "Drag it or its handles, or move a handle with Tab and the arrow keys.";
const INSTRUCTIONS = {
  none: "Everyone whose face is seen counts once. Choose a line or a zone to count only at one place.",
  line: `A face counts when it crosses the line, so draw it where heads pass. ${MOVING}`,
  zone: `A face counts when it enters the zone, so draw it around heads, not on the floor. ${MOVING}`,
};
const [camera, stage] = [byId("camera"), byId("stage")];
const kinds = [...byId("kinds").children];
let draft = null; // {kind, points}, in fractions of the frame
let saved = null;
let baseline = null; // the running counts when the page opened or the place was saved

const address = (name) => `/data/${name}?${new URLSearchParams({ camera: camera.value })}`;
const isChanged = () => JSON.stringify(draft) !== JSON.stringify(saved);

function placeOf({ line, zone }) {
  if (line) return { kind: "line", points: [line.slice(0, 2), line.slice(2)] };
  return { kind: zone ? "zone" : "none", points: zone ?? [] };
}

function edit(place) {
  draft = place;
  byId("status").textContent = isChanged() ? "Not saved yet" : "";
  draw();
}

/** Move some of the points from where they were, keeping all of them within the frame. */
function shift(points, indices, offset) {
  const allowed = offset.map((distance, axis) => {
    const moving = indices.map((index) => points[index][axis]);
    return Math.max(-Math.min(...moving), Math.min(distance, 1 - Math.max(...moving)));
  });
  const moved = (point) => point.map((value, axis) => Math.abs(Math.round(1000 * (value + allowed[axis])) / 1000));
  edit({ ...draft, points: points.map((point, index) => (indices.includes(index) ? moved(point) : point)) });
}

function drag(start, indices) {
  const { points } = draft;
  const { width, height } = stage.getBoundingClientRect();
  stage.setPointerCapture(start.pointerId);
  stage.onpointermove = (event) =>
    shift(points, indices, [(event.clientX - start.clientX) / width, (event.clientY - start.clientY) / height]);
  stage.onlostpointercapture = () => (stage.onpointermove = null);
}

function handle(index) {
  const button = element("button", { class: "handle" });
  button.onpointerdown = (event) => drag(event, [index]);
  button.onkeydown = (event) => {
    const direction = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!direction) return;
    event.preventDefault();
    shift(draft.points, [index], direction.map((sign) => sign * KEY_STEP * (event.shiftKey ? 5 : 1)));
  };
  return button;
}

/** "In" is on the left of someone who walks from the line's first point to its second. */
function sideLabels([[x1, y1], [x2, y2]]) {
  const reach = 34 / (Math.hypot(x2 - x1, y2 - y1) || 1);
  return Object.entries({ In: reach, Out: -reach }).map(([name, side]) =>
    element("text", { x: (x1 + x2) / 2 + side * (y2 - y1), y: (y1 + y2) / 2 - side * (x2 - x1) }, name));
}

function draw() {
  if (!draft) return;
  const { kind, points } = draft;
  const pixels = points.map(([x, y]) => [x * stage.clientWidth, y * stage.clientHeight]);
  const outline = (role) => element("polygon", { points: pixels.join(" "), class: role });
  byId("shape").replaceChildren(outline("outline"), ...(kind === "line" ? sideLabels(pixels) : []), outline("grip"));
  const handles = byId("handles");
  if (handles.children.length !== points.length) handles.replaceChildren(...points.map((_, index) => handle(index)));
  points.forEach(([x, y], index) => {
    const where = `${Math.round(100 * x)}% across, ${Math.round(100 * y)}% down`;
    Object.assign(handles.children[index].style, { left: `${100 * x}%`, top: `${100 * y}%` });
    handles.children[index].setAttribute("aria-label", `Point ${index + 1}, ${where}`);
  });
  for (const button of kinds) button.setAttribute("aria-pressed", button.dataset.kind === kind);
  byId("instructions").textContent = INSTRUCTIONS[kind];
  byId("swap").hidden = kind !== "line";
  byId("add").hidden = byId("remove").hidden = kind !== "zone";
  byId("remove").disabled = points.length <= 3;
  byId("save").disabled = byId("undo").disabled = !isChanged();
}

function showLive(live) {
  if (!saved) edit((saved = placeOf(live)));
  if (!baseline || live.counts.faces < baseline.faces) baseline = live.counts;
  for (const name of ["faces", "in", "out"]) byId(`count-${name}`).textContent = live.counts[name] - baseline[name];
  for (const count of document.querySelectorAll(".for-line")) count.hidden = saved.kind !== "line";
  byId("state").replaceChildren(stateBadge(live.health.state));
  notify(byId("hints"), live.health.hints.map(sentence).join(" "));
}

async function refresh() {
  const asked = camera.value;
  let cause = null;
  try {
    const live = await requestJson(address("live"));
    if (asked !== camera.value) return;
    showLive(live);
    const picture = await (await request(address("still"))).blob();
    if (asked !== camera.value) return;
    URL.revokeObjectURL(byId("still").src);
    byId("still").src = URL.createObjectURL(picture);
  } catch (error) {
    cause = sentence(error.message);
  }
  stage.hidden = Boolean(cause);
  byId("no-picture").hidden = !cause;
  byId("no-picture-cause").textContent = cause;
}

async function keepRefreshing() {
  if (!document.hidden) await refresh();
  setTimeout(keepRefreshing, REFRESH_MS);
}

byId("save").onclick = async () => {
  const place = { none: {}, line: { line: draft.points.flat() }, zone: { zone: draft.points } }[draft.kind];
  try {
    const live = await requestJson(address("place"), "PUT", place);
    saved = baseline = null;
    showLive(live);
    notify(byId("problem"), null);
    byId("status").textContent = `Saved in ${byId("status").dataset.file}`;
  } catch (error) {
    notify(byId("problem"), `It was not saved: ${error.message}.`);
  }
};
byId("undo").onclick = () => edit(saved);
byId("swap").onclick = () => edit({ ...draft, points: [...draft.points].reverse() });
byId("remove").onclick = () => edit({ ...draft, points: draft.points.slice(0, -1) });
byId("add").onclick = () => {
  const { points } = draft;
  const between = points[0].map((value, axis) => Math.round(500 * (value + points.at(-1)[axis])) / 1000);
  edit({ ...draft, points: [...points, between] });
};
byId("shape").onpointerdown = (event) => event.target.matches(".grip") && drag(event, [...draft.points.keys()]);
for (const button of kinds) {
  const { kind } = button.dataset;
  button.onclick = () => saved && kind !== draft.kind && edit(kind === saved.kind ? saved : { kind, points: STARTING_POINTS[kind] });
}
camera.onchange = () => {
  draft = saved = baseline = null;
  stage.hidden = byId("save").disabled = true;
  history.replaceState(null, "", `?${new URLSearchParams({ camera: camera.value })}`);
  refresh();
};
onbeforeunload = (event) => {
  if (isChanged()) event.preventDefault();
};
new ResizeObserver(draw).observe(stage);
camera.value = new URLSearchParams(location.search).get("camera");
camera.selectedIndex = Math.max(camera.selectedIndex, 0);
keepRefreshing();
