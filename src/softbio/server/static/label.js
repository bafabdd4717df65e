// The label page. The server holds all the state; this shows it, and sends each action in order.

import { byId, element, notify, requestJson } from "./shared.js";
import { showTraining } from "./label-training.js";

const POLL_MS = 1500;
const grid = byId("grid");
const zoom = byId("zoom");
let state = null;
let current = 0; // the tile that keys act on
let queue = Promise.resolve();

const view = () => (["#review", "#train", "#setup"].includes(location.hash) ? location.hash : "#label");
const isAge = () => state.task.name === "age";
const isOpen = (card) => !card.label && !card.skipped;
const count = (number) => number.toLocaleString("en");
// A guess whose picture has not appeared cannot have been checked.
const isVisible = (card) => grid.querySelector(`[data-id="${card.id}"] img`)?.naturalWidth > 0;
const openGuesses = () => state.cards.filter((card) => isOpen(card) && card.guess);

/** Run `action` after every earlier one, so that fast typing loses and reorders nothing. */
function enqueue(action, { quiet = false } = {}) {
  queue = queue.then(async () => {
    try {
      await action();
      if (!quiet || byId("error").dataset.quiet === "true") notify(byId("error"), "");
    } catch (error) {
      notify(byId("error"), error.message[0].toUpperCase() + error.message.slice(1));
      byId("error").dataset.quiet = quiet;
    }
  });
}

async function send(name, body = {}) {
  state = await requestJson(`/api/${name}`, "POST", body);
  render();
}

async function refresh() {
  state = await requestJson("/api/state");
  render();
}

// Showing

function render() {
  const shown = state.task ? view() : "#setup";
  byId("setup").hidden = shown !== "#setup";
  byId("tabs").hidden = shown === "#setup";
  byId("training").hidden = shown !== "#train";
  byId("labelling").hidden = !["#label", "#review"].includes(shown);
  notify(byId("problem"), state.status.problem);
  if (!state.task) return;
  for (const tab of byId("tabs").children) {
    if (tab.hash === shown) tab.setAttribute("aria-current", "page");
    else tab.removeAttribute("aria-current");
  }
  notify(byId("suspects"), state.status.suspects ? String(state.status.suspects) : "");
  showFigures();
  showTiles();
  showActions();
  showTraining(state);
}

function hint() {
  if (state.review) return "Your other labels suggest that these may be wrong. Change any that are.";
  if (!state.cards.length) return "";
  if (!state.cards.some((card) => card.guess)) {
    return "Answer each image. Guesses follow once there is enough to go on.";
  }
  return "These are the hard ones. Correct any wrong guess, then confirm to save them.";
}

function showFigures() {
  const { labelled, images, described, counts, score, problem } = state.status;
  byId("heading").textContent = state.review ? "Second look" : state.task.name.replaceAll("_", " ");
  byId("hint").textContent = hint();
  byId("labelled").textContent = `${count(labelled)} of ${count(images)}`;
  byId("counts").textContent = isAge()
    ? `in ${Object.keys(counts).length} of ${state.task.choices.length} bands`
    : state.task.choices.map((name) => `${name} ${count(counts[name] ?? 0)}`).join(" · ");
  const written = (value) => (isAge() ? value.toFixed(1) : (100 * value).toFixed(0));
  const unit = isAge() ? " years" : "%";
  byId("score-name").textContent = isAge() ? "Mean error so far" : "Accuracy so far";
  byId("score").textContent = score ? written(score.value) + unit : "–";
  byId("score-note").textContent = score
    ? `likely ${score.interval.map(written).join(" to ")}${unit}, from ${count(score.n)} blind`
    : "measured on the blind ones";
  byId("background").textContent =
    described < images && !problem ? `Studying images: ${Math.floor((100 * described) / images)}%` : "";
}

function showTiles() {
  const key = JSON.stringify([state.task.name, state.review, state.cards.map((card) => card.id)]);
  const isNew = grid.dataset.key !== key;
  if (isNew) {
    grid.dataset.key = key;
    grid.replaceChildren(...state.cards.map(makeTile));
  }
  state.cards.forEach((card, index) => updateTile(grid.children[index], card));
  if (isNew) {
    moveTo(Math.max(0, state.cards.findIndex(isOpen)));
    scrollTo(0, 0);
  }
  const [heading, text, link] = byId("nothing").children;
  byId("nothing").hidden = state.cards.length > 0;
  heading.textContent = state.review ? "No label looks wrong" : "Every image is labelled or skipped";
  text.textContent = state.review ? "Look again when you have labelled more." : "The next step is a model.";
  link.textContent = state.review ? "Label more" : "Train";
  link.href = state.review ? "#label" : "#train";
}

