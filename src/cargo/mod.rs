//! What we know of cargo: its commands, its settings, its metadata and the files that it writes.

mod bench_functions;
mod command;
mod companion;
mod condition;
mod config;
mod dep_info;
pub mod executable;
mod manifest;
mod project;
mod scope;
mod targets;
mod test_files;
mod toolchain;
mod toolchain_file;

pub use command::{CargoCommand, Subcommand};
pub use companion::{Companion, Companions};
pub(crate) use config::Config;
pub(crate) use dep_info::DepInfo;
pub(crate) use manifest::looks_like_bench_crate;
pub use project::Project;
pub use scope::Scope;
pub(crate) use targets::is_library;
pub use targets::{BenchTarget, label};
pub(crate) use test_files::{file_with_a_test, has_a_test};
pub use toolchain::Toolchain;
pub(crate) use toolchain::{ask, cargo_home};
pub(crate) use toolchain_file::toolchains_of_sides;
