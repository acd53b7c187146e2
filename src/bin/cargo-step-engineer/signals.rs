//! Turns Ctrl-C and its kin into cancellation.

use anyhow::Result;
use step_engineer::process::block_on;
use step_engineer::record::Exit;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// A token that the first signal cancels. A second signal ends the process at once.
pub fn cancel_on_signal() -> Result<CancellationToken> {
    let cancel = CancellationToken::new();
    let (token, (ready, listening)) = (cancel.clone(), std::sync::mpsc::channel());
    std::thread::spawn(move || {
        block_on(async {
            let streams = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()]
                .map(signal);
            let [Ok(mut interrupt), Ok(mut terminate), Ok(mut hangup)] = streams else { return };
            let _ = ready.send(());
            loop {
                tokio::select! {
                    _ = interrupt.recv() => {}
                    _ = terminate.recv() => {}
                    _ = hangup.recv() => {}
                }
                if token.is_cancelled() {
                    std::process::exit(Exit::Interrupted.code().into());
                }
                token.cancel();
            }
        });
    });
    listening.recv().map_err(|_| anyhow::anyhow!("could not listen for signals"))?;
    Ok(cancel)
}
