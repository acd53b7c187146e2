//! The base. The calibration rewrites this file to make each variant.

pub const WORK_PERCENT: usize = 100;
pub const TRACE_POINTS: u32 = 1;
pub const STAMP: u32 = 1_000_000;
