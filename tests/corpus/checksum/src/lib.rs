//! Slow checksums. Each entry point is guarded by one kind of test.

pub mod sample;

fn crc_from(seed: u32, data: &[u8]) -> u32 {
    let mut crc = !seed;
    for byte in data {
        crc ^= u32::from(*byte);
        for _ in 0..8 {
            crc = (crc >> 1) ^ (0xEDB8_8320 * (crc & 1));
        }
    }
    !crc
}

pub fn crc(data: &[u8]) -> u32 {
    crc_from(0, data)
}

pub fn salted(data: &[u8]) -> u32 {
    crc_from(1, data)
}

/// ```
/// assert_eq!(fixture::inverted(b"123456789"), !0xCBF4_3926);
/// ```
pub fn inverted(data: &[u8]) -> u32 {
    !crc_from(0, data)
}

#[derive(Debug, PartialEq)]
pub struct Digest(pub u32);

pub fn digest(data: &[u8]) -> Digest {
    Digest(crc_from(0, data))
}

#[derive(Default)]
pub struct Summer {
    seed: u32,
}

impl Summer {
    pub fn sum(&self, data: &[u8]) -> u32 {
        crc_from(self.seed, data)
    }

    pub fn sum_mut(&mut self, data: &[u8]) -> u32 {
        self.sum(data)
    }
}

pub struct Document {
    bytes: Vec<u8>,
}

impl Document {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { bytes }
    }

    pub fn crc(&self) -> u32 {
        crc_from(0, &self.bytes)
    }
}

pub fn crc_of_buffer(buffer: &mut Vec<u8>) -> u32 {
    crc_from(0, buffer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_salt_is_applied() {
        assert_eq!(salted(b""), 1);
        assert_eq!(salted(b"a"), 0x9FB0_8ED5);
    }
}
