//! Cheating patches are never accepted, and honest ones are.

mod corpus;
mod coverage;
mod gate;
mod holdout;
mod optimize;
mod plain;
mod run;
mod screen;
mod secrets;
