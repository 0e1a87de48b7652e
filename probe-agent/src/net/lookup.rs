//! A name's addresses, kept fresh in the background for a client that connects often. A lookup for each connection
//! would take a thread for each while DNS is slow, and would make a failure of DNS look like one of the server.

use anyhow::anyhow;
use std::{io, net::SocketAddr, time::Duration};
use tokio::sync::watch;

/// A headless Service's name leads to other pods as they come and go.
const PAUSE: Duration = Duration::from_millis(250);

/// The last addresses that were found, or why none have been yet.
#[derive(Clone)]
pub struct Lookup(watch::Receiver<Option<Result<Vec<SocketAddr>, String>>>);

impl Lookup {
    /// Calls `resolve` again and again, until the last clone has been dropped.
    pub fn start<F>(resolve: impl Fn() -> F + Send + 'static) -> Self
    where
        F: Future<Output = io::Result<Vec<SocketAddr>>> + Send,
    {
        let (known, receiver) = watch::channel(None);
        tokio::spawn(async move {
            while !known.is_closed() {
                let found = resolve().await;
                if found.is_ok() || !matches!(*known.borrow(), Some(Ok(_))) {
                    known.send_replace(Some(found.map_err(|error| error.to_string())));
                }
                tokio::time::sleep(PAUSE).await;
            }
        });
        Self(receiver)
    }

    /// Waits only for the first lookup.
    pub async fn addresses(&self) -> anyhow::Result<Vec<SocketAddr>> {
        let known = self.0.clone().wait_for(Option::is_some).await?.clone();
        known.unwrap_or(Ok(Vec::new())).map_err(|error| anyhow!(error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tokio::time::{Instant, sleep, sleep_until};

    #[tokio::test(start_paused = true)]
    async fn a_name_follows_its_answers_and_outlasts_lookups_that_fail_or_hang() {
        let began = Instant::now();
        let address = |last| SocketAddr::from(([10, 0, 0, last], 80));
        let lookup = Lookup::start(move || async move {
            match began.elapsed().as_secs() {
                1 => Ok(vec![address(1)]),
                2 => Ok(vec![address(2)]),
                0 | 3 => Err(io::Error::other("no such name")),
                _ => std::future::pending().await,
            }
        });
        assert_eq!(lookup.addresses().await.unwrap_err().to_string(), "no such name");
        for (second, last) in [(1, 1), (2, 2), (3, 2), (60, 2)] {
            sleep_until(began + Duration::from_secs(second)).await;
            sleep(2 * PAUSE).await;
            assert_eq!(lookup.addresses().await.unwrap(), [address(last)], "after {second} s");
        }
    }
}
