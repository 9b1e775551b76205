// Renders a recording as six panes: three request stages in the first row, three response stages in the second.

import { renderBadge, renderCard, renderEmptyState, createElement, renderMutedText, renderNotice } from "./dom.js";
import { formatDuration, formatCount } from "./format.js";
import { renderBranch, renderPaginatedList, renderText, renderTree } from "./tree.js";

const MAX_VISIBLE_CHARACTERS = 20_000;
/** These notes duplicate the summary at the top of the page. */
const SUMMARY_NOTES = ["meta.json", "error.json"];

/** `recording` has the format that `protocensus show` prints. */
export function renderStages({ notes, calls, cut: isTruncated }) {
  const findStage = (number) => notes.find(({ name }) => name.startsWith(`${number}-`));
  const extraNotes = notes.filter(({ name }) => !/^\d\d-/.test(name) && !SUMMARY_NOTES.includes(name));
  const frameCount = calls.reduce((sum, call) => sum + call.frames.length, 0);
  return [
    isTruncated && renderNotice("warning", "This recording is truncated. The data before the truncation is shown."),
    createElement(
      "div.columns.three",
      renderPane("01", "From the client", null, renderNote(findStage("01"))),
      renderPane("02", "Neutral request", null, renderNote(findStage("02"))),
      renderPane("03", "To Devin", formatCount(calls.length, "call"), calls.length > 0 && calls.map(renderCallRequest)),
      renderPane(
        "04",
        "From Devin",
        formatCount(frameCount, "frame"),
        calls.length > 0 && calls.map(renderCallResponse),
      ),
      renderPane(
        "05",
        "Neutral events",
        formatCount(findStage("05")?.lines?.length ?? 0, "event"),
        renderNote(findStage("05")),
      ),
      renderPane("06", "To the client", null, renderNote(findStage("06"))),
    ),
    extraNotes.length > 0 &&
      renderCard("Also recorded", null, createElement("div.tree", extraNotes.map(renderExtraNote))),
  ];
}

const renderPane = (number, title, aside, content) =>
  renderCard(
    [renderMutedText(number, " "), title],
    aside,
    content ? createElement("div.tree.pane", { tabIndex: 0 }, content) : renderEmptyState("Not reached"),
  );

function renderNote(note) {
  if (!note) return null;
  if (note.lines) return renderPaginatedList(note.lines, (line, index) => renderBranch(index, line, 0));
  return "json" in note ? renderTree(note.json) : renderText(note.text ?? note.base64, MAX_VISIBLE_CHARACTERS);
}

function renderExtraNote(note) {
  const image = note.name.startsWith("attachments/") && note.base64 && renderImage(note.base64);
  return createElement(
    "details",
    { open: Boolean(image) },
    createElement("summary", createElement("span.name", note.name)),
    createElement("div.items", image || renderNote(note)),
  );
}

/** Renders only these raster formats, detected by magic bytes instead of the client's MIME type. */
function renderImage(base64) {
  const type = Object.entries({ iVBORw0K: "png", "/9j/": "jpeg", R0lGOD: "gif", UklGR: "webp" }).find(([magic]) =>
    base64.startsWith(magic),
  );
  return type && createElement("img", { src: `data:image/${type[1]};base64,${base64}`, alt: "The attachment" });
}

const renderCallTitle = (call, ...extraContent) =>
  createElement(
    "div.call",
    createElement("strong", call.method.split("/").at(-1)),
    renderMutedText(`at ${formatDuration(call.at_ms)}`),
    extraContent,
  );

const renderCallRequest = (call) => [renderCallTitle(call), renderTree(call.request, 3)];

function renderCallResponse(call) {
  const { head, frames, end } = call;
  const variant = { clean: "success", cancelled: "neutral" }[end?.how] ?? "error";
  const renderFrame = ({ at_ms, message }, index) =>
    renderBranch(formatDuration(at_ms), message, 0, selectChangedFields(message, frames[index - 1]?.message));
  return [
    renderCallTitle(call, renderBadge(variant, end?.how ?? "unfinished")),
    end?.error && createElement("p.error-text", end.error),
    head && renderBranch("head", { status: head.status, headers: head.headers }, 0),
    renderPaginatedList(frames, renderFrame),
    end && renderBranch("end", end, 0),
  ];
}

/** Selects a collapsed frame's preview: deltas, then the fields that differ from `previousMessage`, except the time. */
function selectChangedFields(message, previousMessage = {}) {
  const isDelta = ([key]) => key.startsWith("delta");
  const hasChanged = ([key, value]) =>
    key !== "timestamp" && JSON.stringify(value) !== JSON.stringify(previousMessage[key]);
  const changedEntries = Object.entries(message).filter((entry) => isDelta(entry) || hasChanged(entry));
  return Object.fromEntries(changedEntries.sort((left, right) => isDelta(right) - isDelta(left)));
}
