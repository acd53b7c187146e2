//! Runs one command under limits and leaves no process behind.

mod descriptors;
mod finished;
mod group;
mod launch;
mod machine;
mod memory;
mod runtime;
mod supervise;
mod trusted;
mod watchdog;

pub(crate) use descriptors::close_inherited_files;
pub use finished::{Ending, Finished, excerpt};
#[cfg(target_os = "linux")]
pub(crate) use launch::Enclosure;
pub use launch::Launch;
pub use machine::{MachineLock, describe_machine};
#[cfg(target_os = "linux")]
pub(crate) use memory::resident_bytes;
pub use memory::{peak_bytes_so_far, physical_memory};
pub use runtime::block_on;
pub(crate) use supervise::folder_bytes;
pub use supervise::{Limits, run};
pub use trusted::{anonymous_command, trusted_command, withhold_variable};
