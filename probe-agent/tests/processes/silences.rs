//! What looks like silence to the agent and is none.

use crate::{
    pod::{NEVER, Pod, Process, plan},
    proxied::{GET, OK},
};
use lull_plan::Plan;
use rustix::process::Signal;
use socket2::SockRef;
use std::{
    io::{self, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    thread::{scope, sleep},
    time::{Duration, Instant},
};

const LONG: Duration = Duration::from_secs(600);

fn patient_plan(app: &TcpListener) -> Plan {
    let mut plan = plan(app);
    plan.shutdown.limits.max_wait = LONG;
    plan
}

fn call(address: SocketAddr) -> io::Result<()> {
    let mut stream = TcpStream::connect_timeout(&address, Duration::from_secs(60))?;
    stream.set_read_timeout(Some(Duration::from_secs(60)))?;
    stream.write_all(GET.as_bytes())?;
    stream.read_exact(&mut [0; OK.len()])
}

fn answer(mut stream: TcpStream) {
    stream.read_exact(&mut [0; GET.len()]).unwrap();
    stream.write_all(OK.as_bytes()).unwrap();
}

/// Fifty calls a second, on connections that are too brief for any listing.
fn call_briefly(app: &TcpListener, seconds: u64) {
    for _ in 0..seconds * 50 {
        let mut client = TcpStream::connect(app.local_addr().unwrap()).unwrap();
        client.write_all(GET.as_bytes()).unwrap();
        answer(app.accept().unwrap().0);
        client.read_exact(&mut [0; OK.len()]).unwrap();
        drop(client);
        sleep(Duration::from_millis(20));
    }
}

/// A serial server that exits as soon as its hook does.
fn serve_until_released(app: TcpListener, mut hook: Process) {
    app.set_nonblocking(true).unwrap();
    let began = Instant::now();
    while hook.is_running() && began.elapsed() < Duration::from_secs(90) {
        if let Ok((stream, _)) = app.accept() {
            answer(stream);
        }
        sleep(Duration::from_millis(10));
    }
}

#[test]
fn a_burst_that_overflows_a_serial_servers_backlog_loses_nobody() {
    // The kernel keeps a round-trip time for each pair of addresses, and a server counts the wait for its queue as one.
    // Clients that shared the server's address would inherit that, and first retry after many seconds.
    let app = TcpListener::bind("127.0.0.77:0").unwrap();
    SockRef::from(&app).listen(5).unwrap();
    let address = app.local_addr().unwrap();
    let pod = Pod::ready(&patient_plan(&app));
    call_briefly(&app, 2);

    scope(|scope| {
        let clients: Vec<_> = (0..30).map(|_| scope.spawn(move || call(address))).collect();
        sleep(Duration::from_secs(1));
        let hook = pod.delete(NEVER, NEVER);
        // The server empties its queue between two retries of the clients that were turned away.
        sleep(Duration::from_millis(2200));
        serve_until_released(app, hook);
        let lost = clients.into_iter().filter_map(|client| client.join().unwrap().err()).count();
        assert_eq!(lost, 0);
    });
}

#[test]
fn an_unfinished_handshake_keeps_the_wait_going() {
    let app = TcpListener::bind("127.0.0.1:0").unwrap();
    let pod = Pod::ready(&patient_plan(&app));
    call_briefly(&app, 2);
    // The listener drops every segment but a SYN, as a network that loses the client's ACK would.
    const TCP_FLAGS_OFFSET: u32 = 13;
    const SYN: u32 = 2;
    let instruction = |code: u32, skip_if_not, operand| socket2::SockFilter::new(code as u16, 0, skip_if_not, operand);
    let only_syn = [
        instruction(libc::BPF_LD | libc::BPF_B | libc::BPF_ABS, 0, TCP_FLAGS_OFFSET),
        instruction(libc::BPF_JMP | libc::BPF_JSET | libc::BPF_K, 1, SYN),
        instruction(libc::BPF_RET | libc::BPF_K, 0, u32::MAX),
        instruction(libc::BPF_RET | libc::BPF_K, 0, 0),
    ];
    SockRef::from(&app).attach_filter(&only_syn).unwrap();
    let mut client = TcpStream::connect(app.local_addr().unwrap()).unwrap();

    let mut hook = pod.delete(NEVER, NEVER);
    sleep(Duration::from_secs(5));
    assert!(hook.is_running());
    SockRef::from(&app).detach_filter().unwrap();
    client.write_all(GET.as_bytes()).unwrap();
    answer(app.accept().unwrap().0);
    drop(client);
    assert!(hook.succeeds());
}

#[test]
fn the_time_for_which_the_agent_is_frozen_is_not_silence() {
    let app = TcpListener::bind("127.0.0.1:0").unwrap();
    let pod = Pod::ready(&patient_plan(&app));
    call_briefly(&app, 2);
    let hook = pod.delete(NEVER, NEVER);
    call_briefly(&app, 1);

    // On a starved node, whatever froze the agent may have frozen the callers too.
    pod.agent.signal(Signal::STOP);
    sleep(Duration::from_secs(4));
    let thawed = Instant::now();
    pod.agent.signal(Signal::CONT);
    assert!(hook.succeeds());
    assert!(thawed.elapsed() > Duration::from_millis(500), "the wait ended {:?} after the thaw", thawed.elapsed());
}
