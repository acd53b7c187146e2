//! Copies of the project, and the only way to run its code.
//!
//! Builds must be warm, or a search would spend its time compiling dependencies. They must also be
//! clean: project code may write to its build folder, and cargo hands back a stale executable when
//! a file's time misleads it. So each [`Role`] has a lasting folder of its own. The baseline's
//! compiles the dependencies, and the others start from a copy of its builds. What project code
//! writes is removed after each command, and a folder that ran changed build scripts starts over.
//!
//! [`check_out_baseline`] and [`check_out`] put a tree in such a folder, and give a [`Checkout`].

mod build;
mod build_dir;
mod census;
mod companions;
mod copy;
mod downloads;
mod environment;
mod flavour;
mod full_disk;
mod generated;
mod grants;
mod hooks;
mod layout;
mod library;
mod mirror;
mod other_toolchain;
mod prepare;
mod resolve;
mod run_variables;
mod secrets;
mod settings;
mod setup;
mod shim;
mod stand_in;
mod step;
mod target_folder;
mod variables;
mod vendored;
mod write_watch;

pub use build::{Artifact, Built, build};
pub use build_dir::Role;
pub use copy::{Checkout, OutOfTime};
pub use environment::Environment;
pub use flavour::Flavour;
pub use layout::{Executable, Layouts};
pub use library::Library;
pub use prepare::{check_out, check_out_baseline};
pub use run_variables::run_variables;
pub use setup::Setup;
pub use step::{Access, Step};
