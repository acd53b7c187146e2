//! Renders a table into a growing string. Nearly all the time goes to the standard library.

use std::fmt::Write;

use crate::{scaled, trace};

pub fn table(rows: Vec<(String, f64)>) -> String {
    trace();
    let mut page = String::new();
    for (name, price) in &rows[..scaled(40)] {
        let title = name.replace('_', " ").to_uppercase();
        writeln!(page, "| {title:<24} | {price:>10.2} | {:e} |", price / 7.0).unwrap();
    }
    page
}
