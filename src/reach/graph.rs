//! A program's functions and statics: what each holds, and which others it refers to.
//!
//! A digest covers an item's own bytes, the unnamed constants that it uses, and the names of the
//! items that it refers to. So an edit changes the digests of the items whose bytes it changes, and no others.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Result, bail, ensure};
use object::{Architecture, Object, ObjectSection, ObjectSymbol, RelocationTarget, SymbolKind};
use regex::bytes::Regex;

use super::objects::{self, Objects, Place, Section};
use crate::cargo::executable::is_position;

/// Unnamed constants cannot form a cycle in Rust. This stops one that another language made.
const MAX_NESTING: usize = 200;

/// An index into [`Graph::items`].
pub type ItemId = usize;

/// Everything of one name. A function may have a copy in each object that uses it.
#[derive(Default)]
pub struct Item {
    pub name: String,
    pub digests: BTreeSet<u64>,
    /// What it calls, reads or takes the address of.
    pub references: BTreeSet<ItemId>,
    pub is_mutable: bool,
}

#[derive(Default)]
pub struct Graph {
    pub items: Vec<Item>,
    /// What may be used before `main`, or with no reference to it.
    pub roots: Vec<ItemId>,
    /// Each function's distance from the executable's entry, in rising order, and the items that it may be.
    pub functions: Vec<(i64, Vec<ItemId>)>,
}

impl Graph {
    /// `own_path_part` tells this side's paths from the other's, and does not count in a constant.
    pub fn read(executable: &[u8], objects: &Objects, own_path_part: &str) -> Result<Self> {
        let executable = object::File::parse(executable)?;
        ensure!(executable.architecture() == Architecture::X86_64, "it is not for x86-64");
        let mut addresses: HashMap<&str, Vec<u64>> = HashMap::new();
        for symbol in executable.symbols() {
            if symbol.kind() == SymbolKind::Text && symbol.is_definition() {
                addresses.entry(symbol.name()?).or_default().push(symbol.address());
            }
        }
        ensure!(addresses.contains_key("main"), "it is stripped");

        let mut reader = Reader {
            objects,
            own_path_part: Regex::new(&regex::escape(own_path_part))?,
            items: Vec::new(),
            ids: HashMap::new(),
            met: HashSet::new(),
            unread: Vec::new(),
            constants: HashMap::new(),
        };
        let mut functions = BTreeMap::<i64, Vec<ItemId>>::new();
        for (name, place) in &objects.functions {
            for address in addresses.get(name).into_iter().flatten() {
                let distance = address.wrapping_sub(executable.entry()) as i64;
                functions.entry(distance).or_default().extend(reader.meet(*place)?);
            }
        }
        let mut roots = Vec::new();
        for place in objects.roots() {
            roots.extend(reader.meet(place)?);
        }
        while let Some((id, place)) = reader.unread.pop() {
            let content = reader.content(place, 0)?;
            let item = &mut reader.items[id];
            item.digests.insert(content.digest);
            item.references.extend(content.references);
            item.is_mutable |= objects::is_mutable(&objects.section(place)?);
        }
        Ok(Self { items: reader.items, roots, functions: Vec::from_iter(functions) })
    }

    /// The items that `other` lacks, or has with other content.
    pub fn changed_from(&self, other: &Self) -> HashSet<ItemId> {
        let theirs: HashMap<&str, _> =
            other.items.iter().map(|item| (item.name.as_str(), &item.digests)).collect();
        self.matching(|item| theirs.get(item.name.as_str()) != Some(&&item.digests))
    }

    pub fn matching(&self, is_wanted: impl Fn(&Item) -> bool) -> HashSet<ItemId> {
        (0..self.items.len()).filter(|id| is_wanted(&self.items[*id])).collect()
    }
}

#[derive(Clone)]
struct Content {
    digest: u64,
    references: BTreeSet<ItemId>,
}

