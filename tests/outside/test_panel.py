"""Tests the panel in headless Chromium with the gateway and the stub. A console message or external request fails."""

import json
import re
import shutil
import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect, sync_playwright

HTML_INJECTION = '<img src=x onerror="window.hacked=1"><script>window.hacked=1</script>'
PAGES = ["Live", "Requests", "Accounts", "Models", "Tokens", "Drift", "Overview"]
PIXEL_PNG_BASE64 = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
FIND_OVERFLOW_SCRIPT = """() => [...document.querySelectorAll("html, .tabs, .scroll")]
    .filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.innerText.slice(0, 60))"""
STUB_SCRIPT = [
    {"when": {"last": "drift"}, "steps": [{"text": "Something new."}, {"unknown_field": 99}]},
    {"when": {"last": "onerror"}, "text": HTML_INJECTION, "error": {"code": "internal", "message": HTML_INJECTION}},
    {"when": {"last": "slow"}, "text": "One moment.", "fault": "stall"},
    {
        "when": {"last": "limit"},
        "error": {
            "code": "resource_exhausted",
            "message": "Reached overall message rate limit. Your limit will reset in 3 hours.",
        },
    },
]

expect.set_options(timeout=20_000)


class Gateway:
    def __init__(self, start_server, directory, upstream, **config):
        directory.mkdir()
        self.config = directory / "config.yaml"
        self.config.write_text(json.dumps({"devin": {"base_url": upstream, "token": "dummy-token"}} | config))
        self.options = ["--config", self.config, "--state-dir", directory / "state"]
        self.url = start_server("devin-2api", *self.options)

    def send_message(self, content, model="swe-2-high", key="dummy", stream=False):
        body = {"model": model, "max_tokens": 100, "stream": stream, "messages": [{"role": "user", "content": content}]}
        return self.send_request("/v1/messages", json.dumps(body).encode(), key)

    def send_request(self, path, body=None, key="dummy"):
        request = urllib.request.Request(self.url + path, body, {"content-type": "application/json", "x-api-key": key})
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30)
        except urllib.error.HTTPError as error_response:
            return error_response


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )


@pytest.fixture
def gateway(start_server, tmp_path):
    (tmp_path / "script.yaml").write_text(json.dumps(STUB_SCRIPT))
    upstream = start_server("upstreamstub", "--script", "script.yaml")
    return Gateway(start_server, tmp_path / "gateway", upstream, debug={"enabled": True})


@pytest.fixture
def tab(browser, gateway):
    """A tab that is not logged in. A test removes the errors that it expects from `tab.browser_errors`."""
    with browser.new_context() as context:
        tab = context.new_page()
        tab.browser_errors = []
        tab.on("console", lambda message: tab.browser_errors.append(message.text))
        tab.on("pageerror", lambda error: tab.browser_errors.append(str(error)))
        tab.on(
            "request",
            lambda request: request.url.startswith((gateway.url, "data:")) or tab.browser_errors.append(request.url),
        )
        yield tab
        assert tab.browser_errors == []


def fetch_login_link(run_program, gateway):
    return re.search(r"http\S+#secret=\w+", run_program("devin-2api", *gateway.options, "status").stdout)[0]


@pytest.fixture
def login_link(run_program, gateway):
    return fetch_login_link(run_program, gateway)


@pytest.fixture
def panel(tab, login_link):
    tab.goto(login_link)
    expect(tab.get_by_role("heading", name="Overview")).to_be_visible()
    return tab


def open_page(panel, name):
    panel.locator(".tabs").get_by_role("link", name=name).click()
    expect(panel.get_by_role("heading", name=name, exact=True)).to_be_visible()


def search_requests(panel, text):
    panel.get_by_label("Find a request").fill(text)
    panel.keyboard.press("Enter")


def consume_expected_error(tab, status):
    assert [status in browser_error for browser_error in tab.browser_errors] == [True]
    tab.browser_errors.clear()


def test_login_link_creates_session_without_leaking_secret(tab, login_link):
    secret, sent_requests = login_link.split("=")[1], []
    tab.on("request", lambda request: sent_requests.append(request.url.split("#")[0] + str(request.headers)))
    tab.goto(login_link)
    expect(tab.get_by_text("Waiting for the first request")).to_be_visible()
    assert secret not in tab.url + "".join(sent_requests) + str(tab.context.cookies())
    assert [cookie["httpOnly"] for cookie in tab.context.cookies()] == [True]

    tab.get_by_role("button", name="Log out").click()
    expect(tab.get_by_role("button", name="Log in")).to_be_visible()
    tab.goto(login_link)
    expect(tab.get_by_role("heading", name="Overview")).to_be_visible()


def test_reload_applies_password_and_rejects_invalid_config(panel, gateway):
    config = json.loads(gateway.config.read_text())
    gateway.config.write_text(json.dumps(config | {"dashboard": {"pasword": "x"}}))
    panel.get_by_role("button", name="Reload config").click()
    expect(panel.get_by_role("alert")).to_contain_text("pasword")
    consume_expected_error(panel, "422")

    gateway.config.write_text(json.dumps(config | {"dashboard": {"password": "open sesame"}}))
    panel.get_by_role("button", name="Reload config").click()
    panel.get_by_label("Password").fill("wrong")
    panel.keyboard.press("Enter")
    expect(panel.get_by_role("alert")).to_contain_text("invalid panel password")
    panel.get_by_label("Password").fill("open sesame")
    panel.keyboard.press("Enter")
    expect(panel.get_by_role("heading", name="Overview")).to_be_visible()
    panel.browser_errors[:] = [browser_error for browser_error in panel.browser_errors if "401" not in browser_error]


