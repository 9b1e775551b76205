// Login with the link that `devin-2api status` prints, or with a password.

import { callApi, fetchJson } from "./api.js";
import { renderCode, renderField, setChildren, createElement, renderNotice } from "./dom.js";

/** Resolves when a session exists, showing the login form if necessary. */
export async function ensureSession() {
  const secret = consumeSecretFragment();
  const errorMessage = secret && (await submitPassword(secret));
  const { logged_in, has_password } = await fetchJson("login");
  if (!logged_in)
    await new Promise((onLogin) =>
      setChildren(document.body, renderLoginForm(has_password, errorMessage, onLogin))
        .querySelector("[type=password]")
        .focus(),
    );
}

/** Returns the secret in the URL fragment and removes it from the address bar and the history. */
function consumeSecretFragment() {
  const secret = location.hash.match(/^#secret=(.+)/)?.[1];
  if (secret) history.replaceState(null, "", location.pathname);
  return secret;
}

/** Resolves to the error message if `password` is rejected, or to null. */
const submitPassword = (password) => callApi("POST", "login", { password }).catch((error) => error.message);

function renderLoginForm(hasPassword, initialError, onLogin) {
  const input = createElement("input", { type: "password", required: true, autocomplete: "current-password" });
  const errorContainer = createElement("div.stack");
  const showError = (errorMessage) => setChildren(errorContainer, errorMessage && renderNotice("error", errorMessage));
  // A pasted login link is reduced to its secret.
  const onsubmit = async (event) => {
    event.preventDefault();
    const errorMessage = await submitPassword(input.value.match(/\/web#secret=(\w+)/)?.[1] ?? input.value);
    if (!errorMessage) return onLogin();
    showError(errorMessage);
    input.select();
  };
  // Pasting the link into this tab's address bar changes only the fragment.
  addEventListener("hashchange", () => input.isConnected && location.reload());
  const instructions = hasPassword
    ? ["The password is ", renderCode("dashboard.password"), " in the configuration."]
    : ["Run ", renderCode("devin-2api status"), " where the gateway runs, and open the link that it prints."];
  return createElement(
    "form.login.card.stack",
    { onsubmit },
    createElement("h1.brand", createElement("img", { src: "/web/icon.svg", alt: "" }), "devin-2api"),
    createElement("p.muted", instructions),
    // Password managers need a username to store the password.
    createElement("input", { hidden: true, autocomplete: "username", value: "devin-2api" }),
    renderField(hasPassword ? "Password" : "Or paste the link here", input),
    showError(initialError),
    createElement("button.primary", "Log in"),
  );
}
