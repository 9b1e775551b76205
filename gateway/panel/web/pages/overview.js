import { fetchJson } from "../api.js";
import { renderChart, renderQuotaChart } from "../chart.js";
import {
  renderCard,
  renderTruncatedText,
  renderCode,
  renderEmptyState,
  createElement,
  renderHeading,
  renderLink,
  buildRequestListHref,
  renderSegmentedLinks,
  renderStat,
  renderTable,
  watchEndpoint,
} from "../dom.js";
import {
  computeCacheHitRatio,
  formatCompactNumber,
  formatDuration,
  formatNumber,
  formatPercent,
  countPromptTokens,
} from "../format.js";
import { renderFailureTable } from "../rows.js";

const WINDOWS = ["1h", "24h", "7d", "30d", "90d"];
const MAX_VISIBLE_MODEL_COUNT = 12;

const countTurns = (totals) => totals.ok + totals.failed + totals.cancelled;

export default async function renderOverviewPage({ query, signal }) {
  const timeWindow = WINDOWS.includes(query.get("window")) ? query.get("window") : "24h";
  const activityView = watchEndpoint(signal, `activity?window=${timeWindow}`, 5, async (activity) => [
    countTurns(activity.all) === 0 && (await renderSetupHint()),
    renderSummaryStats(activity.all),
    renderCharts(activity),
    countTurns(activity.all) > 0 &&
      createElement("div.columns.two", renderModelTable(activity.models), await renderRecentFailures(activity)),
  ]);
  const windowSelector = renderSegmentedLinks(
    WINDOWS.map((name) => [name, name]),
    timeWindow,
    (name) => `#/?window=${name}`,
  );
  return [renderHeading("Overview", windowSelector), await activityView];
}

/** Renders the client setup instructions, or false once a request has been logged. */
async function renderSetupHint() {
  const [{ requests }, { url }] = await Promise.all([fetchJson("requests?limit=1"), fetchJson("status")]);
  const instructions = [
    "Point an Anthropic client at ",
    renderCode(url),
    " or an OpenAI client at ",
    renderCode(`${url}/v1`),
    ", or run ",
    renderCode("devin-2api claude"),
    ".",
  ];
  return (
    requests.length === 0 && renderCard(null, null, renderEmptyState("Waiting for the first request", instructions))
  );
}

function renderSummaryStats(totals) {
  const renderLatencyStat = (label, { p50, p95 }) =>
    renderStat(label, formatDuration(p50) ?? "–", p95 == null ? "median" : `median; p95 ${formatDuration(p95)}`);
  const failedLabel =
    totals.failed > 0
      ? renderLink(buildRequestListHref({ outcome: "failed" }), `${formatNumber(totals.failed)} failed`)
      : "none failed";
  return createElement(
    "div.stats.card",
    renderStat("Turns", formatNumber(countTurns(totals)), `${formatNumber(totals.cancelled)} cancelled`),
    renderStat(
      "Succeeded",
      formatPercent(
        totals.ok + totals.failed ? Math.floor((totals.ok / (totals.ok + totals.failed)) * 1000) / 1000 : null,
      ) ?? "–",
      failedLabel,
    ),
    renderStat(
      "Tokens",
      formatCompactNumber(countPromptTokens(totals.usage) + totals.usage.output),
      `${formatCompactNumber(totals.usage.output)} output`,
    ),
    renderStat(
      "Prompt from cache",
      formatPercent(computeCacheHitRatio(totals.usage)) ?? "–",
      `${formatCompactNumber(totals.usage.cache_read)} tokens saved`,
    ),
    renderLatencyStat("First content", totals.first_content_ms),
    renderLatencyStat("Total time", totals.total_ms),
  );
}

function renderCharts(activity) {
  const buildSeries = (label, color, selectValue) => ({ label, color, values: activity.steps.map(selectValue) });
  const buildLatencySpec = (title, key) => ({
    title,
    formatValue: formatDuration,
    series: [
      ["p99", "grey"],
      ["p95", "violet"],
      ["p50", "blue"],
    ].map(([name, color]) => buildSeries(name, color, (step) => step[key][name])),
  });
  const specs = [
    {
      title: "Turns",
      isStacked: true,
      hasIntegerTicks: true,
      formatValue: formatCompactNumber,
      series: [
        ["ok", "blue"],
        ["cancelled", "grey"],
        ["failed", "red"],
      ].map(([name, color]) => buildSeries(name, color, (step) => step[name])),
    },
    {
      title: "Tokens",
      isStacked: true,
      hasIntegerTicks: true,
      formatValue: formatCompactNumber,
      series: [
        ["cache_read", "teal"],
        ["cache_write", "violet"],
        ["input", "blue"],
        ["output", "amber"],
      ].map(([name, color]) => buildSeries(name.replace("_", " "), color, (step) => step.usage[name])),
    },
    {
      title: "Cache savings",
      formatValue: formatPercent,
      maxValue: 1,
      series: [buildSeries("prompt read from cache", "teal", (step) => computeCacheHitRatio(step.usage))],
    },
    buildLatencySpec("First content", "first_content_ms"),
    buildLatencySpec("Total time", "total_ms"),
  ];
  return createElement(
    "div.columns.three",
    specs.map((spec) => renderChart(activity, spec)),
    renderQuotaChart(activity),
  );
}

function renderModelTable(totalsByModel) {
  const rows = Object.entries(totalsByModel).map(([name, totals]) => ({ name, ...totals }));
  const columns = [
    ["Model", (row) => (row.name ? renderTruncatedText(row.name) : createElement("span.muted", "none or other"))],
    ["Turns.number", (row) => formatNumber(countTurns(row))],
    ["Failed.number", (row) => formatNumber(row.failed || null)],
    ["Tokens.number", (row) => formatCompactNumber(countPromptTokens(row.usage) + row.usage.output || null)],
    ["Cached.number.hide-on-tablet", (row) => formatPercent(computeCacheHitRatio(row.usage))],
    ["First, p50.number.hide-on-tablet", (row) => formatDuration(row.first_content_ms.p50)],
  ];
  const topModels = rows.sort((left, right) => countTurns(right) - countTurns(left)).slice(0, MAX_VISIBLE_MODEL_COUNT);
  return renderCard(
    "By model",
    null,
    renderTable(columns, topModels, (row) =>
      buildRequestListHref(row.name ? { model: row.name } : { outcome: "failed" }),
    ),
  );
}

async function renderRecentFailures(activity) {
  const { requests } = await fetchJson("requests?outcome=failed&limit=6");
  const recentFailures = requests.filter((row) => row.started_ms >= activity.start * 1000);
  const allFailuresLink = renderLink(buildRequestListHref({ outcome: "failed" }), "All failures");
  return renderCard(
    "Latest failures",
    allFailuresLink,
    recentFailures.length > 0 ? renderFailureTable(recentFailures) : renderEmptyState("No turn failed in this period"),
  );
}
