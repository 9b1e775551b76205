// Differences between recorded traffic and the gateway's built-in schema.

import { fetchJson } from "../api.js";
import {
  renderBadge,
  renderCard,
  renderCode,
  renderCopyButton,
  renderEmptyState,
  renderProperties,
  createElement,
  renderHeading,
  renderLink,
  renderMutedText,
  renderNotice,
  buildRequestHref,
  renderStat,
  renderTable,
} from "../dom.js";
import { formatBytes, formatNumber, formatCount } from "../format.js";

const MAX_VISIBLE_RECORDING_COUNT = 3;

export default async function renderDriftPage() {
  const { census, stored_recordings, stored_bytes, unreadable } = await fetchJson("drift");
  const title = renderHeading("Drift", renderMutedText("Recorded frames, compared with the built-in schema"));
  if (stored_recordings === 0) {
    return [
      title,
      renderCard(
        null,
        null,
        renderEmptyState(
          "No recordings yet",
          "Enable Record above. Fields and enum values that are not in the schema then appear here.",
        ),
      ),
    ];
  }
  const noDriftState = renderEmptyState("No drift", "Every field and enum value in these recordings is in the schema.");
  return [
    title,
    createElement(
      "div.stats.card",
      renderStat(
        "Findings",
        formatNumber(census.drift.length),
        census.unlisted_drift > 0 && "and more that are not listed",
      ),
      renderStat(
        "Recordings read",
        formatNumber(census.recordings),
        `of ${formatNumber(stored_recordings)} stored, ${formatBytes(stored_bytes)}`,
      ),
      renderStat("Frames", formatNumber(census.frames), `in ${formatCount(census.calls, "call")}`),
    ),
    unreadable
      .slice(0, MAX_VISIBLE_RECORDING_COUNT)
      .map(({ id, error }) => renderNotice("warning", renderLink(buildRequestHref(id), id), `: ${error}`)),
    census.drift.length > 0 ? census.drift.map(renderFinding) : renderCard(null, null, noDriftState),
    census.messages.length > 0 && renderCard("Messages seen", null, renderCoverageTable(census.messages)),
  ];
}

function renderFinding({ kind, symbol, description, count, recording_count, recordings, overlay }) {
  return renderCard(
    [renderBadge("warning", kind.replaceAll("_", " ")), " ", createElement("span.id", symbol)],
    `${formatCount(count, "time")} in ${formatCount(recording_count, "recording")}`,
    renderProperties([
      ["Description", description],
      [`Overlay line for ${overlay?.file}`, overlay && [renderCode(overlay.line), renderCopyButton(overlay.line)]],
      [
        "Seen in",
        recordings
          .slice(0, MAX_VISIBLE_RECORDING_COUNT)
          .map((id) => createElement("div", createElement("a.id", { href: buildRequestHref(id) }, id))),
      ],
    ]),
  );
}

const renderCoverageTable = (messages) =>
  renderTable(
    [
      ["Message", (message) => createElement("span.id", message.name)],
      ["Count.number", (message) => formatNumber(message.count)],
      [
        "Fields seen.number",
        (message) => `${message.fields.length} of ${message.fields.length + message.never_seen.length}`,
      ],
      [
        "Never seen.expand.hide-on-phone",
        (message) =>
          createElement(
            "span.truncated.muted",
            { title: message.never_seen.join(", ") },
            message.never_seen.join(", "),
          ),
      ],
    ],
    messages,
  );
