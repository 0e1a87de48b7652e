//! Actions: a request by the agent, or a command or a signal in the app's container.

use super::{
    http::{STATUS_ONLY_BODY, check_status, describe},
    pod_access::PodAccess,
};
use crate::net::{Pem, Trust, within};
use anyhow::Context;
use lull_hook_core::protocol::{Order, Target};
use lull_plan::{Action, Http, Signal, Timed};

pub async fn run(action: &Timed<Action>, pod: &PodAccess) -> anyhow::Result<()> {
    let limit = action.timeout;
    let attempt = async {
        match &action.step {
            Action::Http(http) => request(http, pod).await,
            Action::Exec(command) => pod.orders.run(Order::Exec(command.clone()), limit).await,
            Action::Signal(signal) => pod.orders.run(signal_order(signal), limit).await,
        }
    };
    within(limit, attempt).await.with_context(|| name(&action.step))
}

fn name(action: &Action) -> String {
    match action {
        Action::Http(http) => describe(http),
        Action::Exec(command) => command.first().cloned().unwrap_or_default(),
        Action::Signal(signal) => format!("signal {}", signal.number),
    }
}

fn signal_order(signal: &Signal) -> Order {
    let target = match &signal.target {
        lull_plan::Target::Main => Target::Main,
        lull_plan::Target::Children => Target::Children,
        lull_plan::Target::Named(name) => Target::Named(name.clone()),
    };
    Order::Signal { number: signal.number, target, wait: signal.wait }
}

async fn request(http: &Http, pod: &PodAccess) -> anyhow::Result<()> {
    let mut request = pod.request(http)?;
    // Only the pod itself is trusted without a valid certificate.
    if http.address.host.is_some() {
        request.trust = Trust::Verified(Pem::default());
    }
    check_status(pod.send(&request, STATUS_ONLY_BODY).await?.status())
}
