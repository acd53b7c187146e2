//! libtest's own `#[bench]` runner. It takes seconds where the pacer takes milliseconds.

use super::{Invocation, Observation, only};
use crate::process::Finished;

pub fn listing() -> Invocation {
    Invocation::new(["--bench", "--list", "--format=terse"])
}

pub fn sampling(id: &str) -> Invocation {
    Invocation::new(["--bench", "--exact", id])
}

pub fn observe(finished: &Finished) -> Result<Observation, String> {
    let time = only(finished.stdout.lines().filter_map(read_line))?;
    let cpu_seconds = time / 1e9 * finished.cpu.div_duration_f64(finished.wall);
    Ok(Observation::of_time(time, time, cpu_seconds, finished.peak_memory_bytes))
}

fn read_line(line: &str) -> Option<f64> {
    line.split_once("... bench:")?.1.split_once("ns/iter")?.0.trim().replace(',', "").parse().ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_result_line_gives_its_median() {
        assert_eq!(
            super::read_line("test a::b ... bench:   1,234.56 ns/iter (+/- 7.89) = 3 MB/s"),
            Some(1234.56)
        );
        assert_eq!(super::read_line("test a::b ... ignored"), None);
    }
}
