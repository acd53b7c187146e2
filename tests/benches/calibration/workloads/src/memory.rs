//! Workloads that allocate, or whose data does not fit the processor's caches.

use std::collections::BTreeMap;

use crate::{scaled, trace, Random};

pub enum Json {
    Number(usize),
    Text(String),
    Object(Vec<(String, Json)>),
}

pub fn build_document() -> Vec<Json> {
    trace();
    let user = |id| {
        let name = Json::Text(format!("user-{}", 1000 + id));
        Json::Object(vec![("id".to_owned(), Json::Number(id)), ("name".to_owned(), name)])
    };
    (0..scaled(200)).map(user).collect()
}

/// Holds the newest 5,000 messages, which differ in size.
#[derive(Default)]
pub struct Outbox {
    messages: BTreeMap<u64, Vec<u8>>,
    sent: u64,
    sizes: Random,
}

impl Outbox {
    pub fn send_batch(&mut self) {
        trace();
        for _ in 0..scaled(60) {
            self.sent += 1;
            self.messages.insert(self.sent, vec![1; 16 + self.sizes.number() as usize % 600]);
            if self.messages.len() > 5000 {
                self.messages.pop_first();
            }
        }
    }
}

pub fn sort_runs(mut keys: Vec<u64>) -> Vec<u64> {
    trace();
    keys.chunks_mut(256).take(scaled(20)).for_each(<[u64]>::sort);
    keys
}

/// One cycle through 64 MB, which a walk takes up where the last one stopped.
pub struct Graph {
    successors: Vec<u32>,
    node: u32,
}

impl Default for Graph {
    fn default() -> Self {
        const NODES: u32 = 1 << 24;
        let successor = |node: u32| node.wrapping_mul(1_664_525).wrapping_add(12_345) % NODES;
        Self { successors: (0..NODES).map(successor).collect(), node: 0 }
    }
}

impl Graph {
    pub fn walk(&mut self) -> u32 {
        trace();
        self.node = (0..scaled(20_000)).fold(self.node, |node, _| self.successors[node as usize]);
        self.node
    }
}