function makeTile(card, index) {
  const button = (attributes, content, action) => {
    const node = element("button", { tabindex: -1, ...attributes }, content);
    node.addEventListener("click", () => enqueue(action));
    return node;
  };
  const image = element("img", { src: `/images/${card.id}`, alt: card.name, title: card.name });
  const choices = isAge()
    ? ageControls(index)
    : state.task.choices.map((name) => button({ value: name }, name, () => answer(index, name)));
  return element(
    "li",
    { class: "tile", tabindex: -1, "data-id": card.id },
    button({ class: "picture" }, image, () => openZoom(index)),
    element("div", { class: "caption" }, element("span"), button({}, "Skip", () => skip(index))),
    element("div", { class: "choices" }, ...choices),
  );
}

function ageControls(index) {
  const input = element("input", { inputmode: "numeric", "aria-label": "Age", autocomplete: "off" });
  const options = state.task.choices.map((band) => element("option", {}, band));
  const bands = element("select", { "aria-label": "Age band", tabindex: -1 }, element("option", { value: "" }, "Band"), ...options);
  input.addEventListener("focus", () => {
    markCurrent(index);
    input.select();
  });
  input.addEventListener("change", () => saveTyped(index));
  bands.addEventListener("change", () => {
    const band = bands.value;
    bands.value = "";
    if (band) enqueue(() => answer(index, band));
  });
  return [input, bands];
}

function updateTile(tile, card) {
  const guessed = isOpen(card) && Boolean(card.guess);
  const disputed = state.review && Boolean(card.label) && card.label !== card.guess;
  const classes = { guessed, disputed, saved: Boolean(card.label) && !disputed, skipped: card.skipped };
  for (const [name, on] of Object.entries(classes)) tile.classList.toggle(name, on);
  let caption = card.blind ? "Blind" : "To answer";
  if (guessed) caption = "Guess";
  if (card.label) caption = disputed ? `${card.guess}?` : "✓ Saved";
  if (card.skipped) caption = "Skipped";
  tile.querySelector(".caption span").textContent = caption;
  for (const choice of tile.querySelectorAll(".choices button")) {
    choice.setAttribute("aria-pressed", choice.value === card.label);
    choice.classList.toggle("guess", guessed && choice.value === card.guess);
  }
  const input = tile.querySelector("input");
  if (!input) return;
  input.placeholder = guessed ? card.guess : "Age";
  input.classList.toggle("guess", guessed);
  // Only a changed label may replace the text, or a poll would erase what is being typed.
  if (input.dataset.label !== (card.label ?? "")) {
    input.value = input.dataset.label = input.dataset.sent = card.label ?? "";
  }
}

function showActions() {
  const guesses = openGuesses().length;
  const open = state.cards.filter(isOpen).length;
  let text = state.review ? "Keep these labels" : "Next images";
  if (open) text = `${open} to answer`;
  if (guesses) text = `Confirm ${guesses} ${guesses === 1 ? "guess" : "guesses"}`;
  byId("confirm").firstElementChild.textContent = text;
  byId("confirm").classList.toggle("primary", guesses > 0 || !open);
  byId("confirm").hidden = !state.cards.length;
  byId("undo").disabled = !state.status.can_undo;
  const keys = isAge()
    ? ["type 34 or 30-39, then ", element("kbd", {}, "Enter")]
    : state.task.choices.slice(0, 10).flatMap((name, at) => [element("kbd", {}, String((at + 1) % 10)), ` ${name}  `]);
  byId("answer-keys").replaceChildren(...keys);
}

// Acting

function markCurrent(index) {
  current = index;
  [...grid.children].forEach((tile, at) => tile.classList.toggle("current", at === index));
}

function moveTo(index, options = {}) {
  const tile = grid.children[index];
  if (!tile) return;
  markCurrent(index);
  if (zoom.open) return openZoom(index);
  // On a touch screen, focusing the age would cover the images with a keyboard.
  const input = matchMedia("(pointer: coarse)").matches ? null : tile.querySelector("input");
  (input ?? tile).focus(options);
}

async function answer(index, label) {
  await send("answers", { labels: { [state.cards[index].id]: label } });
  moveTo(Math.min(index + 1, state.cards.length - 1));
}

/** Save the age typed on a tile, if it is new. Says whether it was. */
function saveTyped(index) {
  const input = grid.children[index]?.querySelector("input");
  const text = input?.value.trim();
  if (!text || text === input.dataset.sent) return false;
  input.dataset.sent = text;
  const labels = { [state.cards[index].id]: text };
  enqueue(async () => {
    try {
      await send("answers", { labels });
    } catch (error) {
      input.value = input.dataset.sent = input.dataset.label;
      moveTo(index);
      throw error;
    }
  });
  return true;
}

