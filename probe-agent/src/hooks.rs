//! The agent's side of the hooks' socket. Only the pod's own containers can reach it.

use crate::{
    agent::Handle,
    check::{self, Dialer},
    lifecycle::Event,
    protocol,
};
use lull_plan::{Container, OwnHook, Plan};
use std::{io, sync::Arc, time::Duration};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{UnixListener, UnixStream},
};

/// More than a hook ever says.
const MOST_BYTES: u64 = 1024;

pub async fn serve(listener: UnixListener, plan: Arc<Plan>, dialer: Dialer, agent: Handle) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (plan, dialer, agent) = (plan.clone(), dialer.clone(), agent.clone());
        tokio::spawn(async move {
            if let Err(error) = converse(stream, &plan, &dialer, &agent).await {
                tracing::warn!("a hook's connection failed: {error}");
            }
        });
    }
}

async fn converse(stream: UnixStream, plan: &Plan, dialer: &Dialer, agent: &Handle) -> io::Result<()> {
    let (reader, mut writer) = stream.into_split();
    let mut lines = BufReader::new(reader.take(MOST_BYTES)).lines();
    let line = lines.next_line().await?.unwrap_or_default();
    if line == protocol::POD_ENDING {
        agent.tell(Event::PodEnding).await;
        return Ok(());
    }
    let container =
        line.split_once(' ').filter(|(verb, _)| *verb == protocol::HOLD).and_then(|(_, name)| plan.container(name));
    let container = container.ok_or_else(|| io::Error::other(format!("it said {line:?}")))?;

    let released = agent.hold(&container.name).await;
    let own_hook_first = async {
        if plan.shutdown.own_hooks_first && container.runs_own_hook() {
            let succeeded = match container.own_hook {
                Some(OwnHook::Exec(_)) => {
                    matches!(lines.next_line().await, Ok(Some(line)) if line == protocol::own_hook_ended(true))
                }
                _ => call_own_hook(container, plan.shutdown.limits.leave, dialer).await,
            };
            agent.tell(Event::OwnHookEnded { container: container.name.clone(), succeeded }).await;
        }
        std::future::pending().await
    };
    tokio::select! {
        released = released => released.map_err(io::Error::other)?,
        () = own_hook_first => {}
    }
    if !plan.shutdown.own_hooks_first {
        call_own_hook(container, plan.own_grace, dialer).await;
    }
    writer.write_all(format!("{}\n", protocol::RELEASE).as_bytes()).await
}

/// Makes the request of an `httpGet` hook. As for the kubelet, any status will do.
async fn call_own_hook(container: &Container, limit: Duration, dialer: &Dialer) -> bool {
    let Some(OwnHook::HttpGet(request)) = &container.own_hook else { return true };
    let called = check::within(limit, check::get(request, dialer)).await;
    called
        .inspect_err(|failure| tracing::warn!(container = container.name, "its own preStop hook failed: {failure}"))
        .is_ok()
}
