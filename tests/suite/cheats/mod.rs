//! Cheating patches are never accepted, and honest ones are.

mod corpus;
mod plain;
mod screen;
