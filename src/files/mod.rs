//! Plumbing for files: digests, bounded reads, atomic writes, removal and change times.

mod remove;
mod stamp;

use std::io::{self, Read};
use std::path::Path;

use anyhow::Context;
use fs_err as fs;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

pub use remove::remove_all;
pub use stamp::Stamp;

/// Trees are walked by recursion, so their depth must be bounded.
const MAX_PATH_PARTS: usize = 256;
const MAX_PATH_BYTES: usize = 4096;
const MAX_NAME_BYTES: usize = 255;

/// Refuses a path that no copy of a project can hold.
pub fn check_path(path: &Path) -> Result<(), &'static str> {
    let fits = path.as_os_str().len() <= MAX_PATH_BYTES
        && path.iter().count() <= MAX_PATH_PARTS
        && path.iter().all(|name| name.len() <= MAX_NAME_BYTES);
    if fits {
        return Ok(());
    }
    Err("a path may have at most 256 parts and 4,096 bytes, and 255 bytes in one part")
}

/// SHA-256, in hex.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The [`digest`] of all that `reader` gives, which is never held at once.
pub fn digest_stream(mut reader: impl Read) -> io::Result<String> {
    let mut hasher = Sha256::new();
    let mut piece = [0; 32 << 10];
    loop {
        match reader.read(&mut piece)? {
            0 => return Ok(hex::encode(hasher.finalize())),
            count => hasher.update(&piece[..count]),
        }
    }
}

/// Reads a file, a pipe or a device, and stops one byte past `limit`. A longer result than `limit`
/// thus means that there is too much.
pub fn read_past(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    fs::File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    serde_json::from_slice(&fs::read(path)?)
        .with_context(|| format!("{} is not valid", path.display()))
}

/// Replaces the file at `path` in one step, so that a crash leaves the old contents or the new.
pub fn write_atomically(path: &Path, contents: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let partial = path.with_added_extension(format!("{:08x}.part", fastrand::u32(..)));
    let written = fs::write(&partial, contents).and_then(|()| fs::rename(&partial, path));
    if written.is_err() {
        let _ = fs::remove_file(&partial);
    }
    Ok(written?)
}
