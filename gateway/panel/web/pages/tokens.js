import { callApi } from "../api.js";
import {
  createEventHandler,
  renderButton,
  renderCard,
  renderTruncatedText,
  renderCopyButton,
  renderEmptyState,
  renderField,
  setChildren,
  createElement,
  renderHeading,
  renderLink,
  renderMeter,
  renderMutedText,
  renderNotice,
  buildRequestListHref,
  renderTable,
  watchEndpoint,
} from "../dom.js";
import { formatCompactNumber, formatNumber, formatDateTime } from "../format.js";

export default async function renderTokensPage({ signal }) {
  const newKeyContainer = createElement("div.stack");
  const revokeToken = async ({ name }) => {
    if (!confirm(`Revoke "${name}"? Its key stops working at once.`)) return;
    await callApi("DELETE", `tokens/${encodeURIComponent(name)}`);
    setChildren(newKeyContainer);
    await tokenList.refresh();
  };
  const columns = [
    ["Name", (token) => renderLink(buildRequestListHref({ token: token.name }), renderTruncatedText(token.name))],
    ["Key.hide-on-phone", (token) => createElement("span.id.muted", `…${token.hint}`)],
    ["Models.hide-on-phone", (token) => renderTruncatedText(token.limits.models.join(", ")) || renderMutedText("all")],
    [
      "Running",
      (token) => [
        formatNumber(token.active),
        token.limits.max_concurrency && renderMutedText(` of ${formatNumber(token.limits.max_concurrency)}`),
      ],
    ],
    ["Tokens today (UTC)", renderDailyUsage],
    ["Created.hide-on-phone", (token) => formatDateTime(token.created_at * 1000)],
    [".number", (token) => renderButton("Revoke", () => revokeToken(token), "danger")],
  ];
  const tokenList = await watchEndpoint(signal, "tokens", 3, ({ tokens }) =>
    renderCard(
      null,
      null,
      tokens.length > 0
        ? renderTable(columns, tokens)
        : renderEmptyState(
            "No tokens",
            "Give each person or program its own key, with its own limits. After the first token is created, every client needs a key, even if all tokens are revoked.",
          ),
    ),
  );
  const onCreated = ({ name, key, warning }) => {
    setChildren(
      newKeyContainer,
      renderNotice(
        "success",
        createElement("strong", `The key of "${name}". Copy it now: it is not shown again.`),
        createElement("p.controls", createElement("code.secret", key), renderCopyButton(key)),
      ),
      warning && renderNotice("warning", warning),
    );
    return tokenList.refresh();
  };
  return [
    renderHeading("Tokens"),
    tokenList,
    newKeyContainer,
    renderCard("New token", null, renderTokenForm(onCreated)),
  ];
}

function renderDailyUsage({ used_today, limits: { tokens_per_day: limit } }) {
  if (!limit) return formatCompactNumber(used_today);
  return createElement(
    "div.controls",
    renderMeter(used_today / limit, used_today >= limit ? "error" : "info"),
    createElement("span", formatCompactNumber(used_today), renderMutedText(` of ${formatCompactNumber(limit)}`)),
  );
}

function renderTokenForm(onCreated) {
  const renderLimitInput = () => createElement("input", { type: "number", min: 1, placeholder: "no limit" });
  const [name, models, concurrencyInput, dailyLimitInput] = [
    createElement("input", { required: true, maxLength: 64, placeholder: "laptop" }),
    createElement("input", { placeholder: "all, or swe-*, glm-5-2" }),
    renderLimitInput(),
    renderLimitInput(),
  ];
  const onsubmit = createEventHandler(async ({ target }) => {
    const limits = {
      models: models.value.split(/[\s,]+/).filter(Boolean),
      max_concurrency: concurrencyInput.valueAsNumber || null,
      tokens_per_day: dailyLimitInput.valueAsNumber || null,
    };
    await onCreated(await callApi("POST", "tokens", { name: name.value.trim(), limits }));
    target.reset();
  });
  const fields = [
    renderField("Name", name),
    renderField("Models", models),
    renderField("Concurrent requests", concurrencyInput),
    renderField("Tokens per day", dailyLimitInput),
  ];
  return createElement("form.body.fields", { onsubmit }, fields, createElement("button.primary", "Create"));
}
