//! Tells a full disk from a fault of the project.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;

use crate::process::Finished;

/// A compiler that fails removes its partial output, which frees a little.
const NEARLY_NOTHING: u128 = 256 << 20;
/// A linker maps its output into memory, so a full disk kills it with a bus error.
const SIGNS: &[&str] = &["No space left on device", "Bus error", "SIGBUS"];

pub fn ran_out_of_disk(finished: &Finished, folder: &Path) -> bool {
    !finished.succeeded() && shows_a_sign(finished) && free_bytes(folder) < NEARLY_NOTHING
}

fn shows_a_sign(finished: &Finished) -> bool {
    SIGNS.iter().any(|sign| finished.stdout.contains(sign) || finished.stderr.contains(sign))
}

fn free_bytes(folder: &Path) -> u128 {
    let Ok(folder) = File::open(folder) else { return 0 };
    // SAFETY: The struct is plain numbers, and the descriptor is open.
    let space = unsafe {
        let mut space: libc::statvfs = std::mem::zeroed();
        libc::fstatvfs(folder.as_raw_fd(), &mut space);
        space
    };
    u128::from(space.f_bavail) * u128::from(space.f_frsize)
}
