//! The ELF objects of a program. rustc gives each function and datum a section of its own there,
//! and each reference is a relocation, so their bytes do not depend on any address.

use std::collections::HashMap;

use anyhow::{Result, bail};
use object::read::archive::ArchiveFile;
use object::read::elf::{ElfFile64, ElfSection64, ElfSymbol64, SectionHeader};
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, SectionIndex, SectionKind, SymbolIndex,
    SymbolKind, elf,
};

/// How the compiler begins the names that it makes up for constants. Any edit may renumber them.
const MADE_UP: [&str; 6] = [".L", "anon.", "alloc_", "vtable.", "str.", "switch.table."];
/// Sections that are used only through references to them, or only for unwinding.
const ORDINARY: [&str; 10] = [
    ".text",
    ".rodata",
    ".data",
    ".bss",
    ".tdata",
    ".tbss",
    ".eh_frame",
    ".gcc_except_table",
    ".note",
    ".debug",
];

/// One section of one object.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    pub object: usize,
    pub section: SectionIndex,
}

pub type Section<'a, 'f> = ElfSection64<'a, 'f, LittleEndian>;
pub type Symbol<'a, 'f> = ElfSymbol64<'a, 'f, LittleEndian>;

pub struct Objects<'a> {
    files: Vec<ElfFile64<'a, LittleEndian>>,
    /// Every definition of each name that another object may use.
    globals: HashMap<&'a str, Vec<(usize, SymbolIndex)>>,
    /// For each object and section, the least name that it defines.
    names: Vec<Vec<Option<&'a str>>>,
    /// Each function's name, with where it is.
    pub functions: Vec<(&'a str, Place)>,
}

impl<'a> Objects<'a> {
    /// Each of `inputs` is an object or an archive.
    pub fn parse(inputs: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        let mut objects = Self {
            files: Vec::new(),
            globals: HashMap::new(),
            names: Vec::new(),
            functions: Vec::new(),
        };
        for input in inputs {
            let Ok(archive) = ArchiveFile::parse(input) else {
                objects.add(input)?;
                continue;
            };
            for member in archive.members() {
                let member = member?;
                if !member.name().starts_with(b"lib.rmeta") {
                    objects.add(member.data(input)?)?;
                }
            }
        }
        Ok(objects)
    }

    fn add(&mut self, bytes: &'a [u8]) -> Result<()> {
        let (file, object) = (ElfFile64::<LittleEndian>::parse(bytes)?, self.files.len());
        let mut names: Vec<Option<&str>> = vec![None; file.elf_section_table().len()];
        for symbol in file.symbols().filter(|symbol| !symbol.is_undefined()) {
            let name = symbol.name()?;
            if symbol.is_global() {
                self.globals.entry(name).or_default().push((object, symbol.index()));
            }
            let Some(section) = symbol.section_index() else { continue };
            let is_function = symbol.kind() == SymbolKind::Text;
            if is_function {
                self.functions.push((name, Place { object, section }));
            }
            let is_made_up = !is_function && MADE_UP.iter().any(|start| name.starts_with(start));
            if let Some(least) = names.get_mut(section.0)
                && !name.is_empty()
                && !is_made_up
            {
                *least = Some(least.map_or(name, |least| least.min(name)));
            }
        }
        self.files.push(file);
        self.names.push(names);
        Ok(())
    }

    pub fn section(&self, place: Place) -> Result<Section<'a, '_>> {
        Ok(self.files[place.object].section_by_index(place.section)?)
    }

    pub fn symbol(&self, object: usize, index: SymbolIndex) -> Result<Symbol<'a, '_>> {
        Ok(self.files[object].symbol_by_index(index)?)
    }

    /// What a use of `symbol` in `object` may mean, each with its object. A shared library's has none.
    pub fn definitions(&self, object: usize, symbol: &Symbol) -> Result<Vec<(usize, SymbolIndex)>> {
        if symbol.is_local() {
            return Ok(vec![(object, symbol.index())]);
        }
        Ok(self.globals.get(symbol.name()?).cloned().unwrap_or_default())
    }

    /// The name by which the other side knows it. `None` for a constant that has only its content.
    pub fn name(&self, place: Place) -> Result<Option<&'a str>> {
        let section = self.section(place)?;
        let name = match self.names[place.object][place.section.0] {
            Some(name) => name,
            None if is_constant(&section) && is_ordinary(&section) => return Ok(None),
            None => section.name()?,
        };
        // ThinLTO adds a hash of the whole object to each name that it exports.
        Ok(name.split(".llvm.").next())
    }

    /// The sections that the loader or the linker uses unasked, such as the list of constructors.
    pub fn roots(&self) -> Vec<Place> {
        let mut roots = Vec::new();
        for (object, file) in self.files.iter().enumerate() {
            let is_root = |it: &Section| flags(it).contains(elf::SHF_ALLOC) && !is_ordinary(it);
            let sections = file.sections().filter(is_root);
            roots.extend(sections.map(|section| Place { object, section: section.index() }));
        }
        roots
    }
}

fn flags(section: &Section) -> elf::SectionFlags {
    section.elf_section_header().sh_flags(LittleEndian)
}

fn is_ordinary(section: &Section) -> bool {
    section.name().is_ok_and(|name| ORDINARY.iter().any(|start| name.starts_with(start)))
}

pub fn is_mutable(section: &Section) -> bool {
    // Only the loader writes to these.
    let is_relocated = section.name().is_ok_and(|name| name.starts_with(".data.rel.ro"));
    flags(section).contains(elf::SHF_WRITE) && !is_relocated
}

pub fn is_constant(section: &Section) -> bool {
    section.kind() != SectionKind::Text && !is_mutable(section)
}

/// Whether it holds unrelated strings or numbers, which the linker takes apart.
pub fn is_pool(section: &Section) -> bool {
    flags(section).contains(elf::SHF_MERGE)
}

/// The string or number at `offset` in a pool.
pub fn pooled<'a>(section: &Section<'a, '_>, offset: u64) -> Result<&'a [u8]> {
    let width = section.elf_section_header().sh_entsize(LittleEndian) as usize;
    let rest = match section.data()?.get(offset as usize..) {
        Some(rest) if width > 0 => rest,
        _ => bail!("a reference points outside its section"),
    };
    let mut units = rest.chunks(width);
    let count = if flags(section).contains(elf::SHF_STRINGS) {
        units.position(|unit| unit.iter().all(|byte| *byte == 0)).unwrap_or(rest.len()) + 1
    } else {
        1
    };
    Ok(&rest[..rest.len().min(count * width)])
}
