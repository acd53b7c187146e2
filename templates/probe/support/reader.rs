/// A reader that gives at most `chunk` bytes at a time, and may fail where they end. A signal may
/// interrupt its first call.
#[derive(Clone, Debug)]
pub struct ShortReader {
    pub bytes: &'static [u8],
    pub chunk: Option<u8>,
    pub fails: bool,
    pub is_interrupted: bool,
}

impl std::io::BufRead for ShortReader {
    fn fill_buf(&mut self) -> std::io::Result<&[u8]> {
        if std::mem::take(&mut self.is_interrupted) {
            return Err(std::io::ErrorKind::Interrupted.into());
        }
        if self.bytes.is_empty() && self.fails {
            return Err(std::io::ErrorKind::ConnectionReset.into());
        }
        let chunk = self.chunk.map_or(usize::MAX, |chunk| usize::from(chunk).max(1));
        Ok(&self.bytes[..self.bytes.len().min(chunk)])
    }

    fn consume(&mut self, count: usize) {
        self.bytes = &self.bytes[count..];
    }
}

impl std::io::Read for ShortReader {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = std::io::BufRead::fill_buf(self)?.read(buffer)?;
        self.bytes = &self.bytes[count..];
        Ok(count)
    }
}
