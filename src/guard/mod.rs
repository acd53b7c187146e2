//! Screens a change for the ways in which an edit can game the harness.
