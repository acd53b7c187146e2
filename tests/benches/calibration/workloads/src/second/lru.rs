//! A cache that evicts the least recently used page. Its hit rate climbs until it is full.

use std::collections::{BTreeMap, HashMap};

use crate::{scaled, stretch, trace, Random};

#[derive(Default)]
pub struct Cache {
    /// Each page's contents, and when it was last used.
    pages: HashMap<u64, (u64, u64)>,
    by_last_use: BTreeMap<u64, u64>,
    clock: u64,
    requests: Random,
}

impl Cache {
    pub fn serve_batch(&mut self) -> u64 {
        trace();
        (0..scaled(200)).fold(0, |digest, _| digest ^ self.serve())
    }

    fn serve(&mut self) -> u64 {
        // A few pages get most of the requests.
        let span = 1 << (6 + self.requests.number() % 11);
        let page = self.requests.number() % span;
        self.clock += 1;
        let (contents, last_use) =
            self.pages.entry(page).or_insert_with(|| (stretch(page, 1500), 0));
        self.by_last_use.remove(last_use);
        self.by_last_use.insert(self.clock, page);
        *last_use = self.clock;
        let contents = *contents;
        if self.pages.len() > 20_000 {
            let (_, oldest) = self.by_last_use.pop_first().unwrap();
            self.pages.remove(&oldest);
        }
        contents
    }
}
