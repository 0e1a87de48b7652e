//! Whether the app's container still runs, for the containers that must outlive it.

use crate::Time;

#[derive(Clone, Copy, Debug, Default)]
pub enum AppProcess {
    /// The app has exited, or its exit could not be seen. Either way nothing waits for it.
    #[default]
    Unwatched,
    /// The app runs, and has not been released.
    Watched,
    /// The app has been released, and must exit by `until`.
    Exiting { until: Time },
}

impl AppProcess {
    /// Only the first release counts.
    pub fn note_release(&mut self, until: Time) {
        if matches!(self, Self::Watched) {
            *self = Self::Exiting { until };
        }
    }

    pub fn is_exiting(self, now: Time) -> bool {
        matches!(self, Self::Exiting { until } if now < until)
    }
}
