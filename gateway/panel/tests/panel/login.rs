use std::time::Duration;

use axum::{body::Body, http::Request};
use serde_json::{Value, json};
use tokio::time::{advance, timeout};
use tower::ServiceExt;

use crate::{BEARER_HEADER, PanelFixture, SECRET, TestResponse};

impl PanelFixture {
    async fn send_login(&self, password: &str) -> TestResponse {
        self.send_request("POST /admin/login", &[], json!({ "password": password })).await
    }

    async fn create_session_cookie(&self, password: &str) -> String {
        let response = self.send_login(password).await;
        response.headers["set-cookie"].to_str().expect("text").split(';').take(1).collect()
    }

    async fn get_status_code(&self, headers: &[(&str, &str)]) -> u16 {
        self.send_request("GET /admin/live", headers, Value::Null).await.status
    }
}

#[tokio::test]
async fn listed_endpoints_require_login() {
    let panel = PanelFixture::new(None);
    let api_index = panel.send_get_request("/admin/api").await.json;
    let endpoints = api_index["endpoints"].as_array().unwrap();
    assert!(endpoints.len() > 10);
    for endpoint in endpoints {
        let request_line = format!("{} {}", endpoint["method"].as_str().unwrap(), endpoint["path"].as_str().unwrap());
        let request_line = request_line.replace(['{', '}'], "");
        assert_eq!(
            panel.send_request(&request_line, &[], json!({ "password": "" })).await.status,
            401,
            "{request_line}"
        );
        assert_ne!(
            panel.send_admin_request(&request_line, Value::Null).await.status,
            405,
            "{request_line} is listed under the wrong method"
        );
    }
}

#[tokio::test]
async fn empty_password_is_rejected() {
    assert_eq!(PanelFixture::new(Some("")).send_login("").await.status, 401);
}

#[tokio::test]
async fn session_cookie_has_security_attributes() {
    let panel = PanelFixture::new(Some("pässword"));
    let cookie = panel.send_login("pässword").await.headers["set-cookie"].to_str().unwrap().to_owned();
    assert!(cookie.ends_with("; HttpOnly; SameSite=Strict"), "{cookie}");
    let origin = [("origin", "https://localhost:18089")];
    let response = panel.send_request("POST /admin/login", &origin, json!({ "password": SECRET })).await;
    assert!(response.headers["set-cookie"].to_str().unwrap().ends_with("; Secure"));
}

#[tokio::test(start_paused = true)]
async fn session_ends_on_logout_password_change_and_expiry() {
    let panel = PanelFixture::new(Some("old"));
    let (first_cookie, second_cookie) =
        (panel.create_session_cookie("old").await, panel.create_session_cookie("old").await);
    panel.send_request("POST /admin/logout", &[("cookie", &first_cookie)], Value::Null).await;
    assert_eq!(panel.get_status_code(&[("cookie", &first_cookie)]).await, 401);
    assert_eq!(panel.get_status_code(&[("cookie", &format!("other=1; {second_cookie}"))]).await, 200);

    *panel.host.password.lock() = Some("new");
    assert_eq!(panel.get_status_code(&[("cookie", &second_cookie)]).await, 401);

    let third_cookie = panel.create_session_cookie("new").await;
    for (days, status) in [(6, 200), (1, 401)] {
        advance(Duration::from_secs(days * 86_400)).await;
        assert_eq!(panel.get_status_code(&[("cookie", &third_cookie)]).await, status);
    }
}

#[tokio::test(start_paused = true)]
async fn login_throttle_exempts_sessions_and_panel_secret() {
    let panel = PanelFixture::new(Some("right"));
    let cookie = panel.create_session_cookie("right").await;
    for _ in 0..4 {
        assert_eq!(panel.send_login("wrong").await.status, 401);
    }
    assert_eq!(panel.get_status_code(&[("authorization", "Bearer wrong")]).await, 401);

    let throttled_response = panel.send_login("right").await;
    assert_eq!((throttled_response.status, throttled_response.headers.contains_key("retry-after")), (429, true));
    assert_eq!(panel.get_status_code(&[("authorization", "Bearer right")]).await, 429);
    assert_eq!(panel.get_status_code(&[("cookie", &cookie)]).await, 200);
    assert_eq!(panel.get_status_code(&[BEARER_HEADER]).await, 200);

    advance(Duration::from_secs(12)).await;
    assert_eq!(panel.get_status_code(&[("authorization", "bearer right")]).await, 200);
    assert_eq!([panel.send_login("wrong").await.status, panel.send_login("wrong").await.status], [401, 429]);
}

#[tokio::test]
async fn cross_site_requests_with_session_are_rejected() {
    let panel = PanelFixture::new(None);
    let cookie = panel.create_session_cookie(SECRET).await;
    let cases: [(&[_], _); 6] = [
        (&[("origin", "http://localhost:3000")], 403),
        (&[("origin", "null")], 403),
        (&[("sec-fetch-site", "same-site")], 403),
        (&[("sec-fetch-site", "cross-site")], 403),
        (&[("origin", "http://localhost:18089")], 204),
        (&[("origin", "https://proxied.example"), ("sec-fetch-site", "same-origin")], 204),
    ];
    for (headers, status) in cases {
        let headers = [headers, &[("cookie", &cookie)]].concat();
        let response = panel.send_request("PUT /admin/debug", &headers, json!({ "enabled": true })).await;
        assert_eq!((response.status, *panel.host.is_debug_enabled.lock()), (status, status == 204), "{headers:?}");
    }
}

#[tokio::test]
async fn page_allows_cross_site_navigation_and_rejects_cross_origin_fetch() {
    let panel = PanelFixture::new(None);
    let cross_site_header = ("sec-fetch-site", "cross-site");
    assert_eq!(panel.send_request("GET /web", &[cross_site_header], Value::Null).await.status, 200);
    assert_eq!(
        panel.send_request("GET /web", &[cross_site_header, ("origin", "https://a.example")], Value::Null).await.status,
        403
    );
}

#[tokio::test(start_paused = true)]
async fn login_rejects_oversized_and_stalled_bodies() {
    let panel = PanelFixture::new(None);
    assert_eq!(panel.send_login(&"x".repeat(65 << 10)).await.status, 413);
    let stalled_body = Body::from_stream(futures_util::stream::pending::<std::io::Result<String>>());
    let request = Request::post("/admin/login").header("content-type", "application/json").body(stalled_body).unwrap();
    let response = timeout(Duration::from_secs(60), panel.router.clone().oneshot(request)).await;
    assert_eq!(response.unwrap().unwrap().status(), 408);
}

#[tokio::test]
async fn pages_and_errors_include_security_headers() {
    let panel = PanelFixture::new(None);
    for (path, status) in [("/web", 200), ("/web/app.js", 200), ("/admin/status", 401)] {
        let response = panel.send_request(&format!("GET {path}"), &[], Value::Null).await;
        let policy = response.headers["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
        assert_eq!((response.status, response.headers["cache-control"].as_bytes()), (status, &b"no-store"[..]));
    }
}
