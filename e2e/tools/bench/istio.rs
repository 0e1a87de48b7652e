//! How soon a pod with Istio's proxy goes after its last request. The stops run one at a time, as starting
//! proxies beside one would slow it.

use crate::target::Target;
use anyhow::Context;
use lull_e2e::{
    istio::{self, Mtls, Sidecar},
    rows::Method,
};

const MAX_SECONDS_AFTER_LAST_REQUEST: f64 = 8.0;

pub async fn measure() -> anyhow::Result<Vec<Target>> {
    let mut targets = Vec::new();
    for sidecar in [Sidecar::Native, Sidecar::Regular] {
        for (mtls, row) in [
            (Mtls::Strict, istio::busy(sidecar)),
            (Mtls::Permissive, istio::busy(sidecar)),
            (Mtls::Strict, istio::slow(sidecar)),
            (Mtls::Strict, istio::scraped(sidecar)),
        ] {
            let outcome = row.run_in(&istio::namespace(row.name, mtls).await?, Method::Lull).await?;
            outcome.ensure_clean()?;
            let seconds = outcome.time_after_last_request().context("the pod answered nothing")?.as_secs_f64();
            let what =
                format!("Seconds from the last request until the pod is gone: {}, {mtls:?}, {sidecar:?}", row.name);
            targets.push(Target::at_most(what, seconds, MAX_SECONDS_AFTER_LAST_REQUEST));
        }
    }
    Ok(targets)
}
