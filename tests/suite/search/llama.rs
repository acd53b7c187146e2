//! A real model server. See "Testing against llama.cpp" in docs/models.md.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use step_engineer::process::block_on;
use step_engineer::provider::http_client;
use step_engineer::record::{Status, StopReason};

use super::wordy::{WASTEFUL, search, wordy};

const JOB: &str = "[budget]\nmax_model_turns = 4\nmax_output_tokens_per_turn = 256\n";

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn get(url: &str) -> reqwest::Result<String> {
    let client = http_client().no_proxy().build()?;
    block_on(async { client.get(url).send().await?.error_for_status()?.text().await })
}

#[test]
#[ignore = "needs llama-server, and a model in STEP_TEST_GGUF"]
fn a_run_through_llama_cpp_ends_cleanly_with_the_usage_that_the_server_counted() {
    let model = std::env::var("STEP_TEST_GGUF").expect("STEP_TEST_GGUF should name a model file");
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let mut command = Command::new("llama-server");
    command.args(["--model", &model, "--host", "127.0.0.1", "--port", &port]);
    command.args(["--ctx-size", "8192", "--parallel", "1", "--jinja", "--metrics"]);
    let mut server = Server(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    let origin = format!("http://127.0.0.1:{port}");
    while get(&format!("{origin}/health")).is_err() {
        assert!(server.0.try_wait().unwrap().is_none(), "llama-server did not start");
        std::thread::sleep(Duration::from_millis(200));
    }

    let arguments = ["optimize", "--base-url", &format!("{origin}/v1"), "--model", "local"];
    let env = [("STEP_CONTEXT_TOKENS".to_owned(), "8192".to_owned())];
    let result = search(&wordy(WASTEFUL, JOB), &arguments, &env);
    assert_eq!(result.status, Status::Finished);
    assert_ne!(result.stop_reason, Some(StopReason::ProviderError), "{:?}", result.notes);

    let metrics = get(&format!("{origin}/metrics")).unwrap();
    let counter = |name: &str| -> u64 {
        metrics.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim().parse().unwrap()
    };
    let usage = result.usage;
    assert!(usage.output_tokens > 0 && !usage.usage_uncertain, "{usage:?}");
    assert_eq!(usage.output_tokens, counter("llamacpp:tokens_predicted_total"));
    // The server counts only the input that it did not find in its cache.
    assert_eq!(usage.input_tokens - usage.cached_tokens, counter("llamacpp:prompt_tokens_total"));
    assert_eq!(usage.estimated_cost_usd, None);
}
