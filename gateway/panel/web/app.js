// The application shell: header, banner, footer, and routing by URL fragment.

import { callApi, fetchJson, startPolling, sessionEvents } from "./api.js";
import {
  createEventHandler,
  renderButton,
  renderCard,
  renderEmptyState,
  setChildren,
  createElement,
  renderLink,
  renderNotice,
  buildRequestHref,
  buildRequestListHref,
  showToast,
} from "./dom.js";
import { formatCount, setGatewayTime, formatLongDuration } from "./format.js";
import { ensureSession } from "./login.js";
import renderAccountsPage from "./pages/accounts.js";
import renderDriftPage from "./pages/drift.js";
import renderLivePage from "./pages/live.js";
import renderModelsPage from "./pages/models.js";
import renderOverviewPage from "./pages/overview.js";
import renderRequestPage from "./pages/request.js";
import renderRequestsPage from "./pages/requests.js";
import renderTokensPage from "./pages/tokens.js";

/** A render function takes {query, id, signal} and resolves to the content. `signal` aborts on navigation. */
const PAGES = [
  { name: "", title: "Overview", renderPage: renderOverviewPage },
  { name: "live", title: "Live", renderPage: renderLivePage },
  { name: "requests", title: "Requests", renderPage: renderRequestsPage, renderDetailPage: renderRequestPage },
  { name: "accounts", title: "Accounts", renderPage: renderAccountsPage },
  { name: "models", title: "Models", renderPage: renderModelsPage },
  { name: "tokens", title: "Tokens", renderPage: renderTokensPage },
  { name: "drift", title: "Drift", renderPage: renderDriftPage },
];
const REQUEST_ID = /\d{8}-\d{6}-\d{3}-[\da-f]{5}/i;

const activeCountBadge = createElement("span.badge.info");
const tabs = PAGES.map(({ name, title, renderPage }) =>
  renderLink(`#/${name}`, title, renderPage === renderLivePage && activeCountBadge),
);
const recordingToggle = createElement("input.switch", {
  type: "checkbox",
  role: "switch",
  onchange: createEventHandler(toggleRecording),
});
const [banner, main, footer] = [
  createElement("div.banner.stack"),
  createElement("main.stack"),
  createElement("footer"),
];
let pageAbortController = new AbortController();

function renderHeader() {
  const searchInput = createElement("input", {
    type: "search",
    placeholder: "Request id, trace id or error",
    ariaLabel: "Find a request",
  });
  const handleSearch = createEventHandler(() => {
    const [text, id] = [searchInput.value.trim(), searchInput.value.match(REQUEST_ID)?.[0]];
    searchInput.value = "";
    location.hash = id ? buildRequestHref(id) : buildRequestListHref({ search: text });
  });
  return createElement(
    "header.top-bar",
    createElement(
      "a.brand",
      { href: "#/", ariaLabel: "devin-2api" },
      createElement("img", { src: "/web/icon.svg", alt: "" }),
      createElement("span", "devin-2api"),
    ),
    createElement("nav.tabs", tabs),
    createElement("form.search", { onsubmit: handleSearch }, searchInput),
    createElement(
      "div.controls",
      createElement(
        "label.toggle",
        { title: "Record every stage of new requests, prompts included" },
        recordingToggle,
        "Record",
      ),
      renderButton("Reload config", reloadConfig, "subtle"),
      renderButton("Log out", () => callApi("POST", "logout").then(() => location.reload()), "subtle"),
    ),
  );
}

async function toggleRecording() {
  await callApi("PUT", "debug", { enabled: recordingToggle.checked }).finally(showStatus);
  showToast("success", recordingToggle.checked ? "New requests are recorded, prompts included." : "Recording is off.");
}

async function reloadConfig() {
  await callApi("POST", "reload");
  showToast("success", "The configuration was reloaded.");
  await Promise.all([showStatus(), showPage()]);
}

async function showStatus() {
  const status = await fetchJson("status").catch(
    (error) => void setChildren(banner, renderNotice("error", error.message)),
  );
  if (!status) return;
  setGatewayTime(status.now_ms);
  recordingToggle.checked = status.debug;
  setChildren(activeCountBadge, status.live || null);
  const loggedInAccounts = status.accounts.filter((account) => account.logged_in);
  const hasGlobalCooldown = (account) => account.cooldowns.some(({ scope }) => scope === "all");
  const warning =
    loggedInAccounts.length === 0
      ? "No account is logged in, so every turn will fail."
      : "Every account is in a cooldown, so turns are queued or rejected.";
  setChildren(
    banner,
    loggedInAccounts.every(hasGlobalCooldown) &&
      renderNotice("warning", warning, " ", renderLink("#/accounts", "Show accounts")),
    status.database_error &&
      renderNotice("error", `The database cannot be written (${status.database_error}). Turns are still served.`),
    status.dropped_rows > 0 &&
      renderNotice(
        "warning",
        `The log omits ${formatCount(status.dropped_rows, "request")} because the database write queue was full.`,
      ),
  );
  const footerItems = [
    `Version ${status.version}`,
    `Up ${formatLongDuration(status.uptime_seconds * 1000)}`,
    `API at ${status.url}`,
    `Upstream: ${status.upstream}`,
    status.config_file ?? "No configuration file",
  ];
  setChildren(
    footer,
    footerItems.map((text) => createElement("span", text)),
    renderLink("/admin/api", "JSON API"),
  );
}

async function showPage() {
  pageAbortController.abort();
  const { signal } = (pageAbortController = new AbortController());
  const [, name, id, query] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)/);
  const entry = PAGES.find((entry) => entry.name === name) ?? PAGES[0];
  tabs.forEach((tab, index) => (tab.ariaCurrent = PAGES[index] === entry ? "page" : null));
  document.title = `${entry.title} · devin-2api`;
  main.ariaBusy = "true";
  const renderPage = (id && entry.renderDetailPage) || entry.renderPage;
  const content = await renderPage({ query: new URLSearchParams(query), id, signal }).catch((error) =>
    renderCard(null, null, renderEmptyState("This page cannot be shown", error.message)),
  );
  if (signal.aborted) return;
  setChildren(main, content).ariaBusy = "false";
}

await ensureSession();
sessionEvents.addEventListener("logged-out", () => location.reload(), { once: true });
addEventListener("hashchange", () =>
  location.hash.startsWith("#secret=") ? location.reload() : showPage().then(() => scrollTo(0, 0)),
);
setChildren(document.body, renderHeader(), banner, main, footer);
await showStatus();
showPage();
startPolling(new AbortController().signal, 5, showStatus);
