import { renderCard, renderEmptyState, renderHeading, renderMutedText, watchEndpoint } from "../dom.js";
import { formatNumber } from "../format.js";
import { renderActiveRequestTable } from "../rows.js";

const MAX_VISIBLE_REQUEST_COUNT = 200;

export default function renderLivePage({ signal }) {
  return watchEndpoint(signal, "live", 1, ({ requests }) => {
    const countLabel = `${formatNumber(requests.length)} running${requests.length > MAX_VISIBLE_REQUEST_COUNT ? `, the oldest ${MAX_VISIBLE_REQUEST_COUNT} shown` : ""}`;
    const emptyState = renderEmptyState(
      "Nothing is running",
      "A request is listed here until its response is complete.",
    );
    return [
      renderHeading("Live", renderMutedText(countLabel)),
      renderCard(
        null,
        null,
        requests.length > 0 ? renderActiveRequestTable(requests.slice(0, MAX_VISIBLE_REQUEST_COUNT)) : emptyState,
      ),
    ];
  });
}
