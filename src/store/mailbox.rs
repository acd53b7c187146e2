//! Messages to a live run, from this process or another. They are files in the run's folder.

use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;

use super::write_new;
use crate::files::{digest, remove_all};
use crate::record::Answer;

const CANCEL: &str = "cancel";

pub struct Mailbox {
    folder: PathBuf,
}

impl Mailbox {
    pub(super) fn of(run_folder: &Path) -> Self {
        Self { folder: run_folder.join("mailbox") }
    }

    /// Posts the answer to a prompt. False means that another answer came first.
    pub fn answer(&self, prompt_id: &str, answer: &Answer) -> Result<bool> {
        self.post(&digest(prompt_id), &serde_json::to_vec(answer)?)
    }

    pub fn answer_to(&self, prompt_id: &str) -> Option<Answer> {
        serde_json::from_slice(&fs::read(self.folder.join(digest(prompt_id))).ok()?).ok()
    }

    pub fn cancel(&self) -> Result<()> {
        self.post(CANCEL, b"").map(drop)
    }

    pub fn is_cancelled(&self) -> bool {
        self.folder.join(CANCEL).exists()
    }

    pub(super) fn clear(&self) -> Result<()> {
        remove_all(&self.folder)
    }

    fn post(&self, name: &str, contents: &[u8]) -> Result<bool> {
        Ok(write_new(&self.folder.join(name), contents)?)
    }
}
