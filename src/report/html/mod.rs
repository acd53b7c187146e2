//! `report.html`. It has no script and loads nothing.

mod chart;
mod diff;

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context};

use super::evidence::{self, Figures, Tone};
use super::headline::{headline, verdict_and_reason};
use crate::record::RunResult;
use crate::text::visible;
use crate::units::counted;

/// The rules for [`html_body`]. All are scoped to `.report`, so another page can include them.
pub const STYLESHEET: &str = include_str!("../../../templates/report/report.css");

/// Samples make up most of a page. Regressions and improvements come first, so they keep theirs.
const SAMPLE_CHARTS: usize = 100;

const TEMPLATES: &[(&str, &str)] = &[
    ("page.html", include_str!("../../../templates/report/page.html")),
    ("body.html", include_str!("../../../templates/report/body.html")),
    ("parts.html", include_str!("../../../templates/report/parts.html")),
];

/// The run as one self-contained page.
pub fn html(result: &RunResult) -> String {
    let stylesheet = Value::from_safe_string(STYLESHEET.to_owned());
    let body = Value::from_safe_string(html_body(result));
    render("page.html", context! { title => headline(result), stylesheet, body })
}

/// The run as one `<article class="report">`, for a page that includes [`STYLESHEET`].
pub fn html_body(result: &RunResult) -> String {
    let (verdict, reason) = verdict_and_reason(result);
    let measured = evidence::benchmarks(result);
    let intervals = chart::Intervals::new(result, measured);
    let benchmarks = measured.iter().enumerate().map(|(index, benchmark)| {
        context! {
            figures => Serde(Figures::of(benchmark)),
            bar => Serde(intervals.bar(benchmark)),
            samples => Serde((index < SAMPLE_CHARTS).then(|| chart::samples(benchmark)).flatten()),
            pairs => counted(benchmark.pairs.len(), "pair"),
            layouts => counted(benchmark.layouts, "code layout"),
        }
    });
    let page = context! {
        verdict,
        reason,
        tone => Serde(Tone::of_run(result)),
        job => result.job.as_str(),
        run_id => result.header.run_id.as_str(),
        problems => Serde(evidence::problems(result)),
        benchmarks => benchmarks.collect::<Value>(),
        axis => Serde(intervals.ticks()),
        sections => Serde(evidence::sections(result)),
        attempts => Serde(evidence::attempts(result)),
        progress => Serde(chart::progress(&result.attempts)),
        summary => result.summary.as_deref(),
        accepted => result.accepted,
        diff => Serde(diff::lines(&result.best_patch)),
        reproduction => Serde(evidence::reproduction(result)),
    };
    render("body.html", page)
}

fn render(name: &str, values: Value) -> String {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    for (name, source) in TEMPLATES {
        environment.add_template(name, source).expect("the bundled templates are valid");
    }
    let page = environment.get_template(name).and_then(|template| template.render(values));
    visible(&page.expect("the bundled templates render any result"))
}
