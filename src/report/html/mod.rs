//! `report.html`.

use crate::record::RunResult;

/// The run as one self-contained page.
pub fn html(result: &RunResult) -> String {
    let text = super::markdown(result);
    format!("<!doctype html><meta charset=\"utf-8\"><pre>{}</pre>\n", minijinja::HtmlEscape(&text))
}
