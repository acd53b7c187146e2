//! Which model to call, with which key. A job has no say in either.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use reqwest::Url;

use super::variables::Variables;
use super::{Tokens, is_loopback};
use crate::failure::Failure;

const DEFAULT_BASE_URL: &str = "https://api.stepfun.ai/v1";
const DEFAULT_MODEL: &str = "step-5-preview";
/// StepFun's list prices for the models that can call tools.
const LISTED_PRICES: [(&str, Price); 4] = [
    (DEFAULT_MODEL, Price { input: 1.0, cached: 0.05, output: 2.7 }),
    ("step-3.7-flash", Price { input: 0.2, cached: 0.2, output: 1.15 }),
    ("step-3.5-flash", Price { input: 0.1, cached: 0.1, output: 0.3 }),
    ("step-3.5-flash-2603", Price { input: 0.1, cached: 0.1, output: 0.3 }),
];
/// A shorter key is a stand-in for a local server, such as `test` or `EMPTY`. To redact it would
/// garble test output and hide ordinary source files.
const MIN_SECRET_BYTES: usize = 8;
const STEP_KEY_VARIABLES: [&str; 2] = ["STEP_API_KEY", "STEPFUN_API_KEY"];

/// What flags may say about the model. Each field that is unset falls back to its variable.
#[derive(Clone, Debug, Default)]
pub struct ProviderOptions {
    /// A file of `NAME=value` lines. The process environment wins over it.
    pub env_file: Option<PathBuf>,
    /// `STEP_BASE_URL`.
    pub base_url: Option<String>,
    /// `STEP_MODEL`.
    pub model: Option<String>,
    /// `STEP_API_KEY_ENV`: the name of the variable that holds another endpoint's key.
    pub api_key_env: Option<String>,
    /// `STEP_INPUT_PRICE`, in US dollars for a million tokens.
    pub input_price: Option<f64>,
    /// `STEP_OUTPUT_PRICE`, in US dollars for a million tokens.
    pub output_price: Option<f64>,
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    pub input: f64,
    /// For input that the provider has cached.
    pub cached: f64,
    pub output: f64,
}

impl Price {
    pub fn cost(self, Tokens { input, cached, output }: Tokens) -> f64 {
        let input = (input - cached) as f64 * self.input + cached as f64 * self.cached;
        (input + output as f64 * self.output) / 1e6
    }
}

/// A model that can be called. It has no `Debug`, because it holds a key.
#[derive(Clone)]
pub struct Endpoint {
    pub model: String,
    /// None when it is unknown, which is not the same as free.
    pub price: Option<Price>,
    /// The model's context window, if it is small enough to matter.
    pub context_tokens: Option<u64>,
    pub(super) url: Url,
    pub(super) host: Host,
    pub(super) key: Option<String>,
    /// The variable that holds the key, or that would.
    pub(super) key_variable: String,
    pub(super) token_limit_field: String,
    pub(super) reasoning_effort: Option<String>,
    pub(super) idle_timeout: Duration,
}

impl Endpoint {
    /// Whether the model is one of StepFun's, which all take a reasoning effort. A gateway puts the
    /// maker's name in front.
    pub fn is_step_model(&self) -> bool {
        self.model.rsplit('/').next().is_some_and(|name| name.starts_with("step-"))
    }

    /// Such as `step-5-preview at api.stepfun.ai`.
    pub fn label(&self) -> String {
        format!("{} at {}", self.model, self.url.authority())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Host {
    StepFun,
    Loopback,
    Other,
}

impl Host {
    fn of(url: &Url) -> Self {
        let name = url.host_str().unwrap_or_default();
        let standard_tls = url.scheme() == "https" && url.port().is_none();
        if is_loopback(url) {
            Self::Loopback
        } else if standard_tls && ["api.stepfun.ai", "api.stepfun.com"].contains(&name) {
            Self::StepFun
        } else {
            Self::Other
        }
    }
}

/// The resolved model settings. The default has no model.
#[derive(Clone, Default)]
pub struct Settings {
    endpoint: Option<Endpoint>,
    secrets: Vec<String>,
}

impl Settings {
    /// Reads flags first, then the process environment, then the env file. Nothing is contacted.
    pub fn resolve(options: &ProviderOptions) -> Result<Self> {
        let process = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.to_string_lossy().into_owned()))
        });
        Self::resolve_in(options, process.collect())
    }

    /// As [`Self::resolve`], with `environment` in place of the process's own.
    pub fn resolve_in(
        options: &ProviderOptions,
        environment: HashMap<String, String>,
    ) -> Result<Self> {
        let variables = Variables::new(environment, options.env_file.as_deref())?;
        let choose = |flag: &Option<String>, name| flag.clone().or_else(|| variables.text(name));
        let base_url = choose(&options.base_url, "STEP_BASE_URL");
        let url = completions_url(base_url.as_deref().unwrap_or(DEFAULT_BASE_URL))?;
        let host = Host::of(&url);
        let key_variable = choose(&options.api_key_env, "STEP_API_KEY_ENV");
        key_variable.iter().for_each(|name| crate::process::withhold_variable(name));
        let key = choose_key(&variables, key_variable.as_deref(), &url)?;
        let key_variables: Vec<_> =
            STEP_KEY_VARIABLES.into_iter().chain(key_variable.as_deref()).collect();
        let secrets =
            variables.all(&key_variables).filter(|key| key.len() >= MIN_SECRET_BYTES).collect();
        if host == Host::StepFun && key.is_none() {
            return Ok(Self { endpoint: None, secrets });
        }

        let model = match choose(&options.model, "STEP_MODEL") {
            Some(model) => model,
            None if host != Host::Other => DEFAULT_MODEL.to_owned(),
            None => {
                return Err(Failure::usage("name this endpoint's model: --model or STEP_MODEL"));
            }
        };
        let listed = LISTED_PRICES
            .into_iter()
            .find_map(|(name, price)| (name == model && host != Host::Other).then_some(price));
        let idle_seconds = variables.number::<u32>("STEP_IDLE_SECONDS")?.unwrap_or(120);
        let step_variable =
            STEP_KEY_VARIABLES.into_iter().find(|name| variables.text(name).is_some());
        let endpoint = Endpoint {
            key_variable: key_variable
                .unwrap_or_else(|| step_variable.unwrap_or(STEP_KEY_VARIABLES[0]).to_owned()),
            price: choose_price(options, &variables)?.or(listed),
            context_tokens: variables.number("STEP_CONTEXT_TOKENS")?,
            token_limit_field: token_limit_field(&variables, &url)?,
            reasoning_effort: variables.text("STEP_REASONING_EFFORT"),
            idle_timeout: Duration::from_secs(idle_seconds.max(1).into()),
            model,
            url,
            host,
            key,
        };
        Ok(Self { endpoint: Some(endpoint), secrets })
    }

    /// None when there is no key for StepFun and no other endpoint is named.
    pub fn endpoint(&self) -> Option<&Endpoint> {
        self.endpoint.as_ref()
    }

    /// Every key that was found, used or not, for redaction.
    pub fn secrets(&self) -> &[String] {
        &self.secrets
    }

    /// One line for `doctor`. It never holds a key.
    pub fn describe(&self) -> String {
        let Some(endpoint) = &self.endpoint else {
            return "no model: STEP_API_KEY is not set, so `optimize` uses the built-in proposer"
                .to_owned();
        };
        let key = if endpoint.key.is_some() { "key set but not verified" } else { "no key" };
        let price = endpoint.price.map_or("price unknown".to_owned(), |price| {
            format!("${} in and ${} out for a million tokens", price.input, price.output)
        });
        format!("{}, {key}, {price}", endpoint.label())
    }
}

