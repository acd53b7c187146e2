//! The budget that all sessions of a search share: the run's account, and the search's own time.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::Account;

pub(super) struct Ledger<'a> {
    pub account: &'a Account<'a>,
    deadline: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    spent_time: Duration,
    waited: Duration,
    waiters: usize,
    waiting_since: Option<Instant>,
}

impl<'a> Ledger<'a> {
    pub fn new(account: &'a Account<'a>, deadline: Instant) -> Self {
        Self { account, deadline, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no session should panic while it counts")
    }

    pub fn waited(&self) -> Duration {
        let state = self.state();
        state.waited + state.waiting_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub fn deadline(&self) -> Instant {
        let moved = self.deadline + self.waited();
        moved.checked_sub(self.state().spent_time).unwrap_or_else(Instant::now)
    }

    /// Brings the deadline forward.
    pub fn spend_time(&self, time: Duration) {
        self.state().spent_time += time;
    }

    /// Stops the clock while `wait` runs. Waits that overlap count once.
    pub fn off_the_clock<T>(&self, wait: impl FnOnce() -> T) -> T {
        let mut state = self.state();
        state.waiters += 1;
        state.waiting_since.get_or_insert_with(Instant::now);
        drop(state);
        let answer = wait();
        let mut state = self.state();
        state.waiters -= 1;
        if state.waiters == 0
            && let Some(since) = state.waiting_since.take()
        {
            state.waited += since.elapsed();
        }
        answer
    }

    /// What is left, in words for the model.
    pub fn left(&self) -> String {
        self.account.left(self.deadline().saturating_duration_since(Instant::now()).as_secs())
    }
}
