//! How closely the traffic is watched.

/// What the lifecycle needs to know of the traffic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Watch {
    /// Nothing, because only probes reach a pod that is starting.
    #[default]
    Off,
    /// A sample of the arrivals, from which the callers' rhythms are learned while the pod serves.
    Learn,
    /// Every arrival.
    Arrivals,
    /// Every arrival, and the end of the work that is in flight now.
    Work,
}

impl Watch {
    pub fn is_stopping(self) -> bool {
        matches!(self, Self::Arrivals | Self::Work)
    }
}
