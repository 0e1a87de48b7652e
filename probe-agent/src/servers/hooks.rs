//! The agent's side of the hooks' socket. Only the pod's own containers can reach it.

use crate::{
    inbox::Handle,
    lifecycle::{Event, ProbeError},
    net::{SocketErrors, within},
    pod::MainProcess,
    steps::{PendingOrder, PodAccess, STATUS_ONLY_BODY},
};
use futures::{FutureExt, future::FusedFuture};
use lull_hook_core::protocol::{self, Greeting, Listeners, OrderId, Outcome};
use lull_plan::{Container, OwnHook, Plan};
use std::{collections::HashMap, future::pending, io, pin::pin, sync::Arc, time::Duration};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Lines, Take},
    net::{
        UnixListener, UnixStream,
        unix::{OwnedReadHalf, OwnedWriteHalf},
    },
    sync::{mpsc, oneshot},
};
use tokio_util::task::TaskTracker;

/// More bytes than a hook ever sends in a line.
const LONGEST_LINE: u64 = 4096;

#[derive(Debug, thiserror::Error)]
enum HookError {
    #[error("the hook ended before its release, as when its container dies")]
    EndedEarly,
    #[error("the caller began with {0:?}, which is no hook's greeting")]
    UnknownGreeting(String),
    #[error("the plan has no container {0:?}")]
    UnknownContainer(String),
    #[error("the agent is ending")]
    AgentEnding,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Each connection is a task of `connections`.
pub async fn serve(
    listener: UnixListener,
    plan: Arc<Plan>,
    pod: PodAccess,
    agent: Handle,
    errors: SocketErrors,
    connections: TaskTracker,
) {
    let server = Arc::new(Server { plan, pod, agent, errors });
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                let server = server.clone();
                connections.spawn(async move {
                    if let Err(error) = server.serve_connection(stream).await {
                        server.errors.connection_failed(error);
                    }
                });
            }
            Err(error) => server.errors.accept_failed(error).await,
        }
    }
}

struct Server {
    plan: Arc<Plan>,
    pod: PodAccess,
    agent: Handle,
    errors: SocketErrors,
}

impl Server {
    async fn serve_connection(&self, stream: UnixStream) -> Result<(), HookError> {
        let main_process = MainProcess::receive(&stream).await;
        let mut connection = Connection::new(stream);
        let line = connection.read_line().await?;
        match Greeting::decode(&line).ok_or(HookError::UnknownGreeting(line))? {
            Greeting::PodEnding => {
                self.agent.tell(Event::PodEnding).await;
                return Ok(());
            }
            Greeting::Killing(name) => {
                let container = self.plan.container(&name).ok_or(HookError::UnknownContainer(name))?;
                self.agent.tell(Event::Killing(container.name.clone())).await;
                return Ok(());
            }
            Greeting::Probe(container) => {
                self.receive_probe_result(&mut connection, container).await;
                return Ok(());
            }
            Greeting::Start => self.hold_step_runner(&mut connection, true).await?,
            Greeting::Resume => self.hold_step_runner(&mut connection, false).await?,
            Greeting::Hold(name) => {
                let container = self.plan.container(&name).ok_or(HookError::UnknownContainer(name))?;
                if container.name == self.plan.app {
                    self.inspect_app_container(&mut connection, main_process).await;
                }
                self.hold_hook(&mut connection, container).await?;
            }
        }
        Ok(connection.writer.write_all(format!("{}\n", protocol::RELEASE).as_bytes()).await?)
    }

    async fn receive_probe_result(&self, connection: &mut Connection, container: String) {
        let began = self.agent.now();
        let result = match connection.read_line().await.ok().as_deref().and_then(protocol::decode_outcome) {
            Some((_, outcome)) => outcome.map_err(|problem| ProbeError::Failed(problem.to_string())),
            None => Err(ProbeError::Killed),
        };
        self.agent.tell(Event::ExecProbed { container, began, result }).await;
    }

