//! Tests of cheats.
