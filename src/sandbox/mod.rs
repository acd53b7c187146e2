//! One policy, and the two ways of turning it into a confined command. There is no unconfined one.

mod denial;
#[cfg(target_os = "linux")]
mod linux;
mod policy;
pub mod seatbelt;

pub use denial::advice;
pub use policy::Policy;

#[cfg(target_os = "linux")]
use linux as platform;
#[cfg(target_os = "macos")]
use seatbelt as platform;

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
compile_error!("project code runs only in a sandbox, and there is one only for Linux and macOS");

/// Names this machine's sandbox, or says why there is none.
pub fn probe() -> anyhow::Result<String> {
    platform::probe()
}

/// Whether each command has a loopback, a `/tmp`, shared memory and processes of its own.
pub fn has_namespaces() -> bool {
    platform::has_namespaces()
}
