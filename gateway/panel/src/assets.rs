//! Serves the files under `web/`, which are embedded in the binary.

use axum::{Router, http::header, routing::get};

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        [$((concat!("/web/", $name), include_str!(concat!("../web/", $name)))),*]
    };
}

const INDEX_HTML: &str = include_str!("../web/index.html");

pub fn build_router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let files = files![
        "api.js",
        "app.js",
        "base.css",
        "chart.js",
        "components.css",
        "dom.js",
        "format.js",
        "icon.svg",
        "login.js",
        "pages/accounts.js",
        "pages/drift.js",
        "pages/live.js",
        "pages/models.js",
        "pages/overview.js",
        "pages/request.js",
        "pages/requests.js",
        "pages/tokens.js",
        "rows.js",
        "stages.js",
        "tree.js",
        "vendor/uPlot.LICENSE",
        "vendor/uPlot.iife.min.js",
        "vendor/uPlot.min.css"
    ];
    [("/web", INDEX_HTML), ("/web/", INDEX_HTML)].into_iter().chain(files).fold(
        Router::new(),
        |router, (path, text)| {
            router.route(path, get(async move || ([(header::CONTENT_TYPE, get_content_type(path))], text)))
        },
    )
}

fn get_content_type(path: &str) -> &'static str {
    match path.rsplit_once('.') {
        None => "text/html; charset=utf-8",
        Some((_, "js")) => "text/javascript; charset=utf-8",
        Some((_, "css")) => "text/css; charset=utf-8",
        Some((_, "svg")) => "image/svg+xml",
        Some(_) => "text/plain; charset=utf-8",
    }
}
