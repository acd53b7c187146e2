//! The search: its rules against a scripted lab, and whole runs through the binary.

mod attempts;
mod budget;
mod commands;
mod editing;
mod gates;
mod keyless;
mod llama;
mod opening;
mod ranking;
mod recovery;
pub(crate) mod scripted_lab;
mod tools;
mod whole_runs;
mod wordy;
mod written_benchmarks;
