//! The names of the guard rules.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A guard rule that a job may allow by name.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    /// New `unsafe` code.
    Unsafe,
    /// Changing `lto` and `codegen-units` under `[profile.release]`. Only the built-in proposer does it.
    ReleaseProfile,
}
