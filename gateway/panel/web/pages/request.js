// The detail page of one request: outcome, error, statistics and recorded stages.

import { fetchJson } from "../api.js";
import {
  renderCard,
  renderCode,
  renderCopyButton,
  renderEmptyState,
  renderProperties,
  createElement,
  renderLink,
  renderMutedText,
  renderNotice,
  renderInlineCode,
  buildRequestListHref,
  renderStat,
  watchEndpoint,
} from "../dom.js";
import {
  formatBytes,
  computeCacheHitRatio,
  formatDuration,
  formatNumber,
  formatDateTime,
  formatPercent,
  countPromptTokens,
  renderRelativeTime,
} from "../format.js";
import { renderOutcomeBadge } from "../rows.js";
import { renderStages } from "../stages.js";

const STAGE_DESCRIPTIONS = {
  admission:
    "The gateway rejected the request: check the client's key, the token's limits and `server.max_concurrency`.",
  request_decode: "The request is malformed or too large. No upstream call was made.",
  request_build: "The request could not be converted for this model. No upstream call was made.",
  rate_gate: "No account became available before the timeout. The Accounts page shows each cooldown.",
  devin_connect:
    "Devin could not be reached, or rejected the call. `devin-2api doctor` checks the login and the connection.",
  devin_transport: "The connection to Devin failed or timed out.",
  provider_stream: "Devin accepted the call, then returned this error or an invalid response.",
  relay: "The server that this model is routed to failed.",
  shutdown: "The gateway was stopped, and `server.drain_timeout` or a second signal ended the request.",
  client_disconnected: "The client disconnected before the response was complete.",
};

export default async function renderRequestPage({ id, signal }) {
  const path = `requests/${id}`;
  return watchEndpoint(signal, path, 2, async (row) => {
    const downloadLink = createElement(
      "a.button",
      { href: `/admin/${path}/recording`, download: "" },
      `Download recording (${formatBytes(row.recording_bytes)})`,
    );
    const isRecorded = row.recording_bytes != null;
    return [
      createElement(
        "div.heading",
        createElement(
          "div.controls",
          createElement(
            "h1",
            renderLink("#/requests", "Requests"),
            renderMutedText(" / "),
            createElement("span.id", row.id),
          ),
          renderOutcomeBadge(row),
          renderCopyButton(row.id),
        ),
        isRecorded && downloadLink,
      ),
      row.error && renderFailure(row),
      renderStats(row),
      renderCard(null, null, renderDetails(row)),
      row.outcome && (isRecorded ? await renderRecording(path, row.id) : renderMissingRecording()),
    ];
  });
}

function renderFailure({ outcome, stage, error }) {
  const verb = outcome === "failed" ? "Failed" : "Cancelled";
  return renderNotice(
    outcome === "failed" ? "error" : "neutral",
    createElement("strong", `${verb} at ${stage}`),
    createElement("p.error-text", error),
    createElement("p.muted", renderInlineCode(STAGE_DESCRIPTIONS[stage])),
  );
}

function renderStats(row) {
  const { usage } = row;
  return createElement(
    "div.stats.card",
    renderStat(
      "Total",
      row.outcome ? formatDuration(row.total_ms) : renderRelativeTime(row.started_ms),
      row.status && `HTTP ${row.status}`,
    ),
    renderStat(
      "First content",
      formatDuration(row.first_content_ms) ?? "–",
      row.held_ms > 0 && `queued for ${formatDuration(row.held_ms)}`,
    ),
    renderStat("Attempts", row.attempts),
    renderStat("Prompt tokens", formatNumber(countPromptTokens(usage)), `${formatNumber(usage.input)} uncached`),
    renderStat(
      "From cache",
      formatPercent(computeCacheHitRatio(usage)) ?? "–",
      `${formatNumber(usage.cache_read)} read, ${formatNumber(usage.cache_write)} written`,
    ),
    renderStat("Output tokens", formatNumber(usage.output)),
  );
}

function renderDetails(row) {
  const renderFilterLink = (name) => row[name] && renderLink(buildRequestListHref({ [name]: row[name] }), row[name]);
  const renderCopyableText = (text) => text && [createElement("span.id", text), renderCopyButton(text)];
  return renderProperties([
    ["Started", formatDateTime(row.started_ms)],
    ["API", `${row.surface}, ${row.streamed ? "streamed" : "not streamed"}`],
    ["Client", row.client],
    ["Requested model", row.requested_model !== row.model && row.requested_model],
    ["Model", renderFilterLink("model")],
    ["Account", renderFilterLink("account")],
    ["Relayed to", row.route],
    ["Token", renderFilterLink("token")],
    ["Trace id", renderCopyableText(row.trace_id)],
    ["Upstream request id", renderCopyableText(row.upstream_request_id)],
    ["Parameters without effect", row.dropped?.join(", ")],
    ["Notes", row.notes?.length > 0 && row.notes.map((note) => createElement("div", note))],
  ]);
}

async function renderRecording(path, id) {
  try {
    const replayHint = createElement(
      "p.muted",
      "To replay the download: ",
      renderCode(`upstreamstub --replay ${id}.rec`),
    );
    return [renderStages(await fetchJson(`${path}/stages`)), replayHint];
  } catch (error) {
    return renderNotice("error", error.message);
  }
}

const renderMissingRecording = () =>
  renderCard(
    null,
    null,
    renderEmptyState(
      "No recording",
      "The request was not recorded, or its recording was deleted. Enable Record above and resend it to see every stage.",
    ),
  );