async function skip(index) {
  await send("skip", { id: state.cards[index].id });
  moveTo(Math.min(index + 1, state.cards.length - 1));
}

async function confirmOne() {
  const card = state.cards[current];
  if (isOpen(card) && card.guess && isVisible(card)) await answer(current, card.guess);
  else moveTo(current + 1);
}

/** Save the guesses on show. If that leaves nothing to answer, go on to the next images. */
async function confirmAll() {
  const guesses = openGuesses().filter(isVisible);
  if (guesses.length) {
    await send("answers", { labels: Object.fromEntries(guesses.map((card) => [card.id, card.guess])) });
  }
  const open = state.cards.findIndex(isOpen);
  if (open >= 0) moveTo(open);
  else await send("page", { review: state.review });
}

async function undo() {
  const before = state.cards;
  await send("undo");
  history.replaceState(null, "", state.review ? "#review" : "#label");
  render();
  const same = (card, at) => card.label === before[at]?.label && card.skipped === before[at]?.skipped;
  if (before[0]?.id === state.cards[0]?.id) moveTo(state.cards.findIndex((card, at) => !same(card, at)));
}

function openZoom(index) {
  markCurrent(index);
  zoom.querySelector("img").src = `/images/${state.cards[index].id}?whole=true`;
  zoom.querySelector("span").textContent = state.cards[index].name;
  if (!zoom.open) zoom.showModal();
}

/** Ask for the other kind of page when the tab no longer matches it. */
async function followTab() {
  const review = view() === "#review";
  if (state.task && ["#label", "#review"].includes(view()) && review !== state.review) await send("page", { review });
  render();
  if (!byId("labelling").hidden) moveTo(current, { preventScroll: true });
}

function actionFor(event) {
  const across = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
  if (step) return () => moveTo(current + step);
  // With Shift too, as a French keyboard needs it for digits.
  const digit = isAge() ? null : (/^\d$/.exec(event.key) ?? /(?<=^Digit)\d$/.exec(event.code));
  const label = digit && state.task.choices[(Number(digit[0]) + 9) % 10];
  if (label) return () => answer(current, label);
  return {
    enter: confirmAll,
    " ": confirmOne,
    s: () => skip(current),
    z: () => (zoom.open ? zoom.close() : openZoom(current)),
  }[event.key.toLowerCase()];
}

function onKey(event) {
  if (byId("labelling").hidden || event.altKey || event.target.matches("select")) return;
  const key = event.key.toLowerCase();
  const withControl = event.ctrlKey || event.metaKey;
  const isUndo = key === (withControl ? "z" : "u");
  const pressesControl = ["enter", " "].includes(key) && event.target.matches(":is(a, button):not(.tile *, #zoom *):focus-visible");
  if (!isUndo && (withControl || pressesControl || !state.cards.length)) return;
  const action = isUndo ? undo : actionFor(event);
  if (!action) return;
  event.preventDefault();
  if (event.repeat && !key.startsWith("arrow")) return; // a held key would answer unseen images
  // The next digits must land in the next tile at once, before the server has answered.
  if (["enter", " "].includes(key) && saveTyped(current)) moveTo(current + 1);
  else if (isAge() && key.startsWith("arrow")) action();
  else enqueue(action);
}

const setup = byId("setup");
const showOther = () => (byId("other").hidden = setup.elements.kind.value !== "other");
setup.addEventListener("change", showOther);
setup.addEventListener("submit", (event) => {
  event.preventDefault();
  const { kind, task, classes } = setup.elements;
  const form = kind.value === "other" ? { name: task.value, classes: classes.value.split(",") } : { name: kind.value };
  enqueue(async () => {
    await send("task", form);
    location.hash = "#label";
  });
});
const actions = { confirm: confirmAll, undo, train: () => send("train"), stop: () => send("stop") };
for (const [id, action] of Object.entries(actions)) {
  // The second click of a double one would confirm guesses that nobody has seen.
  byId(id).addEventListener("click", (event) => (id === "undo" || event.detail < 2) && enqueue(action));
}
zoom.addEventListener("click", () => zoom.close());
zoom.addEventListener("close", () => moveTo(current));
addEventListener("keydown", onKey);
addEventListener("hashchange", () => enqueue(followTab));

function poll() {
  if (!document.hidden) enqueue(refresh, { quiet: true });
  queue.then(() => setTimeout(poll, POLL_MS));
}
showOther();
enqueue(() => refresh().then(followTab));
setTimeout(poll, POLL_MS);
