//! Input for benchmarks.

pub fn bytes(kibibytes: usize) -> Vec<u8> {
    (0..kibibytes * 1024).map(|index| (index % 251) as u8).collect()
}
