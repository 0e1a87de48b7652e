//! Counts the connections that the pod accepts, which costs next to nothing.

use crate::{kernel::proc, net::OwnSockets};

#[derive(Default)]
pub struct Opens {
    last: Reading,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Reading {
    #[default]
    NotYet,
    /// All the connections that have been accepted, less the agent's own.
    Total(i128),
    Failed,
}

impl Opens {
    /// Returns 0 if that is unknown. The count can be negative, because the kernel and the agent count one of the
    /// agent's own connections at different moments.
    pub fn since_last_call(&mut self, own: &OwnSockets) -> i128 {
        let before = self.last;
        self.last = match proc::passive_opens() {
            Ok(all) => Reading::Total(i128::from(all) - i128::from(own.opens())),
            Err(error) => {
                if before != Reading::Failed {
                    tracing::warn!("can't count new connections, so a change in traffic may go unnoticed: {error}");
                }
                Reading::Failed
            }
        };
        match (before, self.last) {
            (Reading::Total(before), Reading::Total(now)) => now - before,
            _ => 0,
        }
    }

    pub fn is_readable(&self) -> bool {
        matches!(self.last, Reading::Total(_))
    }
}
