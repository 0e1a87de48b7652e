//! Runs every controller, and makes them look again at what lasts.

use super::{events::Events, injected, lags::Lags, proxied_pods, survey::Survey};
use crate::{catalog::Catalog, chart::Chart};
use kube::Client;
use std::time::Duration;
use tokio::time::sleep;

/// The survey counts at least this often, though nothing changes.
const RESYNC_PAUSE: Duration = Duration::from_secs(30);

pub async fn run(client: &Client, catalog: &Catalog, chart: &Chart) {
    let events = Events::new(client);
    let survey = Survey::default();
    let lags = Lags::default();
    tokio::join!(
        injected::watch(client, &survey, &lags, &events),
        survey.run(client, &events, catalog, chart),
        lags.write_as_noted(client, &catalog.workloads),
        proxied_pods::watch(client, &events),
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
