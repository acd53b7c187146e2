//! The web console. The server renders its views, and a small script shows them and calls the tools.
//!
//! The page itself holds no data. Its script sends the token with each request, so there is no
//! cookie for another site, or another port of this machine, to make use of.

mod views;

use axum::extract::{Path, State};
use axum::http::header;
use axum::response::{Html, IntoResponse};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::Value;

use crate::mcp::{HttpHost, ToolBridge};
use crate::report::STYLESHEET;
use crate::service::Refusal;

const PAGE: &str = include_str!("../../templates/console/page.html");
const SCRIPT: &str = include_str!("../../templates/console/console.js");
const STYLE: &str = include_str!("../../templates/console/console.css");
/// The report's charts have inline styles.
const POLICY: &str = "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// Adds the console to `host`, at `/`.
pub fn mount(host: HttpHost, bridge: ToolBridge) -> HttpHost {
    let public = Router::new()
        .route("/", get(async || file("text/html", PAGE.to_owned())))
        .route("/console.js", get(async || file("text/javascript", SCRIPT.to_owned())))
        .route("/console.css", get(async || file("text/css", [STYLESHEET, STYLE].concat())));
    let private = Router::new()
        .route("/views/runs", get(runs))
        .route("/views/runs/{id}", get(run))
        .route("/api/tools/{name}", post(call))
        .with_state(bridge);
    host.with_routes(public, private)
}

fn file(media_type: &str, contents: String) -> impl IntoResponse + use<> {
    let headers = [
        (header::CONTENT_TYPE, format!("{media_type}; charset=utf-8")),
        (header::CONTENT_SECURITY_POLICY, POLICY.to_owned()),
        (header::CACHE_CONTROL, "no-cache".to_owned()),
    ];
    (headers, contents)
}

async fn runs(State(bridge): State<ToolBridge>) -> Result<Html<String>, Refusal> {
    views::runs(bridge.service()).map(Html)
}

async fn run(
    State(bridge): State<ToolBridge>,
    Path(id): Path<String>,
) -> Result<Html<String>, Refusal> {
    views::run(bridge.service(), &id).map(Html)
}

async fn call(
    State(bridge): State<ToolBridge>,
    Path(name): Path<String>,
    Json(arguments): Json<Value>,
) -> Result<Json<Value>, Refusal> {
    bridge.call(&name, arguments).await.map(Json)
}
