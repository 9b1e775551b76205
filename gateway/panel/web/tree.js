// A JSON tree whose nodes are built on expansion, so rendering time is independent of the document size.

import { renderButton, setChildren, createElement, renderMutedText } from "./dom.js";
import { formatNumber, formatCount } from "./format.js";

const PAGE_SIZE = 100;
const MAX_VISIBLE_CHARACTERS = 300;
const PREVIEW_CHARACTERS = 160;
/** The items of a longer array start collapsed. */
const MAX_EXPANDED_ITEM_COUNT = 12;

const isBranch = (value) => value !== null && typeof value === "object" && Object.keys(value).length > 0;

/** Renders `value` with the first `depth` levels expanded. */
export function renderTree(value, depth = 4) {
  if (!isBranch(value)) return renderLeaf(value);
  const entries = Object.entries(value);
  const childDepth = Array.isArray(value) && entries.length > MAX_EXPANDED_ITEM_COUNT ? 0 : depth - 1;
  return renderPaginatedList(entries, ([key, item]) => renderBranch(key, item, childDepth));
}

/** Renders `value` under the label `key`. While collapsed, it shows `previewValue`. */
export function renderBranch(key, value, depth, previewValue = value) {
  const label = createElement("span.name", key);
  if (!isBranch(value)) return createElement("div.leaf", label, renderLeaf(value));
  const node = createElement(
    "details",
    createElement("summary", label, createElement("span.preview", formatPreview(previewValue, PREVIEW_CHARACTERS))),
  );
  const buildChildren = () => node.childElementCount === 1 && node.append(renderTree(value, depth));
  if (depth > 0) buildChildren();
  return Object.assign(node, { open: depth > 0, ontoggle: buildChildren });
}

/** Renders one page of `items` from `startIndex`, with a button that appends the next page. */
export function renderPaginatedList(items, renderItem, startIndex = 0) {
  const endIndex = startIndex + Math.max(PAGE_SIZE, startIndex);
  const nextPageContainer = createElement("div");
  if (items.length > endIndex)
    setChildren(
      nextPageContainer,
      renderButton(
        `Show more of ${formatNumber(items.length)}`,
        () => setChildren(nextPageContainer, renderPaginatedList(items, renderItem, endIndex)),
        "more",
      ),
    );
  return createElement(
    "div.items",
    items.slice(startIndex, endIndex).map((item, index) => renderItem(item, startIndex + index)),
    nextPageContainer,
  );
}

export function renderText(content, maxLength = MAX_VISIBLE_CHARACTERS) {
  const node = createElement("span.string", content.slice(0, maxLength));
  const hiddenLength = content.length - maxLength;
  if (hiddenLength > 0)
    node.append(
      renderButton(`… ${formatCount(hiddenLength, "more character")}`, () => setChildren(node, content), "more"),
    );
  return node;
}

function renderLeaf(value) {
  if (typeof value === "string") return value ? renderText(value) : renderMutedText('""');
  return createElement("span.literal", JSON.stringify(value));
}

/** Formats about `maxLength` characters of `value` without traversing the remainder. */
function formatPreview(value, maxLength) {
  if (typeof value === "string") return JSON.stringify(value.slice(0, maxLength));
  if (!isBranch(value)) return JSON.stringify(value);
  const isList = Array.isArray(value);
  let previewText = "";
  for (const key in value) {
    if (previewText.length >= maxLength) break;
    previewText += `${previewText && ", "}${isList ? "" : `${key}: `}`;
    previewText += formatPreview(value[key], Math.max(maxLength - previewText.length - 1, 0));
  }
  return isList ? `[${previewText}]` : `{${previewText}}`;
}
