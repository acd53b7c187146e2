//! What we know of cargo: its commands, its settings, its metadata and the files that it writes.

mod command;
mod config;
mod dep_info;
pub mod executable;
mod project;
mod scope;
mod test_files;
mod toolchain;
mod toolchain_file;

pub use command::{CargoCommand, Subcommand};
pub(crate) use config::Config;
pub(crate) use dep_info::DepInfo;
pub use project::{BenchTarget, Project};
pub use scope::Scope;
pub(crate) use test_files::file_with_a_test;
pub use toolchain::Toolchain;
pub(crate) use toolchain::{ask, cargo_home};
pub(crate) use toolchain_file::toolchains_of_sides;