@pytest.mark.parametrize(("scheme", "width"), [("light", 1300), ("light", 800), ("dark", 375)])
def test_pages_fit_viewport_with_and_without_data(panel, gateway, scheme, width):
    panel.emulate_media(color_scheme=scheme)
    panel.set_viewport_size({"width": width, "height": 800})
    for prompts in [[], ["drift", HTML_INJECTION]]:
        for prompt in prompts:
            gateway.send_message(prompt)
        for name in PAGES:
            open_page(panel, name)
            assert panel.evaluate(FIND_OVERFLOW_SCRIPT) == [], name
    expect(panel.locator("canvas")).to_have_count(6)
    expect(panel.locator(".stat", has_text="Succeeded")).to_contain_text("50%")


def test_failure_page_shows_stage_and_escapes_html(panel, gateway):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL_PNG_BASE64}}
    image_response = gateway.send_message(
        [{"type": "text", "text": HTML_INJECTION}, image], model=HTML_INJECTION.replace(" ", "/")
    )
    failed_response = gateway.send_message(HTML_INJECTION, stream=True)
    failed_response.read()

    search_requests(panel, f"API error (request id: {failed_response.headers['x-request-id']})")
    expect(panel.get_by_role("alert")).to_contain_text("Failed at provider_stream")
    expect(panel.get_by_role("alert")).to_contain_text(HTML_INJECTION)
    expect(panel.locator(".pane")).to_contain_text(["<script>window.hacked=1</script>"] * 6)

    search_requests(panel, image_response.headers["x-request-id"])
    expect(panel.get_by_alt_text("The attachment")).to_have_js_property("naturalWidth", 1)

    search_requests(panel, "ONERROR")
    expect(panel.locator("tbody tr").first).to_contain_text(HTML_INJECTION)
    open_page(panel, "Overview")
    assert panel.evaluate("() => window.hacked") is None
    expect(panel.locator("main img, main script")).to_have_count(0)


def test_drift_links_to_replayable_recording(panel, gateway, start_server, tmp_path):
    answer = json.load(gateway.send_message("drift"))["content"]
    open_page(panel, "Drift")
    finding = panel.locator(".card", has_text="unknown field 99")
    finding.get_by_role("link").click()
    with panel.expect_download() as download:
        panel.get_by_role("link", name="Download recording").click()
    download.value.save_as(tmp_path / download.value.suggested_filename)

    replay_gateway = Gateway(
        start_server, tmp_path / "replay", start_server("upstreamstub", "--replay", download.value.suggested_filename)
    )
    assert (
        json.load(replay_gateway.send_message("drift"))["content"]
        == answer
        == [{"type": "text", "text": "Something new."}]
    )


def test_polling_shows_active_requests_and_cooldowns(panel, gateway):
    open_page(panel, "Live")
    with gateway.send_message("slow", stream=True):
        expect(panel.locator("tbody tr")).to_contain_text("swe-2-high")
    expect(panel.get_by_text("Nothing is running")).to_be_visible()

    open_page(panel, "Accounts")
    assert gateway.send_message("limit").status == 429
    expect(panel.get_by_text("Your limit will reset in 3 hours.")).to_be_visible()
    expect(panel.get_by_text("Every account is in a cooldown")).to_be_visible()


def test_toggle_disables_recording(panel, gateway):
    panel.get_by_role("switch", name="Record").uncheck()
    expect(panel.get_by_text("Recording is off.")).to_be_visible()
    search_requests(panel, gateway.send_message("hello").headers["x-request-id"])
    expect(panel.get_by_text("No recording")).to_be_visible()


def test_model_is_hidden_and_redirected(panel, gateway):
    open_page(panel, "Models")
    panel.get_by_label("List glm-5-2", exact=True).uncheck()
    panel.get_by_label("Redirect glm-5-2 to").fill("kimi-k3")
    panel.keyboard.press("Enter")
    expect(panel.get_by_text("glm-5-2 is hidden, and redirected to kimi-k3.")).to_be_visible()
    assert "glm-5-2" not in [model["id"] for model in json.load(gateway.send_request("/v1/models"))["data"]]
    assert json.load(gateway.send_message("hello", model="glm-5-2"))["model"] == "kimi-k3"


def test_token_is_created_limited_and_revoked(panel, gateway):
    open_page(panel, "Tokens")
    panel.get_by_label("Name").fill("laptop")
    panel.get_by_label("Models").fill("swe-*, kimi-k3")
    panel.get_by_role("button", name="Create").click()
    key = panel.locator(".secret").inner_text()
    assert [gateway.send_message("hello", model, key).status for model in ["swe-2-high", "glm-5-2"]] == [200, 403]

    panel.on("dialog", lambda dialog: dialog.accept())
    panel.get_by_role("button", name="Revoke").click()
    expect(panel.get_by_text("No tokens")).to_be_visible()
    assert gateway.send_message("hello", key=key).status == 401


def test_accounts_page_shows_acu_and_dollar_spend(tab, start_server, run_program, tmp_path):
    upstream = start_server("upstreamstub", "--acu-limit", "250", "--dollar-limit", "20")
    gateway = Gateway(start_server, tmp_path / "billed-gateway", upstream)
    assert gateway.send_message("hello").status == 200
    assert gateway.send_request("/v1/quota?fresh=1").status == 200
    tab.goto(fetch_login_link(run_program, gateway))
    open_page(tab, "Accounts")
    expect(tab.locator(".quota-windows")).to_have_text("ACUs0.5 of 250 usedDollars$0.25 of $20.00 used")
    # The tab reports each request to a gateway other than its fixture's.
    tab.browser_errors[:] = [error for error in tab.browser_errors if not error.startswith(gateway.url)]
