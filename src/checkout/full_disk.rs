//! Tells a full disk from a fault of the project.

use std::path::Path;

use crate::process::Finished;

/// A compiler that fails removes its partial output, which frees a little.
const NEARLY_NOTHING: u64 = 256 << 20;
/// A linker maps its output into memory, so a full disk kills it with a bus error.
const SIGNS: &[&str] = &["No space left on device", "Bus error", "SIGBUS"];

pub fn ran_out_of_disk(finished: &Finished, folder: &Path) -> bool {
    !finished.succeeded() && shows_a_sign(finished) && free_bytes(folder) < NEARLY_NOTHING
}

fn shows_a_sign(finished: &Finished) -> bool {
    SIGNS.iter().any(|sign| finished.stdout.contains(sign) || finished.stderr.contains(sign))
}

fn free_bytes(folder: &Path) -> u64 {
    rustix::fs::statvfs(folder).map_or(0, |space| space.f_bavail.saturating_mul(space.f_frsize))
}
