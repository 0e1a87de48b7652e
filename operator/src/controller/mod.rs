//! What the leader does with running pods, workloads and policies.

mod bypass;
pub mod drain_event;
mod events;
pub(crate) mod gate;
pub(crate) mod injected;
mod policy_status;
mod survey;
mod uncopied;

use crate::{catalog::Catalog, resolve::Settings};
use kube::Client;

/// Objects whose writes may be under way at once, in each controller.
const CONCURRENCY: usize = 32;

pub(crate) async fn run(client: &Client, catalog: &Catalog, settings: &Settings) {
    let (events, survey) = (events::Events::new(client), survey::Survey::default());
    tokio::join!(
        injected::watch(client, &events, &survey),
        survey.run(client, &events, catalog, settings),
        uncopied::watch(client, &events),
        bypass::watch(client, &events),
    );
}