    /// Learns what only a process in the app's container can tell.
    async fn inspect_app_container(&self, connection: &mut Connection, main_process: Option<MainProcess>) {
        match main_process {
            Some(process) => self.agent.watch_app(process).await,
            None if self.plan.containers.iter().any(|container| self.plan.outlives_app(container)) => {
                tracing::warn!("the app's exit can't be seen, so the other containers are released with it");
            }
            None => {}
        }
        // If the hook has gone, the hold finds that out.
        drop(connection.writer.write_all(format!("{}\n", protocol::LIST_LISTENERS).as_bytes()).await);
    }

    async fn hold_step_runner(&self, connection: &mut Connection, new_start: bool) -> Result<(), HookError> {
        let released = self.agent.hold_step_runner(new_start).await;
        connection.relay_until(released, None, Some(self.pod.orders.take_over()), &self.agent).await
    }

    async fn hold_hook(&self, connection: &mut Connection, container: &Container) -> Result<(), HookError> {
        // The policy's steps run in the app's container only.
        let orders = (container.name == self.plan.app).then(|| self.pod.orders.take_over());
        let cued = self.agent.await_cue(container.name.clone()).await;
        let released = self.agent.hold_hook(container.name.clone()).await;
        // If the hook has gone, the hold finds that out.
        drop(connection.writer.write_all(protocol::encode_time_to_exit(self.plan.time_to_exit()).as_bytes()).await);

        let own_hooks_first = self.plan.runs_own_hook_first(container);
        let exec_outcome = connection.expect_outcome(protocol::OWN_HOOK);
        let (start_own_hook, may_start) = oneshot::channel();
        let own_hook = async {
            self.start_mesh_drain(container).await;
            if own_hooks_first {
                self.follow_own_hook(container, exec_outcome).await;
            } else {
                // The sender is dropped at the release, which is the latest time for the hook.
                drop(may_start.await);
                self.call_http_hook(container, self.plan.own_grace).await;
            }
        };
        let mut own_hook = pin!(own_hook.fuse());
        let held = tokio::select! {
            held = connection.relay_until(released, Some((cued, start_own_hook)), orders, &self.agent) => held,
            never = async { own_hook.as_mut().await; pending().await } => never,
        };
        if held.is_err() {
            self.agent.hook_closed(container.name.clone()).await;
        } else if !own_hooks_first && !own_hook.is_terminated() {
            own_hook.await;
        }
        held
    }

    /// If this fails, the proxy only takes its usual time to exit.
    async fn start_mesh_drain(&self, container: &Container) {
        let Some(http) = &container.drain_request else { return };
        if self.agent.status().await.is_some_and(|status| status.observing) {
            return;
        }
        let call = async { self.pod.send(&self.pod.request(http)?, STATUS_ONLY_BODY).await };
        if let Err(error) = call.await {
            tracing::warn!(container = container.name, "can't start the proxy's drain: {error:#}");
        }
    }

    /// Tells the lifecycle how a container's own hook ended. `lull-hook` runs an `exec` hook, and
    /// the agent makes the request of an `httpGet` hook.
    async fn follow_own_hook(&self, container: &Container, exec_outcome: oneshot::Receiver<Outcome>) {
        let succeeded = match container.own_hook {
            Some(OwnHook::Exec(_)) => {
                let Ok(outcome) = exec_outcome.await else { return };
                log_own_hook(container, outcome.map_err(anyhow::Error::new))
            }
            Some(OwnHook::HttpGet(_)) => self.call_http_hook(container, self.plan.shutdown.limits.leave).await,
            Some(OwnHook::Sleep(_)) | None => true,
        };
        self.agent.tell(Event::OwnHookEnded { container: container.name.clone(), succeeded }).await;
    }

