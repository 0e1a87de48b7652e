//! What an agent costs the other servers of its node, and what its pod's other connections cost a drain.

use crate::{
    loopback::{self, BACKEND, Server},
    target::Target,
};
use anyhow::ensure;
use lull_agent::kernel::{diag::Closes, port_filter::PortFilter};
use lull_agent_core::traffic::{Accepts, Input, Look, Socket, Traffic, Watch};
use lull_plan::Plan;
use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
    time::{Duration, Instant},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpSocket, TcpStream},
    process::Command,
    time::sleep,
};

const SETTLING: Duration = Duration::from_secs(2);
const SLICE: Duration = Duration::from_millis(100);
/// Whether each slice of a round is subscribed. In this order, a drift favours neither half.
const ROUND: [bool; 4] = [false, true, true, false];
const ROUNDS: u32 = 100;
const LONGEST_RUN: Duration = Duration::from_secs(60);
/// New connections a second, at random moments.
const RATES: [f64; 3] = [0.1, 2.0, 50.0];
const LIFE: Duration = Duration::from_secs(3600);
const MAX_PERCENT_FEWER_CONNECTIONS: f64 = 2.0;

const OTHER_SOCKETS: usize = 27_000;
const DRAIN: Duration = Duration::from_secs(10);
/// An agent in a Guaranteed pod is throttled at 100, so this leaves it room for its other work.
const MAX_DRAIN_MILLICORES: f64 = 65.0;

pub async fn measure() -> anyhow::Result<Vec<Target>> {
    let dir = tempfile::tempdir()?;
    let dir = dir.path().display().to_string();
    let backend = loopback::nginx(1, &dir, "backend.conf", BACKEND).await?;
    // The drains come first, since the short connections leave sockets in TIME_WAIT.
    Ok(vec![drain_beside_other_connections(&dir).await?, measure_cost_to_neighbour(&backend).await?])
}

async fn measure_cost_to_neighbour(backend: &Server) -> anyhow::Result<Target> {
    eprintln!("neighbours: short connections, in {ROUNDS} rounds");
    let [without, with] = tokio::select! {
        measured = measure_connection_rates(backend) => measured?,
        ended = loopback::wrk_on_new_connections(BACKEND, 16, 120) => anyhow::bail!("wrk ended early: {ended:?}"),
    };
    let percent_fewer = 100.0 * (1.0 - with / without);
    println!("\n| A neighbour's short connections a second | While an agent is subscribed | Fewer |\n|---|---|---|");
    println!("| {without:.0} | {with:.0} | {percent_fewer:.1}% |");

    println!(
        "\n| The pod's new connections a second | Subscribed | Fewer for the neighbour, on average |\n|---|---|---|"
    );
    let mut largest_share = 0.0;
    for rate in RATES {
        let share = share_subscribed(rate);
        println!("| {rate} | {:.1}% | {:.2}% |", 100.0 * share, percent_fewer * share);
        largest_share = share.max(largest_share);
    }
    let what = "Percent fewer short connections for a neighbour, over a serving pod's first hour";
    Ok(Target::at_most(what, percent_fewer * largest_share, MAX_PERCENT_FEWER_CONNECTIONS))
}

/// Returns the backend's connections a second, without a subscriber and with one. The subscription is the agent's own,
/// for a port that the backend doesn't use.
async fn measure_connection_rates(backend: &Server) -> anyhow::Result<[f64; 2]> {
    sleep(SETTLING).await;
    let filter = PortFilter::new([BACKEND + 1].into_iter());
    let mut sums = [(0.0, 0.0); 2];
    let mut rounds = 0;
    let began = Instant::now();
    while rounds < ROUNDS {
        if began.elapsed() > LONGEST_RUN {
            // The target is then missed, and the other benchmarks still get their table.
            eprintln!("neighbours: only {rounds} rounds ran with no other subscriber on this machine");
            return Ok([f64::NAN; 2]);
        }
        if has_other_subscriber()? {
            sleep(SLICE).await;
            continue;
        }
        for is_subscribed in ROUND {
            let _closes = is_subscribed.then(|| Closes::open(&filter)).transpose()?;
            let before = backend.writes()?;
            let began = Instant::now();
            sleep(SLICE).await;
            let (connections, seconds) = &mut sums[usize::from(is_subscribed)];
            *connections += backend.writes()? - before;
            *seconds += began.elapsed().as_secs_f64();
        }
        rounds += 1;
    }
    Ok(sums.map(|(connections, seconds)| connections / seconds))
}

/// Any subscriber, such as the agent of a pod that is still stopping, would slow both halves and hide the cost.
fn has_other_subscriber() -> anyhow::Result<bool> {
    const SOCK_DIAG: &str = "4";
    const NO_GROUPS: &str = "00000000";
    let is_subscription = |row: &str| {
        let columns: Vec<&str> = row.split_whitespace().collect();
        matches!(columns[..], [_, SOCK_DIAG, _, groups, ..] if groups != NO_GROUPS)
    };
    // Each process shows the sockets of its own network namespace.
    let mut tables = fs::read_dir("/proc")?.flatten().flat_map(|it| fs::read_to_string(it.path().join("net/netlink")));
    Ok(tables.any(|table| table.lines().any(is_subscription)))
}

