//! Joins the shards of one `check`.
