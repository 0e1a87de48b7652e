//! The routes whose answers tell of policies and workloads, and which only the API server may call.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    EarlyPods,
    Pods,
    Workloads,
    Policies,
    Ports,
}

impl Route {
    /// Where one path begins with another, the longer comes first.
    const ALL: [Self; 5] = [Self::EarlyPods, Self::Pods, Self::Workloads, Self::Policies, Self::Ports];

    /// Its path without a secret.
    pub fn path(self) -> &'static str {
        match self {
            Self::EarlyPods => "/pods/early",
            Self::Pods => "/pods",
            Self::Workloads => "/workloads",
            Self::Policies => "/policies",
            Self::Ports => "/ports",
        }
    }

    /// As a metric's label.
    pub fn label(self) -> &'static str {
        self.path().trim_start_matches('/')
    }

    /// The route of a path, with or without a secret.
    pub fn of_path(path: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|route| path.starts_with(route.path()))
    }
}
