import { fetchJson } from "../api.js";
import { renderQuotaChart } from "../chart.js";
import {
  renderBadge,
  renderCard,
  renderProperties,
  createElement,
  renderHeading,
  renderLink,
  renderMeter,
  renderMutedText,
  renderNotice,
  renderInlineCode,
  buildRequestListHref,
  watchEndpoint,
} from "../dom.js";
import { formatDateTime, getGatewayTime, formatCount, formatDollars, formatNumber, renderRelativeTime } from "../format.js";

export default async function renderAccountsPage({ signal }) {
  const accountList = await watchEndpoint(signal, "accounts", 2, async ({ accounts }) => {
    const weeklyActivity = await fetchJson("activity?window=7d");
    return accounts.map((account) =>
      createElement("div.columns.two", renderAccount(account), renderQuotaChart(weeklyActivity, [account.name])),
    );
  });
  return [
    renderHeading("Accounts", renderMutedText("Highest priority first, with the last 7 days of quota")),
    accountList,
  ];
}

function renderAccount({ name, source, logged_in, priority, max_rpm, requests_last_minute, cooldowns, quota }) {
  return renderCard(
    [name, " ", renderStatusBadge(logged_in, cooldowns)],
    renderLink(buildRequestListHref({ account: name }), "Requests"),
    createElement(
      "div.body.stack",
      !logged_in && renderNotice("error", renderInlineCode(source)),
      cooldowns.map(renderCooldown),
      quota && createElement("div.quota-windows", renderQuota(quota)),
    ),
    renderProperties([
      ["Plan", quota?.plan],
      ["Priority", priority],
      [
        "Last minute",
        max_rpm ? `${requests_last_minute} of ${max_rpm} calls` : formatCount(requests_last_minute, "call"),
      ],
      ["Quota sampled", quota && [renderRelativeTime(quota.sampled_at * 1000), " ago", quota.stale && " (stale)"]],
      ["Credential", logged_in && source],
    ]),
  );
}

function renderStatusBadge(isLoggedIn, cooldowns) {
  if (!isLoggedIn) return renderBadge("error", "not logged in");
  return cooldowns.length > 0 ? renderBadge("warning", "in cooldown") : renderBadge("success", "ready");
}

function renderCooldown({ scope, until, reason }) {
  const models = scope.startsWith("model:") ? scope.slice("model:".length) : `${scope} models`;
  return renderNotice(
    "warning",
    createElement("strong", "Cooldown ends in ", renderRelativeTime(until * 1000), `, for ${models}`),
    createElement("p.error-text", reason),
    createElement("p.muted", `Until ${formatDateTime(until * 1000)}`),
  );
}

function selectMeterVariant(remainingPercent) {
  if (remainingPercent < 10) return "error";
  return remainingPercent < 25 ? "warning" : "info";
}

/** A plan that is billed in ACUs or dollars shows those instead of the windows that it lacks. */
function renderQuota(quota) {
  const spendMeters = [
    quota.acu && renderSpend("ACUs", quota.acu, formatNumber),
    quota.dollars && renderSpend("Dollars", quota.dollars, formatDollars),
  ].filter(Boolean);
  const windowMeters = [
    ["Daily", quota.daily_remaining_percent, quota.daily_reset_at],
    ["Weekly", quota.weekly_remaining_percent, quota.weekly_reset_at],
  ]
    .filter(([, remainingPercent]) => remainingPercent != null || spendMeters.length === 0)
    .map((values) => renderQuotaWindow(...values));
  return [...windowMeters, ...spendMeters];
}

function renderSpend(label, { consumed, limit }, formatAmount) {
  if (!limit) return renderAllowance(label, `${formatAmount(consumed)} used`);
  const remainingPercent = Math.max(100 * (1 - consumed / limit), 0);
  return renderAllowance(label, `${formatAmount(consumed)} of ${formatAmount(limit)} used`, remainingPercent);
}

function renderQuotaWindow(label, remainingPercent, resetAt) {
  const resetLabel = resetAt * 1000 > getGatewayTime() && ["resets in ", renderRelativeTime(resetAt * 1000)];
  const amountText = remainingPercent == null ? "unknown" : `${remainingPercent}% left`;
  return renderAllowance(label, amountText, remainingPercent ?? 0, resetLabel);
}

const renderAllowance = (label, amountText, remainingPercent, footnote) =>
  createElement(
    "div",
    createElement("div.space-between", createElement("span", label), createElement("strong", amountText)),
    remainingPercent != null && renderMeter(remainingPercent / 100, selectMeterVariant(remainingPercent)),
    createElement("small", footnote),
  );
