//! `check`, and `optimize` from end to end.
