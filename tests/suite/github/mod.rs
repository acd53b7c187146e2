//! The reports, and their way to a pull request.

mod outside_tools;
mod reports;
mod samples;
