//! The benchmarks, written once for criterion and for the stopwatch.

// The stopwatch includes this file by its path, which changes where a plain `mod` would look.
#[path = "second.rs"]
mod second;
#[path = "third.rs"]
mod third;

use std::collections::HashMap;
use std::hint::black_box;

use workloads::{loops, memory, state, threads, Random};

pub trait Timer {
    fn iter<O>(&mut self, routine: impl FnMut() -> O);
    fn iter_batched<I, O>(&mut self, set_up: impl FnMut() -> I, routine: impl FnMut(I) -> O);
}

/// Each case has an id, the milliseconds by which it has settled, and its code. Only the stopwatch
/// is told when a case settles.
pub type Case<T> = (&'static str, u64, fn(&mut T));

pub fn all<T: Timer>() -> Vec<Case<T>> {
    first().into_iter().chain(second::all()).chain(third::all()).collect()
}

fn first<T: Timer>() -> [Case<T>; 17] {
    [
        ("loops/hash_key", 20, |timer| {
            let key = prose(64);
            timer.iter(|| loops::hash_key(black_box(&key)));
        }),
        ("loops/hex", 20, |timer| {
            let bytes = prose(512);
            let mut hex = String::new();
            timer.iter(|| loops::encode_hex(black_box(&bytes), black_box(&mut hex)));
        }),
        ("loops/matching_letters", 20, |timer| {
            let name = b"the quick brown fox jumps over a very lazy dog. ".repeat(5);
            timer.iter(|| loops::matching_letters(black_box(&name), black_box(TITLE)));
        }),
        ("loops/edit_distance", 20, |timer| {
            let name = prose(64);
            timer.iter(|| loops::edit_distance(black_box(&name), black_box(TITLE)));
        }),
        ("loops/varints", 20, |timer| {
            let message = [0x08, 0x96, 0x01, 0x10, 0xe5, 0x8e, 0x26, 0x2a].repeat(80);
            timer.iter(|| loops::sum_varints(black_box(&message)));
        }),
        ("loops/csv", 20, |timer| {
            let csv = b"1042,\"Lovelace, Ada\",London,1815-12-10,3.75,active\n".repeat(50);
            let mut ends = Vec::new();
            timer.iter(|| loops::find_field_ends(black_box(&csv), black_box(&mut ends)));
        }),
        ("state/memo", 900, |timer| {
            let mut memo = state::Memo::default();
            timer.iter(|| memo.look_up_batch());
        }),
        ("state/lazy_table", 150, |timer| {
            let pixels = prose(128);
            timer.iter(|| state::recolor(black_box(&pixels)));
        }),
        ("state/journal", 50, |timer| {
            let mut journal = state::Journal::default();
            timer.iter(|| journal.append(black_box(7)));
        }),
        ("state/corpus", 100, |timer| {
            let mut random = Random::default();
            // The long documents come last, and hold most of the text.
            let lengths = (0..400).map(|number| if number < 392 { 400 } else { 80_000 });
            let corpus: Vec<_> = lengths.map(|length| random.text(LETTERS, length)).collect();
            let mut documents = corpus.iter().cycle();
            let mut counts = HashMap::new();
            timer.iter(|| state::count_words(documents.next().unwrap(), &mut counts));
        }),
        ("state/cleared_set", 50, |timer| {
            let mut deduplicator = state::Deduplicator::default();
            timer.iter(|| deduplicator.admit_batch());
        }),
        ("memory/document", 50, |timer| timer.iter(memory::build_document)),
        ("memory/outbox", 200, |timer| {
            let mut outbox = memory::Outbox::default();
            timer.iter(|| outbox.send_batch());
        }),
        ("memory/batched_sort", 50, |timer| {
            let mut random = Random::default();
            timer.iter_batched(|| (0..6000).map(|_| random.number()).collect(), memory::sort_runs);
        }),
        ("memory/graph", 200, |timer| {
            let mut graph = memory::Graph::default();
            timer.iter(|| graph.walk());
        }),
        ("threads/worker", 100, |timer| {
            let worker = threads::Worker::default();
            timer.iter(|| worker.ask(black_box(7)));
        }),
        ("threads/pipeline", 100, |timer| timer.iter(|| threads::run_pipeline(black_box(7)))),
    ]
}

const LETTERS: &[u8] = b"etaoin shr dlu ";
const TITLE: &[u8; 48] = b"An Inquiry into the Nature and Causes of Wealth.";

fn prose(length: usize) -> Vec<u8> {
    Random::default().text(LETTERS, length)
}
