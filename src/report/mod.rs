//! Pure renderers from a result to its reports.
