//! Reports. Each is a pure function of a [`RunResult`](crate::record::RunResult).

mod evidence;
mod headline;
mod html;
mod junit;
mod markdown;
mod text;
pub mod units;

pub use headline::headline;
pub use html::html;
pub use junit::junit;
pub use markdown::markdown;
pub use text::{one_line, plain};
