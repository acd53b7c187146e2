//! Plumbing for files: digests, atomic writes, removal and change times.

mod remove;
mod stamp;

pub use remove::remove_all;
pub use stamp::Stamp;

/// SHA-256, in hex.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(bytes))
}

/// Replaces the file at `path` in one step, so that a crash leaves the old contents or the new.
pub fn write_atomically(path: &std::path::Path, contents: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let mut name = path.as_os_str().to_owned();
    name.push(format!(".{:08x}.part", fastrand::u32(..)));
    let written = std::fs::write(&name, contents).and_then(|()| std::fs::rename(&name, path));
    anyhow::Context::with_context(written, || {
        let _ = std::fs::remove_file(&name);
        format!("could not write {}", path.display())
    })
}
