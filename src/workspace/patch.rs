//! Reads, writes and applies patches.
//!
//! libgit2 trusts a patch: it recurses on each folder of a path, loads each file that is touched,
//! and inflates binary data to any size. So a patch is held to our limits before it is applied.

use std::io::Read;
use std::path::Path;

use anyhow::Result;
use flate2::read::ZlibDecoder;
use git2::{Diff, DiffBinaryFile, DiffBinaryKind, DiffFormat, DiffOptions, Oid};

use super::{MAX_LOADED_BYTES, Trees};
use crate::failure::Failure;
use crate::files::{check_path, read_past};

const MAX_PATCH_BYTES: u64 = 64 << 20;
/// libgit2 spends over a hundred bytes on a line, however short.
const MAX_PATCH_LINES: usize = 2_000_000;
const CURE: &str = "apply the patch, and check the working tree";

/// Reads a patch from a file or a pipe.
pub fn read_patch(path: &Path) -> Result<Vec<u8>> {
    let patch = read_past(path, MAX_PATCH_BYTES)
        .map_err(|error| Failure::usage(format!("cannot read the patch: {error}")))?;
    let lines = || patch.iter().filter(|&&byte| byte == b'\n').count();
    if patch.len() as u64 > MAX_PATCH_BYTES || lines() > MAX_PATCH_LINES {
        return Err(Failure::usage(format!(
            "{} is larger than 64 MiB or 2,000,000 lines; {CURE}",
            path.display()
        )));
    }
    Ok(patch)
}

impl Trees {
    /// The patch from `old` to `new`, as `git apply` reads it.
    pub fn patch(&self, old: Oid, new: Oid) -> Result<String> {
        let print = |as_binary| -> Result<Vec<u8>> {
            let (old, new) = (self.repository.find_tree(old)?, self.repository.find_tree(new)?);
            let mut options = DiffOptions::new();
            // The prefixes are set so that the user's `diff.noprefix` has no say.
            options
                .old_prefix("a/")?
                .new_prefix("b/")?
                .show_binary(true)
                .force_binary(as_binary)
                .id_abbrev(40);
            let mut text = Vec::new();
            self.repository.diff_tree_to_tree(Some(&old), Some(&new), Some(&mut options))?.print(
                DiffFormat::Patch,
                |_, _, line| {
                    if matches!(line.origin(), '+' | '-' | ' ') {
                        text.push(line.origin() as u8);
                    }
                    text.extend_from_slice(line.content());
                    true
                },
            )?;
            Ok(text)
        };
        // A binary patch is ASCII, so it carries a file in another encoding exactly.
        String::from_utf8(print(false)?).or_else(|_| Ok(String::from_utf8(print(true)?)?))
    }

    /// `tree` with `patch` applied.
    pub fn apply(&self, tree: Oid, patch: &[u8]) -> Result<Oid> {
        if patch.is_empty() {
            return Ok(tree);
        }
        let refuse = |error: git2::Error| {
            Failure::usage(format!(
                "the patch does not apply: {}; make it with `git diff` against the baseline",
                error.message()
            ))
        };
        let diff = Diff::from_buffer(patch).map_err(refuse)?;
        self.check_limits(tree, &diff)?;
        let mut index = self
            .repository
            .apply_to_tree(&self.repository.find_tree(tree)?, &diff, None)
            .map_err(refuse)?;
        Ok(index.write_tree_to(&self.repository)?)
    }

    fn check_limits(&self, tree: Oid, diff: &Diff) -> Result<()> {
        let too_large = |path: &Path| {
            Failure::usage(format!(
                "the patch has {}, which is over 16 MiB; {CURE}",
                path.display()
            ))
        };
        let sides = diff.deltas().flat_map(|delta| [delta.old_file(), delta.new_file()]);
        for path in sides.filter_map(|side| side.path()) {
            check_path(path).map_err(|limit| {
                Failure::usage(format!("the patch has {}, but {limit}", path.display()))
            })?;
            if let Some(entry) = self.entry(tree, path)
                && self.is_large(entry)?
            {
                return Err(too_large(path));
            }
        }
        let mut swollen = None;
        let mut check_binary = |delta: git2::DiffDelta, binary: git2::DiffBinary| {
            // libgit2 applies the reverse too, as a check.
            if binary.contains_data() && [binary.new_file(), binary.old_file()].iter().any(swells) {
                swollen = delta.new_file().path().map(Path::to_owned);
            }
            true
        };
        diff.foreach(&mut |_, _| true, Some(&mut check_binary), None, None)?;
        swollen.map_or(Ok(()), |path| Err(too_large(&path)))
    }
}

/// Whether one side of a binary patch makes a file that is too large to load.
fn swells(side: &DiffBinaryFile) -> bool {
    let mut inflated = Vec::new();
    // libgit2 reports damaged data, in its turn.
    let _ =
        ZlibDecoder::new(side.data()).take(MAX_LOADED_BYTES as u64 + 1).read_to_end(&mut inflated);
    if inflated.len() > MAX_LOADED_BYTES {
        return true;
    }
    // A delta opens with the old size and the new: seven bits a byte, the lowest first, and the top
    // bit set on all but the last. See gitformat-pack(5).
    let new_size = inflated.split_inclusive(|byte| byte & 0x80 == 0).nth(1).unwrap_or_default();
    let bytes = new_size
        .iter()
        .rfold(0_usize, |size, byte| size.saturating_mul(128) | usize::from(byte & 0x7f));
    matches!(side.kind(), DiffBinaryKind::Delta) && bytes > MAX_LOADED_BYTES
}
