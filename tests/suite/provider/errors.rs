//! What is retried, what is not, and what may have been billed.

use std::time::Duration;

use step_engineer::provider::RequestError;
use tokio_util::sync::CancellationToken;

use super::scripted::{KEY, ScriptedServer, Turn};
use super::{complete, complete_within};

const STREAM_HEAD: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n";
const FIRST_CHUNK: &str = "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n";

/// The error, after checking that the request was sent only once.
fn failure_of(turn: Turn) -> RequestError {
    let server = ScriptedServer::start([turn]);
    let error = complete(&server.endpoint(&[])).err().expect("the request should fail");
    assert_eq!(server.requests().len(), 1, "{error}");
    error
}

#[test]
fn a_refusal_is_neither_retried_nor_billed_and_names_its_cure() {
    for (status, kind, cure) in [
        (400, "input_invalid", "model's name"),
        (401, "invalid_api_key", "check the API key"),
        (402, "insufficient_credit", "balance"),
        (404, "not_found", "base URL"),
        (429, "insufficient_quota", "insufficient_quota"),
    ] {
        let error = failure_of(Turn::error(status, kind, "the cause"));
        assert!(!error.maybe_billed, "{error}");
        for expected in [&format!("HTTP {status}"), "the cause", "trace-7", cure] {
            assert!(error.message.contains(expected), "{error}");
        }
    }
}

#[test]
fn a_busy_server_is_asked_again() {
    let busy = Turn::error(429, "rate_limited", "Please top up");
    let no_hint = Turn::http(503, "", "overloaded");
    let server = ScriptedServer::start([no_hint, busy, Turn::text("at last")]);
    assert_eq!(complete(&server.endpoint(&[])).ok().unwrap().content, "at last");
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn retries_end_at_their_limit_or_where_the_wait_would_pass_the_deadline() {
    let server = ScriptedServer::answering(|_| Turn::error(429, "rate_limited", "slow down"));
    assert!(!complete(&server.endpoint(&[])).err().unwrap().maybe_billed);
    assert_eq!(server.requests().len(), 8);

    let error = failure_of(Turn::http(429, "Retry-After: 18446744073709551615\r\n", ""));
    assert!(!error.maybe_billed);
}

#[test]
fn a_server_fault_may_have_been_billed_so_the_caller_decides_on_another_try() {
    for status in [408, 500, 502, 504] {
        assert!(failure_of(Turn::http(status, "", "<html>gateway</html>")).maybe_billed);
    }
}

#[test]
fn a_failed_content_review_may_have_come_after_a_billed_reply() {
    let error = failure_of(Turn::error(451, "censorship_blocked", "the cause"));
    assert!(error.maybe_billed && error.message.contains("content review"), "{error}");
}

#[test]
fn a_redirect_is_not_followed() {
    let elsewhere = ScriptedServer::start([]);
    let location = format!("Location: {}/chat/completions\r\n", elsewhere.base_url());
    assert!(failure_of(Turn::http(307, &location, "")).message.contains("redirect"));
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn an_error_never_echoes_the_key_or_a_control_character() {
    let message = format!("bad key {KEY}\u{1b}[2J\n::error::{}", "x".repeat(10_000));
    let error = failure_of(Turn::error(401, "invalid_api_key", &message));
    assert!(!error.message.contains(KEY) && !error.message.contains(char::is_control), "{error}");
    assert!(error.message.len() < 600);
}

#[test]
fn an_error_inside_a_200_is_an_error() {
    let error =
        r#"{"error":{"code":502,"message":"Provider failed","metadata":{"raw":"too hot"}}}"#;
    for body in [error.to_owned(), format!("{FIRST_CHUNK}data: {error}\n\n")] {
        let error = failure_of(Turn::http(200, "", &body));
        assert!(error.message.contains("Provider failed (too hot)"), "{error}");
    }
}

#[test]
fn a_200_that_is_no_completion_is_an_error() {
    for body in ["", "<html>sign in</html>", "{}", "data: [DONE]\n\n", "data: {oops\n\n"] {
        assert!(failure_of(Turn::http(200, "", body)).maybe_billed, "{body}");
    }
}

#[test]
fn a_cut_connection_is_uncertain_and_not_retried() {
    let length = FIRST_CHUNK.len();
    for bytes in [
        String::new(),
        "HTTP/1.1 200".to_owned(),
        format!("{STREAM_HEAD}\r\n{FIRST_CHUNK}"),
        format!("{STREAM_HEAD}\r\n{FIRST_CHUNK}data: {{\"choi"),
        format!("{STREAM_HEAD}Content-Length: 9999\r\n\r\n{FIRST_CHUNK}"),
        format!("{STREAM_HEAD}Transfer-Encoding: chunked\r\n\r\n{length:x}\r\n{FIRST_CHUNK}\r\n"),
    ] {
        assert!(failure_of(Turn::Raw(bytes.clone().into_bytes())).maybe_billed, "{bytes}");
    }
}

#[test]
fn silence_ends_at_the_idle_timeout() {
    let begun = format!("{STREAM_HEAD}\r\n{FIRST_CHUNK}");
    // Before the first chunk, a model may be reasoning.
    for (bytes, seconds, words) in [(String::new(), 2, "out of time"), (begun, 120, "went silent")]
    {
        let server = ScriptedServer::start([Turn::Stall(bytes.into_bytes())]);
        let endpoint = server.endpoint(&[("STEP_IDLE_SECONDS", "1")]);
        let patience = Duration::from_secs(seconds);
        let error = complete_within(&endpoint, patience, &CancellationToken::new()).err().unwrap();
        assert!(error.maybe_billed && error.message.contains(words), "{error}");
        assert!(server.requests().len() <= 1);
    }
}

#[test]
fn the_deadline_and_cancellation_end_a_request() {
    let cancel = CancellationToken::new();
    let server = ScriptedServer::answering(|_| Turn::Stall(Vec::new()));
    let error = complete_within(&server.endpoint(&[]), Duration::from_millis(200), &cancel);
    assert!(error.is_err_and(|error| error.maybe_billed && error.message.contains("out of time")));

    let trigger = cancel.clone();
    let server = ScriptedServer::answering(move |_| {
        trigger.cancel();
        Turn::Stall(Vec::new())
    });
    let error = complete_within(&server.endpoint(&[]), Duration::from_secs(120), &cancel);
    assert!(error.is_err_and(|error| error.message.contains("cancelled")));
}

#[test]
fn a_server_that_cannot_be_reached_bills_nothing() {
    // Bound but not listening, so the port refuses connections and nobody else can take it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/v1", socket.local_addr().unwrap());
    let error = complete(&ScriptedServer::start([]).endpoint(&[("STEP_BASE_URL", &url)]));
    assert!(error.is_err_and(|error| !error.maybe_billed && error.message.contains("connection")));
}
