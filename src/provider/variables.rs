//! The process environment, laid over an env file. Neither is ever changed.

use std::collections::HashMap;
use std::path::Path;
use std::str::FromStr;

use anyhow::Result;

use crate::failure::Failure;
use crate::files::read_past;

const MAX_ENV_FILE_BYTES: u64 = 1 << 20;
/// A value may repeat earlier ones, so a few lines can double it past any memory. dotenvy expands
/// an entry at a time, which these two limits hold to their product.
const MAX_VALUE_BYTES: usize = 128 << 10;
const MAX_REFERENCES: usize = 1000;

/// Variables in order of precedence.
pub(super) struct Variables {
    layers: [HashMap<String, String>; 2],
}

impl Variables {
    pub fn new(process: HashMap<String, String>, env_file: Option<&Path>) -> Result<Self> {
        let file = env_file.map(read_env_file).transpose()?.unwrap_or_default();
        Ok(Self { layers: [process, file] })
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.layers.iter().any(|layer| layer.contains_key(name))
    }

    /// Every value of `names`, the winning one first. CI systems turn a missing secret into an
    /// empty variable, so an empty value counts as none.
    pub fn all<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = String> + 'a {
        self.layers
            .iter()
            .flat_map(move |layer| names.iter().filter_map(|name| layer.get(*name)))
            .map(|value| value.trim().to_owned())
            .filter(|value| !value.is_empty())
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.all(&[name]).next()
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let parse = |text: String| {
            text.parse().map_err(|_| Failure::usage(format!("{name} must be a plain number")))
        };
        self.text(name).map(parse).transpose()
    }
}

fn read_env_file(path: &Path) -> Result<HashMap<String, String>> {
    let refuse = |why: &str| Failure::usage(format!("env file {}: {why}", path.display()));
    let bytes = read_past(path, MAX_ENV_FILE_BYTES)
        .map_err(|error| Failure::usage(format!("{error}; check the path given to --env-file")))?;
    if bytes.len() as u64 > MAX_ENV_FILE_BYTES {
        return Err(refuse("it is over 1 MiB; give a file of NAME=value lines"));
    }
    let text = encoding_rs::UTF_8.decode(&bytes).0.replace('\r', "\n");
    if text.matches('$').count() > MAX_REFERENCES {
        return Err(refuse(
            "it has over 1,000 `$` signs; give a file with only the model's settings",
        ));
    }
    let mut variables = HashMap::new();
    for (entry, number) in dotenvy::from_read_iter(text.as_bytes()).zip(1..) {
        // dotenvy's errors quote the line, which may hold a key, so only its position is reported.
        let (name, value) = entry.map_err(|_| {
            refuse(&format!("entry {number} is not NAME=value; quote a value that has spaces"))
        })?;
        if value.len() > MAX_VALUE_BYTES {
            return Err(refuse(&format!(
                "entry {number} is over 128 KiB once each `$NAME` is replaced; shorten it, or put it in single quotes"
            )));
        }
        variables.insert(name, value);
    }
    Ok(variables)
}
