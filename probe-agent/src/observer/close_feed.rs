//! The kernel's feed of closing connections, which is opened and closed as the lull rule asks.

use crate::kernel::{
    diag::{Close, Closes},
    port_filter::PortFilter,
};
use std::io;

#[derive(Default)]
pub struct CloseFeed {
    closes: Option<Closes>,
    /// A failure has been logged, and no close has been heard since. It keeps a lasting failure from flooding the log.
    is_failing: bool,
}

impl CloseFeed {
    pub fn is_open(&self) -> bool {
        self.closes.is_some()
    }

    /// After a failure, each call tries again.
    pub fn set_wanted(&mut self, wanted: bool, filter: &PortFilter) {
        if !wanted {
            self.closes = None;
        } else if self.closes.is_none() {
            match Closes::open(filter) {
                Ok(closes) => self.closes = Some(closes),
                Err(error) => self.fail(&error),
            }
        }
    }

    /// A feed that can't take the new filter is closed, since it would miss the new ports.
    pub fn set_filter(&mut self, filter: &PortFilter) {
        if let Some(closes) = &self.closes
            && let Err(error) = closes.set_filter(filter)
        {
            self.fail(&error);
        }
    }

    /// Never resolves while the feed is closed.
    pub async fn next(&mut self) -> Close {
        let Some(closes) = &mut self.closes else { return std::future::pending().await };
        let received = closes.next().await;
        self.close_or_loss(received)
    }

    pub fn try_next(&mut self) -> Option<Close> {
        let received = self.closes.as_mut()?.try_next()?;
        Some(self.close_or_loss(received))
    }

    fn close_or_loss(&mut self, received: io::Result<Close>) -> Close {
        match received {
            Ok(close) => {
                self.is_failing = false;
                close
            }
            Err(error) => {
                self.fail(&error);
                Close::Lost
            }
        }
    }

    fn fail(&mut self, error: &io::Error) {
        if !self.is_failing {
            tracing::warn!("can't subscribe to closing connections, so a stop may wait the full maxWait: {error}");
        }
        self.is_failing = true;
        self.closes = None;
    }
}
