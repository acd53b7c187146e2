//! The bearer token of the HTTP server.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::failure::Failure;
use crate::files::digest;
use crate::store::write_new;

const MIN_CHARACTERS: usize = 32;

#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// In the user's configuration folder, so that a client's settings stay valid across restarts.
    pub fn default_path() -> Result<PathBuf> {
        let folder = dirs::config_dir();
        let folder =
            folder.ok_or_else(|| Failure::usage("found no home folder; pass `--token-file`"))?;
        Ok(folder.join("step-engineer/token"))
    }

    /// Reads the token at `path`, and makes one first if there is none.
    pub fn at(path: &Path) -> Result<Self> {
        let read = || {
            if !path.exists() {
                let mut random = [0; 32];
                getrandom::fill(&mut random)?;
                write_new(path, (hex::encode(random) + "\n").as_bytes())?;
            }
            std::io::Result::Ok((
                fs::metadata(path)?.permissions().mode(),
                fs::read_to_string(path)?,
            ))
        };
        let shown = path.display();
        let (mode, text) = read()
            .with_context(|| format!("could not keep a token in {shown}; pass `--token-file`"))?;
        let text = text.trim();
        if mode & 0o077 != 0 {
            return Err(Failure::usage(format!(
                "other users can open {shown}; remove it to get a new token"
            )));
        }
        if text.len() < MIN_CHARACTERS || !text.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(Failure::usage(format!(
                "{shown} must hold {MIN_CHARACTERS} or more letters and digits; remove it to get a new token"
            )));
        }
        Ok(Self(text.to_owned()))
    }

    pub fn secret(&self) -> &str {
        &self.0
    }

    /// Digests are compared, so that the time taken says nothing about the token.
    pub(super) fn matches(&self, offered: &str) -> bool {
        digest(offered) == digest(&self.0)
    }
}
