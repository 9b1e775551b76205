// DOM components. Strings always become text nodes, so recorded text cannot inject markup.

import { fetchJson, startPolling } from "./api.js";

/** createElement("a.button", {href}, "text", node, [nodes]). Properties are optional; null and false are skipped. */
export function createElement(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  return setChildren(node, children);
}

export function setChildren(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

/** Returns a node that polls `path` and shows `renderContent(response)`. Its `refresh()` fetches immediately. */
export async function watchEndpoint(signal, path, intervalSeconds, renderContent) {
  const node = createElement("div.stack");
  let renderedJson;
  node.refresh = async () => {
    const data = await fetchJson(path);
    const text = JSON.stringify(data);
    if (text !== renderedJson) setChildren(node, await renderContent(data));
    renderedJson = text;
  };
  await node.refresh();
  startPolling(signal, intervalSeconds, async () => hasFocusOrSelection(node) || node.refresh());
  return node;
}

/** Re-rendering `node` would clear the text selection or the keyboard focus. */
export function hasFocusOrSelection(node) {
  const selection = getSelection();
  return node.querySelector(":focus-visible") || (!selection.isCollapsed && node.contains(selection.anchorNode));
}

export const renderHeading = (title, ...controls) =>
  createElement("div.heading", createElement("h1", title), createElement("div.controls", controls));

export const renderCard = (title, aside, ...body) =>
  createElement(
    "section.card",
    title && createElement("header", createElement("h2", title), createElement("div.aside", aside)),
    body,
  );

export const renderEmptyState = (title, ...description) =>
  createElement(
    "div.empty",
    createElement("strong", title),
    description.length > 0 && createElement("p", ...description),
  );

export const renderNotice = (variant, ...content) =>
  createElement(`div.notice.${variant}`, { role: variant === "error" ? "alert" : "status" }, content);

export const renderBadge = (variant, text) => createElement(`span.badge.${variant}`, text);

export const renderMutedText = (...content) => createElement("span.muted", content);

export const renderCode = (text) => createElement("code", text);

/** Renders the parts of `text` between backticks as code. */
export const renderInlineCode = (text) => text?.split("`").map((part, index) => (index % 2 ? renderCode(part) : part));

export const renderLink = (href, ...content) => createElement("a", { href }, content);

export const buildRequestHref = (id) => `#/requests/${encodeURIComponent(id)}`;

export const buildRequestListHref = (filter) => `#/requests?${new URLSearchParams(filter)}`;

/** Truncates `text` to the column width, with the full text as a tooltip. */
export const renderTruncatedText = (text) => text && createElement("span.truncated", { title: text }, text);

export const renderStat = (label, value, ...detail) =>
  createElement(
    "div.stat",
    createElement("div.label", label),
    createElement("div.value", value),
    createElement("div.detail", detail),
  );

/** Renders [label, value] `pairs`, omitting those without a value. */
export const renderProperties = (pairs) =>
  createElement(
    "dl.properties",
    pairs
      .filter(([, value]) => value || value === 0)
      .map(([label, value]) => createElement("div", createElement("dt", label), createElement("dd", value))),
  );

/** Each of `columns` is ["Title.class", row => cell]. Classes: number, expand, hide-on-phone, hide-on-tablet. */
export function renderTable(columns, rows, getHref) {
  const renderCell = (tag, spec, content) => createElement([tag, ...spec.split(".").slice(1)].join("."), content);
  const headerCells = columns.map(([spec]) => renderCell("th", spec, spec.split(".")[0]));
  const body = rows.map((row) => {
    const rowElement = createElement(
      "tr",
      columns.map(([spec, content]) => renderCell("td", spec, content(row) ?? renderMutedText("–"))),
    );
    if (getHref) {
      rowElement.classList.add("linked");
      rowElement.onclick = ({ target }) => {
        if (!target.closest("a, button") && getSelection().isCollapsed) location.hash = getHref(row);
      };
    }
    return rowElement;
  });
  return createElement(
    "div.scroll",
    createElement("table", createElement("thead", createElement("tr", headerCells)), createElement("tbody", body)),
  );
}

/** Renders each [value, label] of `choices` as a link, and marks `currentValue`. */
export const renderSegmentedLinks = (choices, currentValue, getHref) =>
  createElement(
    "nav.segments",
    choices.map(([value, label]) =>
      createElement("a", { href: getHref(value), ariaCurrent: value === currentValue ? "true" : null }, label),
    ),
  );

/** Renders a bar filled to `fraction`, from 0 to 1. */
export function renderMeter(fraction, variant) {
  const bar = createElement(`span.${variant}`);
  bar.style.width = `${Math.min(fraction, 1) * 100}%`;
  return createElement("span.meter", bar);
}

export const renderField = (label, input, helpText) =>
  createElement("label.field", createElement("span", label), input, helpText && createElement("small", helpText));

export function showToast(variant, text) {
  document.querySelector(".toast")?.remove();
  const node = renderNotice(variant, text);
  node.classList.add("toast");
  node.onclick = () => getSelection().isCollapsed && node.remove();
  document.body.append(node);
  setTimeout(() => node.remove(), variant === "error" ? 15_000 : 3000);
}

/** Wraps `callback` in an event handler that shows a thrown error as a toast. */
export const createEventHandler = (callback) => async (event) => {
  if (event.type === "submit") event.preventDefault();
  try {
    await callback(event);
  } catch (error) {
    showToast("error", error.message);
  }
};

export const renderButton = (label, callback, style = "plain") =>
  createElement(`button.${style}`, { type: "button", onclick: createEventHandler(callback) }, label);

/** Returns false without the Clipboard API, which requires HTTPS or localhost. */
export const renderCopyButton = (text) =>
  Boolean(navigator.clipboard) &&
  renderButton("Copy", () => navigator.clipboard.writeText(text).then(() => showToast("success", "Copied.")), "subtle");
