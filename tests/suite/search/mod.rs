//! The search: its rules against a scripted lab, and whole runs through the binary.

mod attempts;
mod budget;
mod editing;
mod gates;
mod keyless;
mod llama;
mod opening;
mod ranking;
mod recovery;
mod scripted_lab;
mod whole_runs;
mod wordy;
