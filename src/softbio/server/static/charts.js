// Charts in SVG, drawn at their container's size and read by pointer or by arrow keys.
import { element } from "./shared.js";

const MARGIN = { left: 42, top: 8, bottom: 22 };
const redraws = new Map();
const observer = new ResizeObserver((entries) => entries.forEach(({ target }) => redraws.get(target)?.()));

const rectangle = (x, y, width, height, attributes) => element("rect", { x, y, width, height, ...attributes });
const label = (x, y, anchor, text) => element("text", { x, y, "text-anchor": anchor }, text);
const HATCHED = { fill: "url(#hatch)", class: "gap" };

function hatching() {
  const stripe = element("line", { x1: 1, x2: 1, y2: 6, class: "hatch" });
  const tile = { width: 6, height: 6, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" };
  return element("pattern", { id: "hatch", ...tile }, stripe);
}

/** Say why there is no chart. */
export function showMessage(container, ...content) {
  redraws.delete(container);
  container.replaceChildren(element("div", { class: "empty" }, element("p", {}, ...content)));
}

/**
 * Draw now and after each resize. `draw(width, height)` returns the shapes, and a grid of
 * `columns` by `rows` over `area`; `describe(index)` reads one of its cells aloud.
 */
function show(container, title, describe, draw) {
  if (!container.querySelector("svg")) { // kept through refreshes, and so is the keyboard's focus
    const tooltip = element("div", { class: "tooltip", role: "status" });
    container.replaceChildren(element("svg", { tabindex: 0, role: "application" }), tooltip);
  }
  const [svg, tooltip] = container.children;
  svg.setAttribute("aria-label", `${title}. Use the arrow keys to read it.`);
  const redraw = () => {
    if (!container.clientWidth) return;
    const { shapes, ...grid } = draw(container.clientWidth, container.clientHeight);
    svg.replaceChildren(hatching(), ...shapes);
    makeReadable(svg, tooltip, grid, describe);
  };
  redraws.set(container, redraw);
  observer.observe(container);
  redraw();
}

function makeReadable(svg, tooltip, { area, columns, rows = 1 }, describe) {
  const [width, height] = [area.width / columns, area.height / rows];
  const within = (value, size) => Math.max(0, Math.min(size - 1, Math.floor(value)));
  const cursor = rectangle(0, 0, width, height, { class: "cursor" });
  const current = () => Number(svg.dataset.index ?? 0);
  function select(index) {
    index = svg.dataset.index = within(index, columns * rows);
    const x = area.x + (index % columns) * width;
    cursor.setAttribute("x", x);
    cursor.setAttribute("y", area.y + Math.floor(index / columns) * height);
    svg.append(cursor);
    tooltip.textContent = describe(index);
    const beside = x > svg.clientWidth / 2 ? x - tooltip.offsetWidth - 8 : x + width + 8;
    tooltip.style.left = `${Math.max(0, Math.min(beside, svg.clientWidth - tooltip.offsetWidth))}px`;
  }
  function clear() {
    cursor.remove();
    tooltip.textContent = "";
  }
  svg.onpointermove = svg.onpointerdown = (event) => {
    const { left, top } = svg.getBoundingClientRect();
    const row = within((event.clientY - top - area.y) / height, rows);
    select(row * columns + within((event.clientX - left - area.x) / width, columns));
  };
  svg.onpointerleave = (event) => event.pointerType === "mouse" && clear();
  svg.onfocus = () => select(current());
  svg.onblur = clear;
  svg.onkeydown = (event) => {
    const down = rows > 1 ? columns : undefined;
    const moves = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -down, ArrowDown: down, Home: -Infinity, End: Infinity };
    if (!moves[event.key]) return;
    event.preventDefault();
    select(current() + moves[event.key]);
  };
  if (tooltip.textContent) select(current());
}