/// The errors never quote the URL, in case a key was pasted into it.
fn completions_url(base: &str) -> Result<Url> {
    let refuse = |why: &str| {
        Failure::usage(format!(
            "--base-url or STEP_BASE_URL {why}; write it like {DEFAULT_BASE_URL}"
        ))
    };
    let mut url = Url::parse(base).map_err(|error| refuse(&format!("is not a URL ({error})")))?;
    if !["http", "https"].contains(&url.scheme()) {
        return Err(refuse("must start with https:// or http://"));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(refuse("must not hold a user name or a password"));
    }
    let path = url.path().trim_end_matches('/').trim_end_matches("/chat/completions").to_owned();
    url.set_path(&format!("{path}/chat/completions"));
    Ok(url)
}

fn choose_key(variables: &Variables, variable: Option<&str>, url: &Url) -> Result<Option<String>> {
    let step_keys: Vec<_> = variables.all(&STEP_KEY_VARIABLES).collect();
    let key = match variable {
        None => step_keys.first().cloned(),
        Some(name) if variables.is_defined(name) => variables.text(name),
        // The name is not quoted: passing the key itself here is an easy slip.
        Some(_) => {
            return Err(Failure::usage(
                "--api-key-env or STEP_API_KEY_ENV names a variable that is not set; \
                 give the variable's name, not the key",
            ));
        }
    };
    if key.as_ref().is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic())) {
        return Err(Failure::usage(
            "the API key holds a space, a line break or a character outside ASCII; copy it again",
        ));
    }
    if Host::of(url) != Host::Other {
        return Ok(key);
    }
    let origin = url.origin().ascii_serialization();
    if variable.is_none() || key.as_ref().is_some_and(|key| step_keys.contains(key)) {
        return Err(Failure::usage(format!(
            "the Step key goes only to StepFun over TLS, or to loopback, so {origin} needs a key \
             of its own: name its variable with --api-key-env or STEP_API_KEY_ENV"
        )));
    }
    if key.is_some() && url.scheme() != "https" {
        return Err(Failure::usage(format!(
            "{origin} would get the key unencrypted; use https, or set the key's variable to an \
             empty value if the server needs none"
        )));
    }
    Ok(key)
}

fn choose_price(options: &ProviderOptions, variables: &Variables) -> Result<Option<Price>> {
    let input = options.input_price.or(variables.number("STEP_INPUT_PRICE")?);
    let output = options.output_price.or(variables.number("STEP_OUTPUT_PRICE")?);
    let valid = |price: f64| price.is_finite() && price >= 0.0;
    match (input, output) {
        (None, None) => Ok(None),
        (Some(input), Some(output)) if valid(input) && valid(output) => {
            Ok(Some(Price { input, cached: input, output }))
        }
        _ => Err(Failure::usage(
            "give both --input-price and --output-price (or STEP_INPUT_PRICE and \
             STEP_OUTPUT_PRICE), as US dollars for a million tokens, zero or more",
        )),
    }
}

fn token_limit_field(variables: &Variables, url: &Url) -> Result<String> {
    const FIELDS: [&str; 2] = ["max_tokens", "max_completion_tokens"];
    match variables.text("STEP_TOKEN_LIMIT_FIELD") {
        Some(field) if FIELDS.contains(&field.as_str()) => Ok(field),
        Some(_) => Err(Failure::usage(
            "STEP_TOKEN_LIMIT_FIELD must be max_tokens or max_completion_tokens",
        )),
        // OpenAI's reasoning models refuse the older name, which some other servers need.
        None => Ok(FIELDS[usize::from(url.host_str() == Some("api.openai.com"))].to_owned()),
    }
}
