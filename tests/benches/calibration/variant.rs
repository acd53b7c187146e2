//! The changes to the workloads' library that are put to the test.

use std::path::Path;

use anyhow::Result;

#[path = "workloads/src/variant.rs"]
mod base;

pub struct Variant {
    pub name: &'static str,
    work_percent: usize,
    trace_points: u32,
}

pub const BASE: Variant =
    Variant { name: "base", work_percent: base::WORK_PERCENT, trace_points: base::TRACE_POINTS };

pub const CHANGES: [Variant; 3] = [
    Variant { name: "same work", work_percent: 100, trace_points: 3 },
    Variant { name: "more work", work_percent: 105, trace_points: 5 },
    Variant { name: "less work", work_percent: 95, trace_points: 7 },
];

/// A constant that makes an edit new to every cache. All stamps take as many bytes of machine code.
pub fn new_stamp() -> u32 {
    base::STAMP + fastrand::u32(1..1_000_000_000)
}

impl Variant {
    /// Turns the workloads in `package` into this variant.
    pub fn apply(&self, package: &Path) -> Result<()> {
        let Self { work_percent, trace_points, .. } = self;
        let stamp = new_stamp();
        let source = format!(
            "pub const WORK_PERCENT: usize = {work_percent};
pub const TRACE_POINTS: u32 = {trace_points};
pub const STAMP: u32 = {stamp};
"
        );
        Ok(fs_err::write(package.join("src/variant.rs"), source)?)
    }
}
