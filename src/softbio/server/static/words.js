// Numbers, times and states as the pages say them.
import { element } from "./shared.js";

export const count = (value) => Math.round(value).toLocaleString("en");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}`.replace(/\.?$/, ".");
export const interval = (row) => `${Math.round(100 * row.female_low)}–${percent(row.female_high)}`;

// A time arrives as the site's own clock reads it, and is shown so wherever the browser is.
export const clock = (time) => time.slice(11, 16);
export const day = (time, parts = { weekday: "short", day: "numeric", month: "short" }) =>
  new Date(time.slice(0, 10)).toLocaleDateString("en-GB", { ...parts, timeZone: "UTC" });

const STATES = {
  starting: ["Starting", ""],
  live: ["Live", "good"],
  slowed: ["Overloaded", "warning"],
  down: ["Down", "error"],
  silent: ["Not reporting", "error"],
};

export function stateBadge(state) {
  const [name, tone] = STATES[state];
  return element("span", { class: `badge ${tone}` }, name);
}
