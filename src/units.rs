//! Figures as a person reads them.

use crate::record::{SlowerInput, Unit};

const TIME: &[(&str, f64)] = &[("ps", 1e-3), ("ns", 1.0), ("µs", 1e3), ("ms", 1e6), ("s", 1e9)];
const BYTES: &[(&str, f64)] =
    &[("B", 1.0), ("KiB", 1024.0), ("MiB", 1_048_576.0), ("GiB", 1_073_741_824.0)];
const COUNT: &[(&str, f64)] = &[("", 1.0), ("k", 1e3), ("M", 1e6), ("G", 1e9), ("T", 1e12)];

/// `value` to four significant digits, in the multiple of `unit` that suits it: `89.50 µs`.
///
/// Times and bytes are converted. Any other unit is kept as the benchmark names it.
pub fn quantity(value: f64, unit: &Unit) -> String {
    let (number, suffix) = match unit {
        Unit::Nanoseconds | Unit::Seconds if value == 0.0 => return format!("0 {unit}"),
        Unit::Nanoseconds => scaled(value, TIME),
        Unit::Seconds => scaled(value * 1e9, TIME),
        Unit::Bytes => scaled(value, BYTES),
        custom => {
            let (number, prefix) = scaled(value, COUNT);
            return format!("{number}{prefix} {}", crate::text::one_line(custom.as_str()))
                .trim_end()
                .to_owned();
        }
    };
    format!("{number} {suffix}")
}

/// A relative change with its sign: `-0.61` is `-61.0%`.
pub fn percent(change: f64) -> String {
    let percent = change * 100.0;
    match percent.abs() {
        0.0..0.05 => "0.0%".to_owned(),
        1e6.. => format!("{percent:+.1e}%"),
        _ => format!("{percent:+.1}%"),
    }
}

/// A confidence interval of a relative change: `-62.0% to -60.0%`.
pub fn interval([low, high]: [f64; 2]) -> String {
    format!("{} to {}", percent(low), percent(high))
}

/// `count` with its noun, which takes a plain `s` in the plural.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// An estimated cost in US dollars.
pub fn cost(usd: Option<f64>) -> String {
    usd.map_or_else(|| "unknown".to_owned(), |usd| format!("${usd:.4}"))
}

fn scaled(value: f64, multiples: &[(&'static str, f64)]) -> (String, &'static str) {
    // 999.96 rounds to 1000, which belongs to the next multiple.
    let fits = |size: f64| value.abs() >= size * 0.99995;
    let (name, size) = multiples.iter().rfind(|(_, size)| fits(*size)).unwrap_or(&multiples[0]);
    let number = value / size;
    let decimals = match number.abs() {
        whole if *size == 1.0 && whole.fract() == 0.0 => 0,
        0.001..0.01 => 6,
        0.01..0.1 => 5,
        0.1..0.99995 => 4,
        0.99995..9.9995 => 3,
        9.9995..99.995 => 2,
        99.995..999.95 => 1,
        999.95..1e7 => 0,
        _ => return (format!("{number:.3e}"), name),
    };
    (format!("{number:.decimals$}"), name)
}

pub fn slower_input(input: &SlowerInput) -> String {
    let [before, after] =
        [input.baseline, input.candidate].map(|it| quantity(it, &Unit::Nanoseconds));
    format!(
        "`{}` on a generated input of size {}: {before} -> {after}, {} ({})",
        input.call,
        input.size,
        percent(input.change),
        interval(input.interval)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_take_the_multiple_that_suits_them() {
        for (value, unit, expected) in [
            (89_500.0, "ns", "89.50 µs"),
            (0.25, "ns", "250.0 ps"),
            (999.97, "ns", "1.000 µs"),
            (0.0, "s", "0 s"),
            (0.0123, "s", "12.30 ms"),
            (7200.0, "s", "7200 s"),
            (512.0, "bytes", "512 B"),
            (3_145_728.0, "bytes", "3.000 MiB"),
            (1_234_567.0, "instructions", "1.235M instructions"),
            (0.953, "recall", "0.9530 recall"),
            (-2.5, "", "-2.500"),
            (1e-9, "loss", "1.000e-9 loss"),
            (f64::NAN, "ns", "NaN ps"),
        ] {
            assert_eq!(quantity(value, &unit.to_owned().into()), expected);
        }
    }

    #[test]
    fn percentages_carry_a_sign_unless_they_round_to_zero() {
        assert_eq!(percent(-0.61), "-61.0%");
        assert_eq!(percent(0.031), "+3.1%");
        assert_eq!(percent(-0.0001), "0.0%");
        assert_eq!(percent(1e300), "+1.0e302%");
    }
}
