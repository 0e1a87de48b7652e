//! A name's addresses, kept fresh in the background for a client that connects often. A lookup for each connection
//! would take a thread for each while DNS is slow.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};
use tokio::sync::watch;

/// A headless Service's name leads to other pods as they come and go.
const PAUSE: Duration = Duration::from_millis(250);

/// The outcome of the last lookup. A failure replaces addresses, since a headless Service with no Ready pod has none.
type Resolved = Result<Vec<SocketAddr>, Arc<io::Error>>;

#[derive(Clone)]
pub struct Lookup(watch::Receiver<Option<Resolved>>);

impl Lookup {
    /// Calls `resolve` again and again, until the last clone has been dropped.
    pub fn start<F>(resolve: impl Fn() -> F + Send + 'static) -> Self
    where
        F: Future<Output = io::Result<Vec<SocketAddr>>> + Send,
    {
        let (known, receiver) = watch::channel(None);
        tokio::spawn(async move {
            while !known.is_closed() {
                known.send_replace(Some(resolve().await.map_err(Arc::new)));
                tokio::time::sleep(PAUSE).await;
            }
        });
        Self(receiver)
    }

    /// Waits only for the first lookup.
    pub async fn addresses(&self) -> anyhow::Result<Vec<SocketAddr>> {
        let known = self.0.clone().wait_for(Option::is_some).await?.clone();
        Ok(known.unwrap_or(Ok(Vec::new()))?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tokio::time::{Instant, sleep, sleep_until};

    #[tokio::test(start_paused = true)]
    async fn a_name_follows_its_answers_and_keeps_the_last_while_a_lookup_hangs() {
        let began = Instant::now();
        let address = |last| SocketAddr::from(([10, 0, 0, last], 80));
        let lookup = Lookup::start(move || async move {
            match began.elapsed().as_secs() {
                1 => Ok(vec![address(1)]),
                3 => Ok(vec![address(2)]),
                0 | 2 => Err(io::Error::other("no such name")),
                _ => std::future::pending().await,
            }
        });
        assert_eq!(lookup.addresses().await.unwrap_err().to_string(), "no such name");
        for (second, last) in [(1, Some(1)), (2, None), (3, Some(2)), (60, Some(2))] {
            sleep_until(began + Duration::from_secs(second)).await;
            sleep(2 * PAUSE).await;
            assert_eq!(lookup.addresses().await.ok(), last.map(|last| vec![address(last)]), "after {second} s");
        }
    }
}
