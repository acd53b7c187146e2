//! Two lasting threads take boxed jobs of uneven size from one queue.

use std::sync::mpsc::{channel, Sender};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::{scaled, stretch, trace};

type Job = Box<dyn FnOnce() + Send>;

/// The threads end when this is dropped.
pub struct Pool {
    jobs: Sender<Job>,
}

impl Default for Pool {
    fn default() -> Self {
        let (jobs, queue) = channel::<Job>();
        let queue = Arc::new(Mutex::new(queue));
        for _ in 0..2 {
            let queue = Arc::clone(&queue);
            let next_job = move || queue.lock().unwrap().recv().ok();
            thread::spawn(move || std::iter::from_fn(next_job).for_each(|job| job()));
        }
        Self { jobs }
    }
}

impl Pool {
    pub fn map_reduce(&self, seed: u64) -> u64 {
        trace();
        let (sender, results) = channel();
        for number in 0..scaled(80) {
            let sender = sender.clone();
            let rounds = 10_000 * (1 + number % 4);
            let job = move || sender.send(stretch(seed ^ number as u64, rounds)).unwrap();
            self.jobs.send(Box::new(job)).unwrap();
        }
        drop(sender);
        results.iter().fold(0, u64::wrapping_add)
    }
}
