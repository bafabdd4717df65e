// The label page's last step: a training's progress, and then its scores and model.

import { byId, element, notify } from "./shared.js";

const HEADINGS = {
  none: "Train a model",
  running: "Training",
  done: "Your model is ready",
  failed: "The training failed",
  stopped: "The training was stopped",
};
const quoted = (path) => (/^[\w./\\:-]+$/.test(path) ? path : `"${path}"`);

function timeLeft(seconds) {
  if (seconds == null) return "";
  return seconds < 60 ? "under a minute left in this step" : `about ${Math.round(seconds / 60)} min left in this step`;
}

function explanation({ training, status }) {
  if (training.state === "running") return "You can go on labelling. New answers count in the next training.";
  if (training.state !== "done") {
    return (
      `A small model learns from your ${status.labelled} labels and from the unlabelled images. ` +
      "The blind answers are kept out, to calibrate and to test it. It takes some minutes."
    );
  }
  return training.scores
    ? "These scores are from blind images that it never saw. Brackets hold 95% intervals, which narrow as you label more."
    : "There were too few blind answers to test it. Label more, and train again.";
}

export function showTraining(state) {
  const { training } = state;
  const [running, done] = [training.state === "running", training.state === "done"];
  notify(byId("training-heading"), HEADINGS[training.state]);
  notify(byId("training-text"), explanation(state));
  notify(byId("training-error"), training.error);
  notify(byId("messages"), training.messages.join("\n"));
  byId("details").hidden = !training.messages.length;
  byId("running").hidden = byId("stop").hidden = !running;
  byId("finished").hidden = !done;
  byId("train").hidden = running;
  byId("train").textContent = training.state === "none" ? "Train" : "Train again";
  byId("train").classList.toggle("primary", !done);
  byId("stage").textContent = training.stage ?? "";
  byId("left").textContent = timeLeft(training.seconds_left);
  if (training.share == null) byId("bar").removeAttribute("value");
  else byId("bar").value = training.share;
  if (!done || byId("finished").dataset.run === training.run) return;

  byId("finished").dataset.run = training.run;
  byId("details").open = false;
  const row = ([name, value]) => element("tr", {}, element("th", { scope: "row" }, name), element("td", {}, value));
  byId("scores").replaceChildren(...(training.scores ?? []).map(row));
  notify(byId("warnings"), training.warnings.join("\n"));
  byId("report").hidden = !training.scores;
  byId("model").textContent = `Download the model (${training.megabytes.toFixed(1)} MB)`;
  const run = quoted(training.run);
  byId("commands").textContent =
    `softbio predict IMAGES --model ${run}${training.crops ? " --crops" : ""}\nsoftbio export ${run} --int8`;
}
