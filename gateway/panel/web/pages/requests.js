import {
  createEventHandler,
  renderCard,
  renderEmptyState,
  createElement,
  renderHeading,
  renderLink,
  buildRequestListHref,
  renderSegmentedLinks,
  watchEndpoint,
} from "../dom.js";
import { renderRequestTable } from "../rows.js";

const OUTCOMES = [
  ["", "All"],
  ["ok", "Succeeded"],
  ["failed", "Failed"],
  ["cancelled", "Cancelled"],
];
const TEXT_FILTERS = { search: "Error, trace id or client", model: "Model", account: "Account", token: "Token" };

export default async function renderRequestsPage({ query, signal }) {
  const omitEmptyValues = (filter) => Object.fromEntries(Object.entries(filter).filter(([, value]) => value));
  const filter = omitEmptyValues(Object.fromEntries(query));
  const buildFilterHref = (changes) => buildRequestListHref(omitEmptyValues({ ...filter, before: null, ...changes }));
  // A text filter may scan the entire table, which is too expensive to repeat every few seconds.
  const intervalSeconds = Object.keys(TEXT_FILTERS).some((name) => filter[name]) ? 60 : 2;
  const requestList = watchEndpoint(
    signal,
    `requests?${new URLSearchParams(filter)}`,
    intervalSeconds,
    ({ requests, next }) => {
      const newestLink = filter.before && createElement("a.button", { href: buildFilterHref({}) }, "Newest");
      const olderLink = next && createElement("a.button", { href: buildFilterHref({ before: next }) }, "Older");
      const emptyState = Object.keys(filter).length
        ? renderEmptyState("No request matches", renderLink("#/requests", "Clear the filters"))
        : renderEmptyState("No requests yet", "A request is listed here when it completes.");
      return [
        renderCard(null, null, requests.length ? renderRequestTable(requests) : emptyState),
        createElement("div.controls.end", newestLink, olderLink),
      ];
    },
  );
  return [renderHeading("Requests"), renderFilterForm(filter, buildFilterHref), await requestList];
}

function renderFilterForm(filter, buildFilterHref) {
  const inputs = Object.entries(TEXT_FILTERS).map(([name, label]) =>
    createElement("input", { type: "search", name, value: filter[name] ?? "", placeholder: label, ariaLabel: label }),
  );
  const applyFilters = createEventHandler(
    () =>
      (location.hash = buildFilterHref(Object.fromEntries(inputs.map((input) => [input.name, input.value.trim()])))),
  );
  const outcomes = renderSegmentedLinks(OUTCOMES, filter.outcome ?? "", (outcome) => buildFilterHref({ outcome }));
  return createElement("form.filters", { onsubmit: applyFilters }, outcomes, inputs, createElement("button", "Filter"));
}