/// Plays the observer to the real lull rule, and returns the share of `LIFE` in which it wants closes.
fn share_subscribed(per_second: f64) -> f64 {
    const TICK: Duration = Duration::from_millis(970);
    let mut random = fastrand::Rng::with_seed(1);
    let mut gap = || Duration::from_secs_f64(-(1.0 - random.f64()).ln() / per_second);
    let mut traffic = Traffic::new(&Plan::default(), false);
    traffic.step(Input::PodListensOn(BACKEND), Duration::ZERO);
    let mut wants_feed = traffic.step(Input::Watch(Watch::Learn), Duration::ZERO).wants_close_feed;
    let mut now = Duration::ZERO;
    let mut subscribed = Duration::ZERO;
    let mut next_call = gap();
    let mut calls = 0;
    while now < LIFE {
        let is_subscribed = wants_feed == Some(true);
        traffic.step(Input::CloseFeed { is_open: is_subscribed }, now);
        now += TICK;
        if is_subscribed {
            subscribed += TICK;
        }
        let calls_before = calls;
        while next_call < now {
            calls += 1;
            if is_subscribed {
                traffic.step(Input::Closed(answered(calls)), next_call);
            }
            next_call += gap();
        }
        let accepts = Accepts { count: (calls - calls_before) as f64, wall_clock: now };
        wants_feed = traffic.step(Input::Tick(Some(accepts)), now).wants_close_feed;
        traffic.step(Input::Look(Look::at_sockets([])), now);
    }
    subscribed.div_duration_f64(now)
}

/// A connection that has had one request and its answer.
fn answered(id: u64) -> Socket {
    Socket {
        id,
        local: ([10, 0, 0, 1], BACKEND).into(),
        peer: ([10, 0, 0, 2], 40_000).into(),
        queued: false,
        bytes_in: 100 + id % 50,
        bytes_out: 1000,
        segments_in: 1,
        segments_out: 1,
        since_in: Duration::ZERO,
        since_out: Duration::ZERO,
        since_ack: Duration::ZERO,
        reply_overdue: false,
        peer_has_closed: false,
    }
}

async fn drain_beside_other_connections(dir: &str) -> anyhow::Result<Target> {
    eprintln!("neighbours: a drain alone, and beside {OTHER_SOCKETS} sockets");
    let alone = measure_drain_millicores(dir).await?;
    let _others = open_other_connections().await?;
    let beside = measure_drain_millicores(dir).await?;
    let what = format!("Millicores in a drain beside {OTHER_SOCKETS} sockets on other ports ({alone:.1} without them)");
    Ok(Target::at_most(what, beside, MAX_DRAIN_MILLICORES))
}

/// Both ends of each connection are on this network, so each makes two sockets. None is accepted, to save files.
async fn open_other_connections() -> anyhow::Result<(Vec<TcpListener>, Vec<TcpStream>)> {
    // This backlog is within the `somaxconn` of old kernels too.
    const CLIENTS_PER_LISTENER: usize = 125;
    let mut listeners = Vec::new();
    let mut clients = Vec::new();
    while 2 * clients.len() < OTHER_SOCKETS {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        for _ in 0..CLIENTS_PER_LISTENER {
            let client = TcpSocket::new_v4()?;
            client.set_zero_linger()?;
            clients.push(client.connect(listener.local_addr()?).await?);
        }
        listeners.push(listener);
    }
    Ok((listeners, clients))
}

/// The drain waits for one unfinished request. Beside it is an idle connection, whose tie must be broken.
async fn measure_drain_millicores(dir: &str) -> anyhow::Result<f64> {
    let agent = loopback::agent(dir, None).await?;
    sleep(SETTLING).await;
    let backend = SocketAddr::from((Ipv4Addr::LOCALHOST, BACKEND));
    let mut idle = TcpStream::connect(backend).await?;
    idle.write_all(b"GET / HTTP/1.1\r\nHost: backend\r\n\r\n").await?;
    ensure!(idle.read(&mut [0; 1024]).await? > 0, "the backend didn't answer");
    let mut unfinished = TcpStream::connect(backend).await?;
    unfinished.write_all(b"GET / HTTP/1.1\r\nHost: backend\r\n").await?;

    let hook = format!("{dir}/lull-hook");
    ensure!(Command::new(&hook).args(["pod-ending", dir]).status().await?.success(), "the agent's hook failed");
    let mut held = Command::new(&hook).args(["hold", "app", "0ms", "60000ms"]).kill_on_drop(true).spawn()?;
    let before = agent.cpu_seconds()?;
    sleep(DRAIN).await;
    let millicores = (agent.cpu_seconds()? - before) * 1000.0 / DRAIN.as_secs_f64();
    ensure!(held.try_wait()?.is_none(), "the drain didn't wait for the request");
    Ok(millicores)
}
