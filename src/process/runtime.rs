//! The bridge from the synchronous pipeline to tokio.

use tokio::runtime::{Builder, Runtime};

thread_local! {
    // One runtime for each thread, with no workers, so that nothing of ours wakes during a timing.
    static RUNTIME: Runtime = Builder::new_current_thread()
        .enable_all()
        .build()
        .expect("the system should allow a poller and a timer");
}

/// Runs `future` to its end on this thread.
///
/// # Panics
/// Panics inside an async task. Give a run its own thread.
pub fn block_on<F: Future>(future: F) -> F::Output {
    RUNTIME.with(|runtime| runtime.block_on(future))
}
