//! The contents of files in the private repository.
//!
//! A project may hold a data file that is larger than memory. libgit2 stores such a file piece by
//! piece, but loads or maps it whole to read it. So we read git's objects ourselves, as streams,
//! and nothing over [`MAX_LOADED_BYTES`] is ever held. The repository is never packed, so each
//! object is one file: the zlib form of `blob SIZE\0CONTENTS`.

use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use flate2::read::ZlibDecoder;
use fs_err as fs;
use fs_err::os::unix::fs::OpenOptionsExt;
use git2::{FileMode, Oid};

use super::{Entry, Trees};

/// The largest file that is read, edited or patched. Larger ones are only copied and compared.
pub const MAX_LOADED_BYTES: usize = 16 << 20;

impl Trees {
    /// Stores `contents` as an edit of `old`, whose mode it keeps.
    pub fn store(&self, contents: &[u8], old: Option<Entry>) -> Result<Entry> {
        let was_large = old.map_or(Ok(false), |old| self.is_large(old))?;
        ensure!(
            contents.len() <= MAX_LOADED_BYTES && !was_large,
            "a file over 16 MiB cannot be edited"
        );
        Ok(Entry {
            blob: self.repository.blob(contents)?,
            mode: old.map_or(FileMode::Blob.into(), |old| old.mode),
        })
    }

    /// Stores a file or a link exactly as it is on disk. Anything else gives `None`.
    pub(super) fn store_from(
        &self,
        path: &Path,
        metadata: &std::fs::Metadata,
    ) -> Result<Option<Entry>> {
        let (blob, mode) = if metadata.is_symlink() {
            (self.repository.blob(fs::read_link(path)?.as_os_str().as_bytes())?, FileMode::Link)
        } else if metadata.is_file() {
            let is_executable = metadata.permissions().mode() & 0o100 != 0;
            // Outside a working directory, libgit2 streams the file and applies no filter.
            let stored = self.repository.blob_path(path);
            (
                stored.with_context(|| format!("could not copy {}", path.display()))?,
                if is_executable { FileMode::BlobExecutable } else { FileMode::Blob },
            )
        } else {
            return Ok(None);
        };
        Ok(Some(Entry { blob, mode: mode.into() }))
    }

    /// Whether the file is over [`MAX_LOADED_BYTES`].
    pub fn is_large(&self, entry: Entry) -> Result<bool> {
        Ok(self.repository.odb()?.read_header(entry.blob)?.0 > MAX_LOADED_BYTES)
    }

    /// The whole file, or `None` if `tree` has none at `path`. A large file is an error.
    pub fn read(&self, tree: Oid, path: &Path) -> Result<Option<Vec<u8>>> {
        let Some(entry) = self.entry(tree, path) else { return Ok(None) };
        ensure!(
            !self.is_large(entry)?,
            "{} is over 16 MiB, which is too large to read",
            path.display()
        );
        Ok(Some(self.repository.find_blob(entry.blob)?.content().to_vec()))
    }

    /// The contents of a file of any size.
    pub fn stream(&self, entry: Entry) -> Result<impl Read + use<>> {
        let id = entry.blob.to_string();
        let object = self.repository.path().join("objects").join(&id[..2]).join(&id[2..]);
        let mut reader = BufReader::new(ZlibDecoder::new(fs::File::open(object)?));
        reader.skip_until(0)?;
        Ok(reader)
    }

    /// Writes a regular file of any size at `path` under `root`, where nothing may be yet.
    pub(super) fn write_out(&self, entry: Entry, root: &Path, path: &Path) -> Result<()> {
        let file = root.join(path);
        // Where the file system ignores case, a link `a` can stand in the place of a folder `A`.
        let mut folders = file.ancestors().take_while(|folder| *folder != root);
        ensure!(!folders.any(Path::is_symlink), "{} is behind a link", file.display());
        fs::create_dir_all(file.with_file_name(""))?;
        let mode = if entry.mode == i32::from(FileMode::BlobExecutable) { 0o755 } else { 0o644 };
        let mut copy = fs::File::options().write(true).create_new(true).mode(mode).open(&file)?;
        io::copy(&mut self.stream(entry)?, &mut copy)
            .with_context(|| format!("could not copy {} from the cache", path.display()))?;
        Ok(())
    }
}
