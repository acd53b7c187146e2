//! The reports, and their way to a pull request.

mod action;
mod comment;
mod merge;
mod outside_tools;
mod reports;
mod runner;
mod samples;
mod stand_in;
