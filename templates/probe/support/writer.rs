/// A writer that takes at most `chunk` bytes at a time, and fails once it holds `room` bytes.
/// A signal may interrupt its first write.
#[derive(Debug)]
pub struct ShortWriter {
    pub bytes: Vec<u8>,
    pub chunk: Option<u8>,
    pub room: Option<u16>,
    pub is_interrupted: bool,
}

impl std::io::Write for ShortWriter {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if !bytes.is_empty() && std::mem::take(&mut self.is_interrupted) {
            return Err(std::io::ErrorKind::Interrupted.into());
        }
        let chunk = self.chunk.map_or(usize::MAX, |chunk| usize::from(chunk).max(1));
        let room = self.room.map_or(usize::MAX, usize::from).saturating_sub(self.bytes.len());
        if room == 0 && !bytes.is_empty() {
            return Err(std::io::ErrorKind::BrokenPipe.into());
        }
        let count = bytes.len().min(chunk).min(room);
        self.bytes.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
