//! Runs every controller, and makes them look again at what lasts.

use super::{
    bypass,
    events::{Events, REPEAT_PAUSE},
    injected,
    survey::Survey,
    uncopied,
};
use crate::catalog::Catalog;
use kube::Client;
use lull_resolve::Settings;
use std::time::Duration;
use tokio::time::sleep;

/// The survey counts at least this often, though nothing changes.
const RESYNC_PAUSE: Duration = Duration::from_secs(30);

pub async fn run(client: &Client, catalog: &Catalog, settings: &Settings) {
    let events = Events::new(client);
    let survey = Survey::default();
    tokio::join!(
        injected::watch(client, &survey),
        survey.run(client, &events, catalog, settings),
        bypass::watch(client, &events),
        watch_uncopied(client),
        resync(&events, &survey),
    );
}

/// Each count writes again any status that was refused, and repeats the warnings that are due.
async fn resync(events: &Events, survey: &Survey) {
    loop {
        sleep(RESYNC_PAUSE).await;
        events.forget_due();
        survey.injected.resync();
    }
}

/// That controller keeps nothing of its workloads, so it must list them again to repeat a warning.
/// It is spared that while it has warned of nothing.
async fn watch_uncopied(client: &Client) {
    loop {
        let events = Events::new(client);
        let warning_is_due = async {
            sleep(REPEAT_PAUSE).await;
            while !events.has_told_any() {
                sleep(REPEAT_PAUSE).await;
            }
        };
        tokio::select! {
            () = uncopied::watch(client, &events) => return,
            () = warning_is_due => tracing::debug!("listing the workloads again, to repeat their warnings"),
        }
    }
}
