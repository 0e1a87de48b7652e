//! Actions: a request by the agent, or a command or a signal in the app's container.

use super::{SOME_BODY, Tools, describe, passes, within};
use crate::{
    net::{Pem, Trust},
    protocol::{Order, Target},
};
use anyhow::Context;
use lull_plan::{Action, Http, Signal, Timed};

pub async fn run(Timed { step, timeout }: &Timed<Action>, tools: &Tools) -> anyhow::Result<()> {
    match step {
        Action::Http(http) => within(*timeout, request(http, tools)).await.with_context(|| describe(http)),
        Action::Exec(command) => {
            let ran = within(*timeout, tools.runner.run(Order::Exec(command.clone()), *timeout)).await;
            ran.with_context(|| command.first().cloned().unwrap_or_default())
        }
        Action::Signal(Signal { number, target, wait }) => {
            let target = match target {
                lull_plan::Target::Main => Target::Main,
                lull_plan::Target::Children => Target::Children,
                lull_plan::Target::Named(name) => Target::Named(name.clone()),
            };
            let sent =
                within(*timeout, tools.runner.run(Order::Signal { number: *number, target, wait: *wait }, *timeout))
                    .await;
            sent.with_context(|| format!("signal {number}"))
        }
    }
}

async fn request(http: &Http, tools: &Tools) -> anyhow::Result<()> {
    let mut request = tools.request(http)?;
    if http.address.host.is_some() {
        request.trust = Trust::Verified(Pem::default());
    }
    passes(tools.send(&request, SOME_BODY).await?.status())
}
