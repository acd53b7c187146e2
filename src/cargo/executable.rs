//! What an executable loads.

use object::{Object, ObjectSection, SectionKind};
use sha2::{Digest, Sha256};

/// A digest of the code and data that `executable` loads, and of their addresses. Symbol names,
/// debug information and build ids do not count.
pub fn identity(executable: &[u8]) -> String {
    digest_sections(executable, |kind| {
        !matches!(
            kind,
            SectionKind::Note
                | SectionKind::Debug
                | SectionKind::DebugString
                | SectionKind::OtherString
                | SectionKind::Other
        )
    })
}

/// A digest of the code alone.
pub(super) fn code_identity(executable: &[u8]) -> String {
    digest_sections(executable, |kind| kind == SectionKind::Text)
}

fn digest_sections(executable: &[u8], counts: impl Fn(SectionKind) -> bool) -> String {
    let mut digest = Sha256::new();
    match object::File::parse(executable) {
        // A section with no address is not loaded.
        Ok(file) => file
            .sections()
            .filter(|section| section.address() != 0 && counts(section.kind()))
            .for_each(|section| {
                digest.update(section.address().to_le_bytes());
                digest.update(section.size().to_le_bytes());
                digest.update(section.data().unwrap_or_default());
            }),
        Err(_) => digest.update(executable),
    }
    hex::encode(digest.finalize())
}
