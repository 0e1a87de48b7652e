//! Blocking work, off the agent's one thread.

use std::{io, thread};
use tokio::sync::oneshot;

/// Runs `work` on a thread of its own. In a pod at its pids limit this fails, where tokio's
/// `spawn_blocking` would panic and so end the agent.
pub async fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    let (reply, result) = oneshot::channel();
    thread::Builder::new().spawn(move || drop(reply.send(work())))?;
    result.await.map_err(io::Error::other)
}
