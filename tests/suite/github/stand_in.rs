//! A loopback stand-in for the part of GitHub's REST API that `comment` uses.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

pub const TOKEN: &str = "stand-in-token";
pub const BOT: &str = "github-actions[bot]";

/// The repository `owner/project`, with one open pull request: number 7, from `fork:topic`.
#[derive(Default)]
pub struct Repository {
    /// The branch's commits, oldest first.
    pub commits: Vec<String>,
    pub files: Vec<Value>,
    pub comments: Vec<Value>,
    pub reviews: Vec<Value>,
    /// The token's user. `None` for the token of Actions.
    pub user: Option<&'static str>,
    pub read_only: bool,
    pub refuses_reviews: bool,
    /// The status and `retry-after` with which to answer the next writes.
    pub setbacks: VecDeque<(u16, &'static str)>,
    pub writes: usize,
}

pub struct GitHub {
    url: String,
    repository: Arc<Mutex<Repository>>,
    _runtime: Runtime,
}

impl GitHub {
    pub fn start(commits: &[&str]) -> Self {
        let commits = commits.iter().map(|commit| commit.to_string()).collect();
        let repository = Arc::new(Mutex::new(Repository { commits, ..Repository::default() }));
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/api/v3", listener.local_addr().unwrap());
        let router = axum::Router::new().fallback(serve).with_state(repository.clone());
        runtime.spawn(axum::serve(listener, router).into_future());
        Self { url, repository, _runtime: runtime }
    }

    /// What a runner sets, apart from the token.
    pub fn env(&self) -> [(&'static str, &str); 4] {
        [
            ("GITHUB_API_URL", &self.url),
            ("GITHUB_REPOSITORY", "owner/project"),
            ("GITHUB_SERVER_URL", "https://github.invalid"),
            ("GITHUB_RUN_ID", "55"),
        ]
    }

    pub fn repository(&self) -> MutexGuard<'_, Repository> {
        self.repository.lock().unwrap()
    }

    pub fn bodies(&self) -> Vec<String> {
        let comments = &self.repository().comments;
        comments.iter().map(|comment| comment["body"].as_str().unwrap().to_owned()).collect()
    }

    #[track_caller]
    pub fn only_comment(&self) -> String {
        let [body] = self.bodies().try_into().expect("there should be one comment");
        body
    }
}

pub fn pull_request_event(head: &str) -> Value {
    json!({ "pull_request": { "number": 7, "head": { "sha": head }, "merge_commit_sha": null } })
}

pub fn workflow_run_event(head: &str) -> Value {
    json!({ "workflow_run": {
        "id": 44,
        "head_sha": head,
        "head_branch": "topic",
        "head_repository": { "owner": { "login": "fork" } },
        "pull_requests": [],
    } })
}

fn refusal(status: u16, message: &str) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(json!({ "message": message }))).into_response()
}

async fn serve(
    State(repository): State<Arc<Mutex<Repository>>>,
    Query(query): Query<HashMap<String, String>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let mut repository = repository.lock().unwrap();
    if headers["authorization"] != format!("Bearer {TOKEN}") || !headers.contains_key("user-agent")
    {
        return refusal(401, "Bad credentials");
    }
    let path = uri.path().replacen("/api/v3/repos/owner/project/", "", 1);
    if method != Method::GET {
        return repository.write(&method, &path, serde_json::from_slice(&body).unwrap());
    }
    match repository.read(&path, &query) {
        Some(Value::Array(all)) => {
            let number =
                |name: &str, default| query.get(name).map_or(default, |text| text.parse().unwrap());
            let (size, page): (usize, usize) = (number("per_page", 30).min(100), number("page", 1));
            let entries: Vec<_> = all.iter().skip((page - 1) * size).take(size).collect();
            let mut response = Json(entries).into_response();
            if page * size < all.len() {
                let url = format!(
                    "http://{}{}?per_page={size}",
                    headers["host"].to_str().unwrap(),
                    uri.path()
                );
                let links = format!(
                    r#"<{url}&page=1>; rel="first", <{url}&page={}>; rel="next""#,
                    page + 1
                );
                response.headers_mut().insert("link", links.parse().unwrap());
            }
            response
        }
        Some(value) => Json(value).into_response(),
        None if path.ends_with("/user") => refusal(403, "Resource not accessible by integration"),
        None => refusal(404, "Not Found"),
    }
}

impl Repository {
    fn read(&self, path: &str, query: &HashMap<String, String>) -> Option<Value> {
        let pull = pull_request_event(self.commits.last()?)["pull_request"].take();
        Some(match path {
            "/api/v3/user" => json!({ "login": self.user? }),
            "pulls" if query["head"] == "fork:topic" => json!([pull]),
            "pulls/7" => pull,
            "pulls/7/files" => json!(self.files),
            "pulls/7/reviews" => json!(self.reviews),
            "issues/7/comments" => json!(self.comments),
            _ => {
                let (base, head) = path.strip_prefix("compare/")?.split_once("...")?;
                let age = |sha| self.commits.iter().position(|commit| commit == sha);
                json!({ "status": if age(head)? > age(base)? { "ahead" } else { "behind" } })
            }
        })
    }

    fn write(&mut self, method: &Method, path: &str, mut entry: Value) -> Response {
        self.writes += 1;
        if let Some((status, wait)) = self.setbacks.pop_front() {
            return ([("retry-after", wait)], refusal(status, "A setback")).into_response();
        }
        if self.read_only {
            return refusal(403, "Resource not accessible by integration");
        }
        if entry["body"].as_str().unwrap().chars().count() > 65_536 {
            return refusal(422, "Body is too long");
        }
        entry["id"] = self.comments.len().into();
        entry["user"] = json!({ "login": self.user.unwrap_or(BOT) });
        match (method.as_str(), path, path.strip_prefix("issues/comments/")) {
            ("POST", "issues/7/comments", _) => self.comments.push(entry.clone()),
            ("POST", "pulls/7/reviews", _) if self.refuses_reviews => {
                return refusal(422, "Unprocessable Entity");
            }
            ("POST", "pulls/7/reviews", _) => self.reviews.push(entry.clone()),
            ("PATCH", _, Some(id)) => {
                self.comments[id.parse::<usize>().unwrap()]["body"] = entry["body"].clone()
            }
            _ => return refusal(404, "Not Found"),
        }
        Json(entry).into_response()
    }
}
