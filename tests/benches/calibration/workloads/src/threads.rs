//! Workloads that do their work on other threads.

use std::sync::mpsc::{channel, sync_channel, Receiver, Sender};
use std::thread;

use crate::{scaled, stretch, trace};

/// A thread that lives between calls, and ends when this is dropped.
pub struct Worker {
    jobs: Sender<u64>,
    answers: Receiver<u64>,
}

impl Default for Worker {
    fn default() -> Self {
        let (jobs, inbox) = channel();
        let (outbox, answers) = channel();
        thread::spawn(move || inbox.iter().try_for_each(|job| outbox.send(serve(job))));
        Self { jobs, answers }
    }
}

/// Only the worker runs this, so the calling thread never meets changed code.
#[inline(never)]
fn serve(job: u64) -> u64 {
    trace();
    stretch(job, scaled(500_000))
}

impl Worker {
    pub fn ask(&self, job: u64) -> u64 {
        self.jobs.send(job).unwrap();
        self.answers.recv().unwrap()
    }
}

/// Starts a producer for each call, and consumes its blocks through a bounded channel.
pub fn run_pipeline(seed: u64) -> u64 {
    trace();
    let (sender, blocks) = sync_channel::<Vec<u64>>(4);
    let block = move |number| (0..64).map(|word| stretch(seed ^ number ^ word, 600)).collect();
    let producer = thread::spawn(move || {
        (0..scaled(40) as u64).try_for_each(|number| sender.send(block(number)))
    });
    let digest = blocks.iter().flatten().fold(0, |digest, word| stretch(digest ^ word, 200));
    producer.join().unwrap().unwrap();
    digest
}
