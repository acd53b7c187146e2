//! What a benchmark's figure counts.

use std::fmt;

use serde::{Deserialize, Serialize};

/// It is stored as its name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Unit {
    /// `ns`: the time of one iteration.
    #[default]
    Nanoseconds,
    /// `s`: the time of a whole command.
    Seconds,
    Bytes,
    Instructions,
    /// A harness's own unit, or the name of a job's metric.
    Custom(String),
}

impl Unit {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Nanoseconds => "ns",
            Self::Seconds => "s",
            Self::Bytes => "bytes",
            Self::Instructions => "instructions",
            Self::Custom(name) => name,
        }
    }

    /// How long one of it is, if it is a time.
    pub fn seconds(&self) -> Option<f64> {
        match self {
            Self::Nanoseconds => Some(1e-9),
            Self::Seconds => Some(1.0),
            _ => None,
        }
    }
}

impl From<String> for Unit {
    fn from(name: String) -> Self {
        let known = [Self::Nanoseconds, Self::Seconds, Self::Bytes, Self::Instructions];
        known.into_iter().find(|unit| unit.as_str() == name).unwrap_or(Self::Custom(name))
    }
}

impl From<Unit> for String {
    fn from(unit: Unit) -> Self {
        unit.to_string()
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}
