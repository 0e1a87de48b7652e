//! The agent's side of the hooks' socket. Only the pod's own containers can reach it.

use crate::{
    agent::Handle,
    lifecycle::Event,
    protocol,
    steps::{SOME_BODY, Tools, runner::Errand, within},
};
use lull_plan::{Container, OwnHook, Plan};
use std::{collections::HashMap, io, sync::Arc, time::Duration};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Lines, Take},
    net::{
        UnixListener, UnixStream,
        unix::{OwnedReadHalf, OwnedWriteHalf},
    },
    sync::{mpsc, oneshot},
};

/// More than a hook ever says in a line.
const LONGEST_LINE: u64 = 4096;

type Outcomes = HashMap<u64, oneshot::Sender<Result<(), String>>>;

struct Hook {
    lines: Lines<BufReader<Take<OwnedReadHalf>>>,
    writer: OwnedWriteHalf,
}

pub async fn serve(listener: UnixListener, plan: Arc<Plan>, tools: Tools, agent: Handle) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (plan, tools, agent) = (plan.clone(), tools.clone(), agent.clone());
        tokio::spawn(async move {
            if let Err(error) = converse(stream, &plan, &tools, &agent).await {
                tracing::info!("a hook has gone: {error}");
            }
        });
    }
}

async fn converse(stream: UnixStream, plan: &Plan, tools: &Tools, agent: &Handle) -> io::Result<()> {
    let (reader, writer) = stream.into_split();
    let mut hook = Hook { lines: BufReader::new(reader.take(LONGEST_LINE)).lines(), writer };
    let greeting = hook.lines.next_line().await?.unwrap_or_default();
    match greeting.split_once(' ').unwrap_or((&greeting, "")) {
        (protocol::POD_ENDING, _) => {
            agent.tell(Event::PodEnding).await;
            return Ok(());
        }
        (verb @ (protocol::START | protocol::RESUME), _) => {
            let released = agent.hold(Event::Helper { new_start: verb == protocol::START }).await;
            hook.until(released, Some(tools.runner.attach()), Outcomes::new()).await?;
        }
        (protocol::HOLD, name) if let Some(container) = plan.container(name) => {
            hold(&mut hook, container, plan, tools, agent).await?
        }
        _ => return Err(io::Error::other(format!("it said {greeting:?}"))),
    }
    hook.writer.write_all(format!("{}\n", protocol::RELEASE).as_bytes()).await
}

async fn hold(hook: &mut Hook, container: &Container, plan: &Plan, tools: &Tools, agent: &Handle) -> io::Result<()> {
    let errands = (container.name == plan.app).then(|| tools.runner.attach());
    let released = agent.hold(Event::Hook(container.name.clone())).await;
    let (outcome, ran) = oneshot::channel();
    let own_hook_first = async {
        if plan.shutdown.own_hooks_first && container.runs_own_hook() {
            let succeeded = match container.own_hook {
                Some(OwnHook::Exec(_)) => ran.await == Ok(Ok(())),
                _ => call_own_hook(container, plan.shutdown.limits.leave, tools).await,
            };
            agent.tell(Event::OwnHookEnded { container: container.name.clone(), succeeded }).await;
        }
        std::future::pending().await
    };
    tokio::select! {
        released = hook.until(released, errands, [(protocol::OWN_HOOK, outcome)].into()) => released?,
        () = own_hook_first => {}
    }
    if !plan.shutdown.own_hooks_first {
        call_own_hook(container, plan.own_grace, tools).await;
    }
    Ok(())
}

/// Makes the request of an `httpGet` hook. As for the kubelet, any status will do.
async fn call_own_hook(container: &Container, limit: Duration, tools: &Tools) -> bool {
    let Some(OwnHook::HttpGet(http)) = &container.own_hook else { return true };
    let called = within(limit, async { tools.send(&tools.request(http)?, SOME_BODY).await }).await;
    called
        .inspect_err(|failure| tracing::warn!(container = container.name, "its own preStop hook failed: {failure:#}"))
        .is_ok()
}

impl Hook {
    /// Passes errands on and their outcomes back, until the release or the end of the hook.
    async fn until(
        &mut self,
        mut released: oneshot::Receiver<()>,
        mut errands: Option<mpsc::Receiver<Errand>>,
        mut outcomes: Outcomes,
    ) -> io::Result<()> {
        let mut id = protocol::OWN_HOOK;
        loop {
            self.lines.get_mut().get_mut().set_limit(LONGEST_LINE);
            tokio::select! {
                released = &mut released => return released.map_err(io::Error::other),
                Some(Errand { order, limit, outcome }) = async { errands.as_mut()?.recv().await } => {
                    id += 1;
                    outcomes.retain(|_, outcome| !outcome.is_closed());
                    outcomes.insert(id, outcome);
                    self.writer.write_all(order.encode(id, limit).as_bytes()).await?;
                }
                line = self.lines.next_line() => {
                    let line = line?.ok_or_else(|| io::Error::other("its container ended before the release"))?;
                    if let Some((id, outcome)) = protocol::decode_outcome(&line) {
                        drop(outcomes.remove(&id).map(|waiting| waiting.send(outcome)));
                    }
                }
            }
        }
    }
}
