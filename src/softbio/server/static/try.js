// The try page: photos in, boxes and answers out.
import { byId, element, request } from "./shared.js";
import { percent, plural, sentence } from "./words.js";

const picker = byId("files");
const BOX_KEYS = new Set(["x", "y", "width", "height", "score", "age_low", "age_high"]);
let queue = Promise.resolve(); // one photo at a time, so that a folder of them overloads nothing

function add(files) {
  const cards = [...files].map((file) => {
    const badge = element("span", { class: "badge" }, "Waiting");
    const heading = element("div", { class: "row apart" }, element("h2", {}, file.name), badge);
    const card = element("article", { class: "card stack" }, heading);
    queue = queue.then(() => answer(file, card, badge));
    return card;
  });
  byId("results").prepend(...cards);
}

async function answer(file, card, badge) {
  try {
    const { limit } = picker.dataset;
    if (file.size > limit) throw new Error(`it is larger than the limit of ${limit / 1e6} MB; scale it down first`);
    const { faces } = await (await request("/v1/predict", { method: "POST", body: file })).json();
    badge.textContent = faces.length ? plural(faces.length, "face") : "No face";
    badge.classList.add(faces.length ? "good" : "warning");
    const none = element("p", { class: "muted" }, "No face was found. Very small or turned-away faces are missed.");
    card.append(await photo(file, faces), faces.length ? table(faces) : none);
  } catch (error) {
    badge.textContent = "Not read";
    badge.classList.add("error");
    card.append(element("p", { class: "notice error" }, sentence(error.message)));
  }
}

async function photo(file, faces) {
  const image = element("img", { src: URL.createObjectURL(file), alt: `${file.name}, with its faces numbered` });
  try {
    await image.decode();
  } catch {
    return element("p", { class: "muted" }, "This browser cannot show the photo. Faces are numbered from the left.");
  }
  const across = (pixels) => `${(100 * pixels) / image.naturalWidth}%`;
  const down = (pixels) => `${(100 * pixels) / image.naturalHeight}%`;
  const boxes = faces.map((face, index) => {
    const box = element("div", { class: `box other ${face.gender ?? ""}` }, element("span", {}, index + 1));
    Object.assign(box.style, { left: across(face.x), top: down(face.y), width: across(face.width), height: down(face.height) });
    return box;
  });
  return element("div", { class: "photo" }, image, ...boxes);
}

function reading(face, task) {
  if (task === "age") return `${Math.round(face.age)} (${face.age_low}–${face.age_high})`;
  if (task !== "gender") return `${face[task]} (${percent(face[`p_${task}`])})`;
  if (face.gender === "unsure") return `unsure (${percent(face.p_female)} female)`;
  return `${face.gender} (${percent(Math.min(Math.max(face.p_female, 1 - face.p_female), 0.99))})`;
}

function table(faces) {
  const tasks = Object.keys(faces[0]).filter((key) => !BOX_KEYS.has(key) && !key.startsWith("p_") && faces[0][key] != null);
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const head = row("th", ["Face", ...tasks.map((task) => (task === "age" ? "Age (80% range)" : `Apparent ${task}`))]);
  const body = faces.map((face, index) => row("td", [index + 1, ...tasks.map((task) => reading(face, task))]));
  return element("table", {}, element("thead", {}, head), element("tbody", {}, ...body));
}

picker.onchange = () => {
  add(picker.files);
  picker.value = "";
};
document.ondragover = (event) => {
  event.preventDefault();
  byId("drop").classList.add("over");
};
document.ondragleave = () => byId("drop").classList.remove("over");
document.ondrop = (event) => {
  event.preventDefault();
  byId("drop").classList.remove("over");
  add(event.dataTransfer.files);
};
document.addEventListener("paste", (event) => add(event.clipboardData.files));
