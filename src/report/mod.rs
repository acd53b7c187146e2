//! Reports. Each is a pure function of a [`RunResult`](crate::record::RunResult).

pub mod behaviour;
mod evidence;
mod headline;
mod html;
mod junit;
mod markdown;

pub use evidence::comparison;
pub use headline::headline;
pub use html::{STYLESHEET, html, html_body};
pub use junit::junit;
pub(crate) use markdown::fenced;
pub use markdown::markdown;