/** Round values from 0 that reach `highest` in at most `most` steps. */
export function ticksTo(highest, most = 4) {
  const rough = Math.max(highest / most, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  return Array.from({ length: Math.max(Math.ceil(highest / step), 1) + 1 }, (_, index) => index * step);
}

/**
 * One column for each item. `ticks` and `format` make the vertical axis, `name(item)` labels a
 * column or gives nothing, `unwatched(item)` is the share of it to hatch, and `marks` draws.
 */
export function columnChart(container, { title, items, ticks, format, name, unwatched, describe, marks }) {
  show(container, title, (index) => describe(items[index]), (width, height) => {
    const area = { x: MARGIN.left, y: MARGIN.top, width: width - MARGIN.left, height: height - MARGIN.top - MARGIN.bottom };
    const step = area.width / items.length;
    const x = (index) => area.x + index * step;
    const y = (value) => area.y + (area.height * (ticks.at(-1) - value)) / (ticks.at(-1) - ticks[0]);
    const shapes = ticks.flatMap((tick) => [
      element("line", { x1: area.x, x2: width, y1: y(tick), y2: y(tick), class: "grid" }),
      label(area.x - 8, y(tick) + 4, "end", format(tick)),
    ]);
    const named = items.map((item, index) => [name(item), index]).filter(([text]) => text);
    const room = 6.2 * Math.max(...named.map(([text]) => text.length)) + 3; // pixels for a label
    const stride = Math.ceil((named.length * room) / area.width);
    named.forEach(([text, index], order) => {
      const centred = named.length === items.length; // otherwise it marks where a day begins
      const at = centred ? Math.min(x(index + 0.5), width - room / 2 + 6) : x(index);
      if (order % stride === 0) shapes.push(label(at, height - 4, centred ? "middle" : "start", text));
    });
    items.forEach((item, index) => {
      const share = unwatched?.(item);
      if (share) shapes.push(rectangle(x(index), area.y, step, area.height * share, HATCHED));
    });
    return { shapes: [...shapes, ...marks(items, { x, y, step })], area, columns: items.length };
  });
}

/** Marks: bars of `parts(item)`, which is {class: value}. Negative values go downward. */
export const stackedBars = (parts) => (items, { x, y, step }) =>
  items.flatMap((item, index) => {
    const width = Math.min(step * 0.8, 56);
    const ends = { up: 0, down: 0 };
    return Object.entries(parts(item)).filter(([, value]) => value).map(([kind, value]) => {
      const side = value > 0 ? "up" : "down";
      const [from, to] = [y(ends[side]), y((ends[side] += value))];
      const left = x(index + 0.5) - width / 2;
      return rectangle(left, Math.min(from, to), width, Math.abs(to - from), { class: `mark ${kind}` });
    });
  });

/** Marks: a line within a band, from `values(item)` = [middle, low, high]. It breaks at nulls. */
export const bandedLine = (values) => (items, { x, y, step }) => {
  const shapes = [];
  let path = "";
  items.map(values).forEach(([middle, low, high], index, all) => {
    if (middle == null) return;
    const point = `${x(index + 0.5)} ${y(middle)}`;
    path += all[index - 1]?.[0] == null ? `M${point}h0` : `L${point}`;
    shapes.push(rectangle(x(index), y(high), step, y(low) - y(high), { class: "mark interval" }));
    if (step > 12) shapes.push(element("circle", { cx: x(index + 0.5), cy: y(middle), r: 3, class: "mark female" }));
  });
  return [...shapes, element("path", { d: path, class: "curve female" })];
};

/** A grid of `values[row][hour]`, darker where larger and hatched where null. */
export function heatMap(container, { title, values, rowNames, describe }) {
  const columns = values[0].length;
  const highest = Math.max(...values.flat(), 1);
  show(container, title, (index) => describe(Math.floor(index / columns), index % columns), (width, height) => {
    const area = { x: 34, y: 4, width: width - 34, height: height - 4 - MARGIN.bottom };
    const [across, down] = [area.width / columns, area.height / values.length];
    const shapes = values.flatMap((row, index) => [
      label(0, area.y + (index + 0.5) * down + 3, "start", rowNames[index]),
      ...row.map((value, hour) => {
        const paint = value == null ? HATCHED : { class: "mark male", opacity: 0.07 + (0.93 * value) / highest };
        return rectangle(area.x + hour * across, area.y + index * down, across - 2, down - 2, { rx: 2, ...paint });
      }),
    ]);
    for (let hour = 0; hour < columns; hour += 6) {
      shapes.push(label(area.x + hour * across, height - 4, "start", `${String(hour).padStart(2, "0")}:00`));
    }
    return { shapes, area, columns, rows: values.length };
  });
}
