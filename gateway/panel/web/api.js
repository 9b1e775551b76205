// The client of the /admin API.

/** Dispatches "logged-out" when a request fails with status 401. */
export const sessionEvents = new EventTarget();

/** Resolves to the response's JSON, or null for status 204. Throws an Error with a displayable message. */
export async function callApi(method, path, body) {
  const options = {
    method,
    ...(body && { body: JSON.stringify(body), headers: { "content-type": "application/json" } }),
  };
  const response = await fetch(`/admin/${path}`, options).catch(() => {
    throw new Error("Cannot connect to the gateway.");
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  if (response.status === 401 && path !== "login") sessionEvents.dispatchEvent(new Event("logged-out"));
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error ?? `The gateway returned status ${response.status}.`);
}

export const fetchJson = (path) => callApi("GET", path);

/** Calls `callback` every `intervalSeconds` until `signal` aborts, except while the tab is hidden. */
export async function startPolling(signal, intervalSeconds, callback) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, intervalSeconds * 1000));
    if (signal.aborted) return;
    // The banner reports connection errors, so a page keeps its last content.
    if (!document.hidden) await callback().catch(() => {});
  }
}
