// Number and time formatting. Formatters return null for null, which a table renders as a dash.

import { createElement } from "./dom.js";

const skipNull = (formatValue) => (value) => (value == null ? null : formatValue(value));
const createNumberFormatter = (options) => skipNull(new Intl.NumberFormat("en", options).format);
const createDateFormatter = (options) =>
  skipNull(new Intl.DateTimeFormat(undefined, { hourCycle: "h23", ...options }).format);

export const formatNumber = createNumberFormatter({});
export const formatCompactNumber = createNumberFormatter({ notation: "compact", maximumSignificantDigits: 3 });
export const formatPercent = createNumberFormatter({ style: "percent", maximumFractionDigits: 1 });
export const formatDollars = createNumberFormatter({ style: "currency", currency: "USD" });
const formatShortNumber = createNumberFormatter({ maximumSignificantDigits: 3 });

export const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

export const formatBytes = skipNull((count) => {
  const unitIndex = Math.min(Math.floor(Math.log2(count || 1) / 10), 3);
  return `${formatShortNumber(count / 1024 ** unitIndex)} ${["B", "KB", "MB", "GB"][unitIndex]}`;
});

export const formatDuration = skipNull((ms) => {
  if (ms < 1000) return `${formatShortNumber(ms)} ms`;
  if (ms < 60_000) return `${formatShortNumber(ms / 1000)} s`;
  return formatLongDuration(ms);
});

/** Formats `ms` in its two largest units. */
export function formatLongDuration(ms) {
  const seconds = Math.max(Math.round(ms / 1000), 0);
  const parts = [
    [seconds / 86_400, "d"],
    [(seconds / 3600) % 24, "h"],
    [(seconds / 60) % 60, "min"],
    [seconds % 60, "s"],
  ];
  const firstIndex = parts.findIndex(([count]) => count >= 1);
  const visibleParts = parts.slice(firstIndex, firstIndex + 2).filter(([count]) => count >= 1);
  return visibleParts.map(([count, unit]) => `${Math.floor(count)} ${unit}`).join(" ") || "0 s";
}

export const formatClockTime = createDateFormatter({ hour: "2-digit", minute: "2-digit" });
export const formatDay = createDateFormatter({ month: "short", day: "numeric" });
export const formatDateTime = createDateFormatter({ dateStyle: "medium", timeStyle: "medium" });
const formatTimeWithSeconds = createDateFormatter({ timeStyle: "medium" });

/** Formats the time of `ms`, with the date unless it is today. */
export const formatTimestamp = (ms) =>
  formatDay(ms) === formatDay(Date.now()) ? formatTimeWithSeconds(ms) : `${formatDay(ms)} ${formatTimeWithSeconds(ms)}`;

export const countPromptTokens = (usage) => usage.input + usage.cache_read + usage.cache_write;

export const computeCacheHitRatio = (usage) =>
  countPromptTokens(usage) ? usage.cache_read / countPromptTokens(usage) : null;

/** The gateway's clock minus the browser's clock. */
let clockSkewMs = 0;
export const setGatewayTime = (ms) => (clockSkewMs = ms - Date.now());
export const getGatewayTime = () => Date.now() + clockSkewMs;

/** Renders the time since or until the timestamp `ms`, updated every second. */
export function renderRelativeTime(ms) {
  const node = createElement("time.relative-time", { title: formatDateTime(ms) });
  node.updateText = () => (node.textContent = formatLongDuration(Math.abs(getGatewayTime() - ms)));
  node.updateText();
  return node;
}

setInterval(() => document.querySelectorAll(".relative-time").forEach((node) => node.updateText()), 1000);
