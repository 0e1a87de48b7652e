//! The paths that the webhook's configurations name. Only who may read those knows them, so a caller that uses one is
//! taken for the API server.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};

/// An API server may learn of a new path this much later than this replica does.
const OLD_PATH_LIFETIME: Duration = Duration::from_secs(10);
/// An API server may learn of a new path this much sooner. It is within the early webhook's time limit.
const NEW_PATH_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Paths(watch::Sender<Named>);

#[derive(Default)]
struct Named {
    /// The name of the main configuration.
    main: String,
    by_configuration: HashMap<String, HashSet<String>>,
    /// When each path that is no longer named was last named.
    retired: HashMap<String, Instant>,
}

impl Paths {
    pub fn new(main: &str) -> Self {
        Self(watch::Sender::new(Named { main: main.into(), ..Named::default() }))
    }

    /// The caller must pass on each version of a configuration, in order.
    pub fn set(&self, configuration: &str, paths: HashSet<String>) {
        self.0.send_modify(|named| {
            named.retired.retain(|_, retired| retired.elapsed() < OLD_PATH_LIFETIME);
            let before = named.by_configuration.insert(configuration.into(), paths);
            named.retired.extend(before.into_iter().flatten().map(|path| (path, Instant::now())));
        });
    }

    /// Whether the main configuration has been read.
    pub fn are_known(&self) -> bool {
        let named = self.0.borrow();
        named.by_configuration.contains_key(&named.main)
    }

    /// Whether a configuration names this path, did a moment ago, or does within a moment.
    pub async fn include(&self, path: &str) -> bool {
        let has_it = |named: &Named| {
            named.by_configuration.values().any(|paths| paths.contains(path))
                || named.retired.get(path).is_some_and(|retired| retired.elapsed() < OLD_PATH_LIFETIME)
        };
        matches!(timeout(NEW_PATH_WAIT, self.0.subscribe().wait_for(has_it)).await, Ok(Ok(_)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tokio::time::sleep;

    #[tokio::test(start_paused = true)]
    async fn an_api_server_that_is_a_little_ahead_or_behind_is_let_in_and_nobody_else() {
        let paths = Paths::new("main");
        paths.set("early", [].into());
        assert!(!paths.are_known());
        paths.set("main", ["/pods".into()].into());
        assert!(!paths.include("/pods/secret").await && !paths.include("/").await);

        let change = async {
            sleep(NEW_PATH_WAIT / 2).await;
            paths.set("main", ["/pods/secret".into()].into());
        };
        assert!(tokio::join!(paths.include("/pods/secret"), change).0);
        assert!(paths.include("/pods").await);

        sleep(OLD_PATH_LIFETIME).await;
        assert!(paths.include("/pods/secret").await && !paths.include("/pods").await);
    }
}
