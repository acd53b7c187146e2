//! What an executable loads.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use object::{Object, ObjectSection, SectionKind};
use sha2::{Digest, Sha256};

/// The sections of ELF and Mach-O files for constants that may hold pointers.
const CONSTANTS: [&str; 3] = [".data.rel.ro", ".rodata", "__const"];
const WORD: usize = 8;

/// The bytes of an executable or an object that is finished. On our heap, they would slow every later fork.
pub(crate) fn map(path: &Path) -> Result<memmap2::Mmap> {
    // SAFETY: Only compilers and linkers write such a file, and none runs on it while it is mapped.
    Ok(unsafe { memmap2::Mmap::map(fs_err::File::open(path)?.file()) }?)
}

/// A digest of the code and data that `executable` loads, and of their addresses. Symbol names,
/// debug information and build ids do not count. Nor do the lines and columns that a panic would
/// print, which any comment moves.
pub fn identity(executable: &[u8]) -> String {
    use SectionKind::{Debug, DebugString, Note, Other, OtherString};
    digest_sections(executable, |kind| {
        !matches!(kind, Note | Debug | DebugString | OtherString | Other)
    })
}

/// A digest of the code alone.
pub(crate) fn code_identity(executable: &[u8]) -> String {
    digest_sections(executable, |kind| kind == SectionKind::Text)
}

fn digest_sections(executable: &[u8], counts: impl Fn(SectionKind) -> bool) -> String {
    let Ok(file) = object::File::parse(executable) else {
        return crate::files::digest(executable);
    };
    let mut digest = Sha256::new();
    // A section with no address is not loaded.
    for section in
        file.sections().filter(|section| section.address() != 0 && counts(section.kind()))
    {
        digest.update(section.address().to_le_bytes());
        digest.update(section.size().to_le_bytes());
        let data = section.data().unwrap_or_default();
        if section.name().is_ok_and(|name| CONSTANTS.contains(&name)) {
            digest.update(without_positions(&file, section.address(), data));
        } else {
            digest.update(data);
        }
    }
    hex::encode(digest.finalize())
}

/// Whether `word` may be a line and a column.
pub(crate) fn is_position(word: u64) -> bool {
    word as u32 > 0 && (1..1 << 16).contains(&(word >> 32))
}

/// `data` with the line and column of each `std::panic::Location` set to zero. A location is three
/// words: a pointer to a source file's name, the name's length, and the two numbers.
fn without_positions(file: &object::File, address: u64, data: &[u8]) -> Vec<u8> {
    // ELF keeps a pointer in its relocation. Mach-O keeps it in place, beneath bits for the loader.
    let relocations = file.dynamic_relocations().into_iter().flatten();
    let relocated: HashMap<u64, u64> =
        relocations.map(|(place, relocation)| (place, relocation.addend() as u64)).collect();
    let loaded: Vec<(u32, &[u8])> = file
        .sections()
        .filter(|section| section.address() != 0)
        .map(|section| (section.address() as u32, section.data().unwrap_or_default()))
        .collect();
    let names_a_source = |pointer: u64, length: u64| {
        loaded.iter().any(|(start, bytes)| {
            let rest = bytes.get((pointer as u32).wrapping_sub(*start) as usize..);
            // rustc ends the name with a zero byte, which the length leaves out.
            rest.and_then(|rest| rest.get(..=length as usize))
                .is_some_and(|name| name.ends_with(b".rs\0"))
        })
    };
    let mut data = data.to_vec();
    let (words, _) = data.as_chunks_mut::<WORD>();
    for index in 2..words.len() {
        let [pointer, length] = [index - 2, index - 1].map(|at| u64::from_le_bytes(words[at]));
        let place = address + ((index - 2) * WORD) as u64;
        if is_position(u64::from_le_bytes(words[index]))
            && (4..4096).contains(&length)
            && names_a_source(*relocated.get(&place).unwrap_or(&pointer), length)
        {
            words[index] = [0; WORD];
        }
    }
    data
}
