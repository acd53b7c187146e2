//! Tells whether a change alters what a benchmark measures, as well as the code that it measures.

use std::fs::FileTimes;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use fs_err::{self as fs, File};

use super::Program;
use super::edited::inline;
use crate::checkout::Checkout;
use crate::record::Sides;

/// Whether a changed file is part of the benchmark's own code, or is included by it.
pub fn source_changed(
    changed: &[PathBuf],
    programs: Sides<&Program>,
    checkouts: Sides<&Checkout>,
) -> bool {
    let mut own = changed.iter().filter(|path| {
        programs.baseline.sources.contains(*path) || programs.candidate.sources.contains(*path)
    });
    if !programs.baseline.is_inline {
        return own.next().is_some();
    }
    own.any(|path| {
        let code = checkouts.map(|checkout| inline_bench_code(&checkout.root().join(path)));
        code.baseline != code.candidate
    })
}

/// The part of a library's file that may shape a benchmark's workload. Data files, and files whose
/// benchmarks stand in no test module, count whole.
fn inline_bench_code(path: &Path) -> Vec<u8> {
    let bytes = fs::read(path).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    if path.extension().is_none_or(|extension| extension != "rs") {
        return bytes;
    }
    if !text.contains("#[bench]") {
        return Vec::new();
    }
    inline::workload(&text).map_or(bytes, |items| items.concat().into())
}

/// Sees whether a benchmark opens a changed file while it runs, by the files' access times.
pub struct ReadWatch {
    files: Vec<PathBuf>,
    /// False on a file system that records no access times.
    can_see: bool,
}

impl ReadWatch {
    pub fn start(changed: &[PathBuf], checkouts: Sides<&Checkout>) -> Self {
        Self::of(changed, &[checkouts.baseline, checkouts.candidate])
    }

    pub fn of(paths: &[PathBuf], checkouts: &[&Checkout]) -> Self {
        let files = checkouts
            .iter()
            .flat_map(|checkout| paths.iter().map(|path| checkout.root().join(path)));
        let files: Vec<PathBuf> =
            files.filter(|file| file.is_file() && !file.is_symlink()).collect();
        let probe = checkouts[0].record("access-probe");
        let can_see = fs::write(&probe, "\n").is_ok()
            && forget_reads(&probe)
            && fs::read(&probe).is_ok()
            && was_read(&probe);
        Self { can_see: can_see && files.iter().all(|file| forget_reads(file)), files }
    }

    /// Empty without access times.
    pub fn read_files(&self) -> Vec<PathBuf> {
        self.files.iter().filter(|file| self.can_see && was_read(file)).cloned().collect()
    }

    pub fn may_have_read(&self, file: &Path) -> bool {
        !self.can_see || !self.files.iter().any(|watched| watched == file) || was_read(file)
    }

    /// Without access times, any changed file that looks like a benchmark's data counts.
    pub fn saw_a_read(&self) -> bool {
        let is_data = |file: &&PathBuf| {
            !file.extension().is_some_and(|extension| {
                ["rs", "md", "toml", "lock", "yml", "yaml"].iter().any(|code| extension == *code)
            })
        };
        if self.can_see {
            self.files.iter().any(|file| was_read(file))
        } else {
            self.files.iter().any(|file| is_data(&file))
        }
    }
}

fn forget_reads(file: &Path) -> bool {
    // With both times set, the checkout sees our change, and does not take it for a benchmark's.
    let unread = |modified| FileTimes::new().set_accessed(UNIX_EPOCH).set_modified(modified);
    File::open(file).and_then(|file| file.set_times(unread(file.metadata()?.modified()?))).is_ok()
}

fn was_read(file: &Path) -> bool {
    fs::metadata(file).and_then(|metadata| metadata.accessed()).is_ok_and(|time| time != UNIX_EPOCH)
}