    /// Makes the request of the container's `httpGet` hook, if it has one. Returns false if that failed.
    async fn call_http_hook(&self, container: &Container, limit: Duration) -> bool {
        let Some(OwnHook::HttpGet(http)) = &container.own_hook else { return true };
        // As for the kubelet, any status will do.
        let call = async { self.pod.send_as_kubelet(&self.pod.request(http)?, STATUS_ONLY_BODY).await.map(drop) };
        log_own_hook(container, within(limit, call).await)
    }
}

async fn pass_listeners_on(listeners: Listeners, agent: &Handle) {
    if listeners.is_empty() {
        agent.tell(Event::AppListensOnNothing).await;
    }
    agent.app_listens_on(listeners.tcp_ports).await;
}

/// Logs why a container's own hook failed, and returns whether it succeeded.
fn log_own_hook(container: &Container, result: anyhow::Result<()>) -> bool {
    if let Err(failure) = &result {
        tracing::warn!(container = container.name, "its own preStop hook failed: {failure:#}");
    }
    result.is_ok()
}

/// The connection of one hook or step runner.
struct Connection {
    lines: Lines<BufReader<Take<OwnedReadHalf>>>,
    writer: OwnedWriteHalf,
    last_order: OrderId,
    /// Where each outcome that has yet to come must go.
    expected: HashMap<OrderId, oneshot::Sender<Outcome>>,
}

impl Connection {
    fn new(stream: UnixStream) -> Self {
        let (reader, writer) = stream.into_split();
        let lines = BufReader::new(reader.take(LONGEST_LINE)).lines();
        Self { lines, writer, last_order: protocol::OWN_HOOK, expected: HashMap::new() }
    }

    fn expect_outcome(&mut self, id: OrderId) -> oneshot::Receiver<Outcome> {
        let (reply, outcome) = oneshot::channel();
        self.expected.insert(id, reply);
        outcome
    }

    /// Passes orders to the hook and their outcomes back, until the release or the end of the hook. `cue` has the
    /// lifecycle's cue for the container's own hook, and the sender that is dropped once that has been passed on.
    async fn relay_until(
        &mut self,
        mut released: oneshot::Receiver<()>,
        mut cue: Option<(oneshot::Receiver<()>, oneshot::Sender<()>)>,
        mut orders: Option<mpsc::Receiver<PendingOrder>>,
        agent: &Handle,
    ) -> Result<(), HookError> {
        loop {
            tokio::select! {
                released = &mut released => return released.map_err(|_| HookError::AgentEnding),
                Some(cued) = async { Some(cue.as_mut().map(|(cued, _)| cued)?.await) } => {
                    cue = None;
                    if cued.is_ok() {
                        self.writer.write_all(format!("{}\n", protocol::RUN_OWN_HOOK).as_bytes()).await?;
                    }
                }
                Some(order) = async { orders.as_mut()?.recv().await } => self.send_order(order).await?,
                line = self.read_line() => {
                    let line = line?;
                    match Listeners::decode(&line) {
                        Some(listeners) => pass_listeners_on(listeners, agent).await,
                        None => self.pass_outcome_on(&line),
                    }
                }
            }
        }
    }

    async fn send_order(&mut self, PendingOrder { order, limit, reply }: PendingOrder) -> io::Result<()> {
        self.last_order += 1;
        self.expected.retain(|_, reply| !reply.is_closed());
        self.expected.insert(self.last_order, reply);
        self.writer.write_all(order.encode(self.last_order, limit).as_bytes()).await
    }

    fn pass_outcome_on(&mut self, line: &str) {
        if let Some((id, outcome)) = protocol::decode_outcome(line)
            && let Some(reply) = self.expected.remove(&id)
        {
            // The step may have given up meanwhile.
            drop(reply.send(outcome));
        }
    }

    async fn read_line(&mut self) -> Result<String, HookError> {
        // The limit is renewed for each line.
        self.lines.get_mut().get_mut().set_limit(LONGEST_LINE);
        self.lines.next_line().await?.ok_or(HookError::EndedEarly)
    }
}
