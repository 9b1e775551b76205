// Tables of active and completed requests.

import { renderBadge, renderTruncatedText, createElement, buildRequestHref, renderTable } from "./dom.js";
import {
  computeCacheHitRatio,
  formatCompactNumber,
  formatDuration,
  formatPercent,
  countPromptTokens,
  renderRelativeTime,
  formatTimestamp,
} from "./format.js";

const OUTCOME_VARIANTS = { ok: "success", failed: "error", cancelled: "neutral" };

export const renderOutcomeBadge = ({ outcome, phase }) =>
  outcome ? renderBadge(OUTCOME_VARIANTS[outcome], outcome) : renderBadge(phase === "held" ? "warning" : "info", phase);

const TIME_COLUMN = [
  "Time",
  (row) => createElement("a.plain", { href: buildRequestHref(row.id), title: row.id }, formatTimestamp(row.started_ms)),
];
const renderModelCell = (row) => renderTruncatedText(row.model ?? row.requested_model);
const CLIENT_COLUMNS = [
  ["Client.hide-on-phone", (row) => renderTruncatedText(row.client)],
  ["API.hide-on-tablet", (row) => row.surface],
  ["Account.hide-on-phone", (row) => renderTruncatedText(row.account ?? row.route)],
  ["Token.hide-on-tablet", (row) => renderTruncatedText(row.token)],
];
const renderErrorCell = (row) =>
  createElement(
    "span.truncated",
    { title: row.error ?? "" },
    createElement("span.muted.hide-on-phone", row.stage, " "),
    row.error,
  );
const buildRowHref = (row) => buildRequestHref(row.id);

export const renderRequestTable = (rows) =>
  renderTable(
    [
      TIME_COLUMN,
      ["Outcome", renderOutcomeBadge],
      ["Model", renderModelCell],
      ...CLIENT_COLUMNS,
      ["Prompt.number.hide-on-tablet", (row) => formatCompactNumber(countPromptTokens(row.usage) || null)],
      ["Cached.number.hide-on-tablet", (row) => formatPercent(computeCacheHitRatio(row.usage))],
      ["Output.number.hide-on-tablet", (row) => formatCompactNumber(row.usage.output || null)],
      ["First.number.hide-on-tablet", (row) => formatDuration(row.first_content_ms)],
      ["Total.number", (row) => formatDuration(row.total_ms)],
      ["Error.expand.hide-on-phone", renderErrorCell],
    ],
    rows,
    buildRowHref,
  );

export const renderFailureTable = (rows) =>
  renderTable(
    [TIME_COLUMN, ["Model.hide-on-tablet", renderModelCell], ["Error.expand", renderErrorCell]],
    rows,
    buildRowHref,
  );

export const renderActiveRequestTable = (rows) =>
  renderTable(
    [
      TIME_COLUMN,
      ["Phase", renderOutcomeBadge],
      ["Model", renderModelCell],
      ...CLIENT_COLUMNS,
      ["Attempts.number.hide-on-phone", (row) => row.attempts],
      ["Elapsed.number", (row) => renderRelativeTime(row.started_ms)],
    ],
    rows,
    buildRowHref,
  );
