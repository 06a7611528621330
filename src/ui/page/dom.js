// Elements are only ever built from text nodes, so no name or value can become markup.

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") {
      Object.assign(element.style, value);
    } else if (typeof value === "function") {
      element.addEventListener(name, value);
    } else if (value !== false) {
      element.setAttribute(name, value);
    }
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function fill(id, ...children) {
  const element = document.getElementById(id);
  element.replaceChildren();
  build(element, {}, children);
}

export const card = (title, aside, ...children) =>
  html("section", { class: "card" }, html("h2", {}, html("span", {}, title), aside), children);

export const quiet = (text) => html("span", { class: "quiet" }, text);

const TONES = {
  good: ["up_to_date", "published", "passed"],
  bad: ["failing", "failed", "audit_failed", "unknown"],
  notice: ["behind", "sink_behind", "paused", "rolled_back", "warned", "quarantined", "waived"],
};

/** The tone, which picks a colour, for a pipeline's state or the outcome of a run or an audit. */
export const toneOf = (code) => Object.keys(TONES).find((tone) => TONES[tone].includes(code)) ?? "neutral";

export const words = (code) => code.replaceAll("_", " ");

export const badge = (code, text = words(code)) => html("span", { class: `badge ${toneOf(code)}` }, text);

export const errorText = (error) => [
  html("pre", {}, error.message),
  error.hint && html("pre", { class: "hint" }, error.hint),
];
