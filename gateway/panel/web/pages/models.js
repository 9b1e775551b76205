import { callApi, fetchJson } from "../api.js";
import {
  createEventHandler,
  renderBadge,
  renderCard,
  renderTruncatedText,
  renderEmptyState,
  setChildren,
  createElement,
  renderHeading,
  renderMutedText,
  renderNotice,
  renderInlineCode,
  renderTable,
  showToast,
} from "../dom.js";
import { formatCompactNumber } from "../format.js";

const CAPABILITIES = {
  thinking: "thinking",
  tool_calls: "tools",
  images: "images",
  documents: "documents",
  video: "video",
};

function renderDisplayName(model) {
  if (model.isMissing) return renderMutedText("not in the catalog");
  if (model.alias_of) return renderMutedText(`alias of ${model.alias_of}`);
  return renderTruncatedText(model.display_name);
}

export default async function renderModelsPage() {
  const { models, switches: storedOverrides, catalog_error } = await fetchJson("models");
  const overrides = new Map(storedOverrides.map((entry) => [entry.model, entry]));
  // An override remains after its model leaves the catalog, and must be listed so that it can be removed.
  const orphanedModels = storedOverrides
    .filter((entry) => !models.some(({ id }) => id === entry.model))
    .map((entry) => ({ id: entry.model, isMissing: true }));
  const tableContainer = createElement("div");
  const searchInput = createElement("input", {
    type: "search",
    placeholder: "Filter",
    ariaLabel: "Filter the models",
    oninput: showModels,
  });

  const createChangeHandler = (model, readChanges) =>
    createEventHandler(async ({ target }) => {
      const updatedOverride = { model, hidden: false, redirect: null, ...overrides.get(model), ...readChanges(target) };
      // Applied optimistically, so that a second change made before the response includes this one.
      const previousOverride = overrides.get(model);
      overrides.set(model, updatedOverride);
      await callApi("PUT", "switches", updatedOverride).catch((error) => {
        overrides.set(model, previousOverride);
        showModels();
        throw error;
      });
      const isInCatalog = !updatedOverride.redirect || models.some(({ id }) => id === updatedOverride.redirect);
      const redirectText = updatedOverride.redirect
        ? `, and redirected to ${updatedOverride.redirect}${isInCatalog ? "" : ", which is not in the catalog"}`
        : "";
      showToast(
        isInCatalog ? "success" : "error",
        `${model} is ${updatedOverride.hidden ? "hidden" : "listed"}${redirectText}.`,
      );
    });

  const renderListedToggle = ({ id }) =>
    createElement("input.switch", {
      type: "checkbox",
      role: "switch",
      ariaLabel: `List ${id}`,
      checked: !overrides.get(id)?.hidden,
      onchange: createChangeHandler(id, (input) => ({ hidden: !input.checked })),
    });

  // One shared datalist, because a select element in each of hundreds of rows would be slow.
  const renderRedirectInput = ({ id }) => {
    const onchange = createChangeHandler(id, (input) => ({ redirect: input.value.trim() || null }));
    const input = createElement("input.inline", {
      ariaLabel: `Redirect ${id} to`,
      placeholder: "none",
      value: overrides.get(id)?.redirect ?? "",
      onchange,
    });
    input.setAttribute("list", "model-names");
    return input;
  };

  function showModels() {
    const text = searchInput.value.trim().toLowerCase();
    const rows = [...orphanedModels, ...models].filter((entry) =>
      `${entry.id} ${entry.display_name ?? ""} ${entry.owner ?? ""}`.toLowerCase().includes(text),
    );
    const columns = [
      ["Model", (entry) => createElement("span.id", entry.id)],
      ["Name.hide-on-tablet", renderDisplayName],
      ["Context.number.hide-on-phone", (entry) => formatCompactNumber(entry.context_tokens)],
      ["Output.number.hide-on-phone", (entry) => formatCompactNumber(entry.max_output_tokens)],
      [
        "Efforts.wrap.hide-on-phone",
        (entry) =>
          entry.efforts?.map((level) => renderBadge(level === entry.default_effort ? "info" : "neutral", level)),
      ],
      [
        "Supports.wrap.hide-on-tablet",
        (entry) =>
          renderMutedText(
            Object.keys(CAPABILITIES)
              .filter((key) => entry.capabilities?.[key])
              .map((key) => CAPABILITIES[key])
              .join(", "),
          ),
      ],
      ["Listed", renderListedToggle],
      ["Redirect to", renderRedirectInput],
    ];
    setChildren(
      tableContainer,
      renderCard(
        null,
        null,
        rows.length > 0 ? renderTable(columns, rows) : renderEmptyState(text ? "No model matches" : "No models"),
      ),
    );
  }

  showModels();
  return [
    renderHeading("Models", searchInput),
    catalog_error && renderNotice("error", "The catalog cannot be read: ", renderInlineCode(catalog_error)),
    tableContainer,
    createElement(
      "datalist",
      { id: "model-names" },
      models.map(({ id }) => createElement("option", { value: id })),
    ),
  ];
}
