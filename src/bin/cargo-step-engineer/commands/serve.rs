//! `serve` and `ui`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::FalseyValueParser;
use serde_json::json;
use step_engineer::console;
use step_engineer::mcp::{DEFAULT_PORT, HttpHost, McpServer, Token, ToolBridge};
use step_engineer::record::Exit;
use step_engineer::request;
use step_engineer::service::{JobService, ServiceOptions};
use tempfile::NamedTempFile;
use tokio_util::sync::CancellationToken;

use crate::cli::{Global, ModelArgs};
use crate::signals::cancel_on_signal;
use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cargo step-engineer serve --allow-root ~/code/parser  MCP on stdio, for a client to launch
  cargo step-engineer serve --http                      Print a client's settings, and listen")]
pub struct ServeArgs {
    /// Listen on 127.0.0.1, in place of stdio
    #[arg(long)]
    http: bool,
    #[command(flatten)]
    rest: ServiceArgs,
}

#[derive(clap::Args)]
pub struct UiArgs {
    /// Print the console's address, and open no browser
    #[arg(long)]
    no_open: bool,
    #[command(flatten)]
    rest: ServiceArgs,
}

#[derive(clap::Args)]
struct ServiceArgs {
    /// A folder that jobs may use; repeat it for more. Default: the project around this folder
    #[arg(long, value_name = "DIR")]
    allow_root: Vec<PathBuf>,
    /// Accept jobs that set `sandbox.network`
    #[arg(long)]
    allow_network: bool,
    /// The most runs at a time
    #[arg(long, env = "STEP_ENGINEER_MAX_CONCURRENT_RUNS", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..), value_name = "N")]
    max_concurrent: u8,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    http: HttpArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "HTTP options")]
struct HttpArgs {
    /// The port; 0 picks a free one. Default: 3847
    #[arg(long)]
    port: Option<u16>,
    /// Keep no sessions for older clients, which then get no resource updates
    #[arg(long, env = "STEP_ENGINEER_MCP_STATELESS", value_parser = FalseyValueParser::new())]
    mcp_stateless: bool,
    /// The file that holds the bearer token. It is made if it is missing
    #[arg(long, value_name = "PATH")]
    token_file: Option<PathBuf>,
    /// Ask for no token. Every user of this machine can then run commands and spend money as you
    #[arg(long, conflicts_with = "token_file")]
    no_auth: bool,
}

#[derive(Clone, Copy)]
enum Front {
    Stdio,
    Http,
    Console { opens_browser: bool },
}

pub fn serve(args: ServeArgs, global: &Global, terminal: &Terminal) -> Result<Exit> {
    let is_http = args.http || args.rest.http.port.is_some();
    run(args.rest, if is_http { Front::Http } else { Front::Stdio }, global, terminal)
}

pub fn ui(args: UiArgs, global: &Global, terminal: &Terminal) -> Result<Exit> {
    run(
        args.rest,
        Front::Console { opens_browser: !args.no_open && !terminal.json },
        global,
        terminal,
    )
}

fn run(args: ServiceArgs, front: Front, global: &Global, terminal: &Terminal) -> Result<Exit> {
    let roots = if args.allow_root.is_empty() { own_project(global)? } else { args.allow_root };
    if roots.is_empty() {
        terminal.note("there is no project here, so every job is refused; pass `--allow-root`");
    }
    let service = JobService::new(ServiceOptions {
        roots,
        runs_dir: global.runs_dir.clone(),
        max_concurrent: args.max_concurrent.into(),
        allow_network: args.allow_network,
        offline: global.offline,
        provider: args.model.options(global),
    })?;
    let (bridge, stop) = (ToolBridge::new(service.clone()), cancel_on_signal()?);
    // One thread, so that the server takes at most one core from a measurement.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = match front {
        Front::Stdio => runtime.block_on(McpServer::new(bridge).serve_stdio(stop)),
        _ => runtime.block_on(listen(args.http, front, bridge, stop, terminal)),
    };
    service.shutdown();
    // A read of stdin cannot be interrupted, so it is not waited for.
    runtime.shutdown_background();
    served.map(|()| Exit::Success)
}

/// A client may launch the server anywhere, and a home folder must not become a root that way.
fn own_project(global: &Global) -> Result<Vec<PathBuf>> {
    let (source, folder) = request::project_at(&global.start()?)?;
    let is_project = ["Cargo.toml", "step.toml"]
        .iter()
        .any(|name| source.root.join(&folder).join(name).is_file());
    Ok(Vec::from_iter(is_project.then_some(source.root)))
}

async fn listen(
    args: HttpArgs,
    front: Front,
    bridge: ToolBridge,
    stop: CancellationToken,
    terminal: &Terminal,
) -> Result<()> {
    let token = || Token::at(&args.token_file.map_or_else(Token::default_path, Ok)?);
    let token = (!args.no_auth).then(token).transpose()?;
    let mut host = HttpHost::bind(args.port.unwrap_or(DEFAULT_PORT), token.clone()).await?;
    let origin = format!("http://{}", host.address()?);
    let mut client = json!({ "type": "http", "url": format!("{origin}/mcp") });
    let mut fragment = String::new();
    if let Some(token) = &token {
        client["headers"] = json!({ "Authorization": format!("Bearer {}", token.secret()) });
        fragment = format!("#token={}", token.secret());
    }
    terminal.status("Serving", &format!("{origin}/mcp; give a client these settings"));
    let mut settings = json!({ "mcpServers": { "step-engineer": client } });
    let mut _page = None;
    if let Front::Console { opens_browser } = front {
        host = console::mount(host, bridge.clone());
        let address = format!("{origin}/{fragment}");
        // Without a browser, the printed address is still there to be opened.
        _page = opens_browser.then(|| open_browser(&address).ok());
        settings["console"] = address.into();
    }
    if terminal.json {
        terminal.print_json(&settings);
    } else {
        terminal.print(&format!("{:#}", json!({ "mcpServers": settings["mcpServers"] })));
        settings["console"].as_str().inspect(|url| terminal.print(&format!("Open {url}")));
    }
    host.stateless(args.mcp_stateless).serve(bridge, stop).await
}

/// Goes through a private file, because other users can read a command line, and `address` holds
/// the token. The file must live until the browser has read it.
fn open_browser(address: &str) -> Result<NamedTempFile> {
    let mut page = tempfile::Builder::new().prefix("step-engineer-").suffix(".html").tempfile()?;
    write!(page, r#"<!doctype html><meta http-equiv="refresh" content="0;url={address}">"#)?;
    open::that_in_background(page.path());
    Ok(page)
}