struct Reader<'a, 'o> {
    objects: &'o Objects<'a>,
    own_path_part: Regex,
    items: Vec<Item>,
    ids: HashMap<&'a str, ItemId>,
    met: HashSet<Place>,
    unread: Vec<(ItemId, Place)>,
    constants: HashMap<Place, Content>,
}

impl<'a> Reader<'a, '_> {
    /// The item at `place`, which will be read. `None` for an unnamed constant.
    fn meet(&mut self, place: Place) -> Result<Option<ItemId>> {
        let Some(name) = self.objects.name(place)? else { return Ok(None) };
        let id = *self.ids.entry(name).or_insert(self.items.len());
        if id == self.items.len() {
            self.items.push(Item { name: name.to_owned(), ..Item::default() });
        }
        if self.met.insert(place) {
            self.unread.push((id, place));
        }
        Ok(Some(id))
    }

    fn content(&mut self, place: Place, nesting: usize) -> Result<Content> {
        ensure!(nesting < MAX_NESTING, "its constants nest too deeply");
        let objects = self.objects;
        let section = objects.section(place)?;
        let (mut hasher, mut references) = (DefaultHasher::new(), BTreeSet::new());
        let mut last_constant: &[u8] = &[];
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(index) = relocation.target() else {
                bail!("a relocation has no symbol");
            };
            let used = objects.symbol(place.object, index)?;
            (offset, relocation.flags()).hash(&mut hasher);
            let definitions = objects.definitions(place.object, &used)?;
            if definitions.is_empty() {
                (used.name()?, relocation.addend()).hash(&mut hasher);
            }
            for (object, index) in definitions {
                let symbol = objects.symbol(object, index)?;
                let Some(section) = symbol.section_index() else {
                    bail!("`{}` is in no section", symbol.name()?);
                };
                let (target, addend) = (Place { object, section }, relocation.addend());
                let section = objects.section(target)?;
                if objects::is_pool(&section) {
                    // This is how the linker finds the entry.
                    let is_section = symbol.kind() == SymbolKind::Section;
                    let (at, within) =
                        if is_section { (addend as u64, 0) } else { (symbol.address(), addend) };
                    last_constant = objects::pooled(&section, at)?;
                    (self.own_path_part.replace_all(last_constant, b"/"), within).hash(&mut hasher);
                    continue;
                }
                symbol.address().wrapping_add_signed(addend).hash(&mut hasher);
                if let Some(id) = self.meet(target)? {
                    self.items[id].name.hash(&mut hasher);
                    references.insert(id);
                } else {
                    let constant = self.constant(target, nesting)?;
                    constant.digest.hash(&mut hasher);
                    references.extend(&constant.references);
                    last_constant = section.data()?;
                }
            }
        }
        let mut bytes = section.data()?;
        if nesting > 0 && is_location(&section, last_constant) {
            bytes = &bytes[..16];
        }
        (section.size(), section.align()).hash(&mut hasher);
        if objects::is_constant(&section) {
            self.own_path_part.replace_all(bytes, b"/").hash(&mut hasher);
        } else {
            bytes.hash(&mut hasher);
        }
        Ok(Content { digest: hasher.finish(), references })
    }

    fn constant(&mut self, place: Place, nesting: usize) -> Result<&Content> {
        if !self.constants.contains_key(&place) {
            let content = self.content(place, nesting + 1)?;
            self.constants.insert(place, content);
        }
        Ok(&self.constants[&place])
    }
}

/// Whether `section` is a `std::panic::Location` in `file`. Any comment moves its line and column.
fn is_location(section: &Section, file: &[u8]) -> bool {
    let (&[_, length, position], []) = section.data().unwrap_or_default().as_chunks::<8>() else {
        return false;
    };
    file.ends_with(b".rs\0")
        && u64::from_le_bytes(length) == file.len() as u64 - 1
        && is_position(u64::from_le_bytes(position))
}
