//! Writes a file that several processes may race to make.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

/// Makes `path` appear whole, and for its owner alone. False means that it was there already.
pub(crate) fn write_new(path: &Path, contents: &[u8]) -> io::Result<bool> {
    let folder = std::path::absolute(path)?.with_file_name("");
    fs_err::create_dir_all(&folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(contents)?;
    match file.persist_noclobber(path) {
        Ok(_) => Ok(true),
        Err(failed) if failed.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(failed) => Err(io::Error::new(
            failed.error.kind(),
            format!("could not write {}: {failed}", path.display()),
        )),
    }
}
