//! What the sandbox promises on every system, aimed only at things that these tests make.

mod advice;
mod contract;
mod ordinary;
mod probe;
mod seatbelt;
#[cfg(target_os = "linux")]
mod systems;

/// How the sandbox's description must start, in a process that acts out another system.
const EXPECTED_VARIABLE: &str = "SANDBOX_TEST_EXPECTS";
