//! The model of the kernel, and the lull rule, against what a real kernel showed of real callers.
#![cfg(test)]

use lull_agent_core::traffic::{Input, Look, Socket, Traffic, Watch};
use lull_plan::CallerClass;
use lull_simulator::{
    kernel::{Kernel, POD, Packet, Segment},
    plans::Plans,
};
use std::{collections::HashMap, net::Ipv4Addr, time::Duration};

const NAMES: [&str; 4] = ["prometheus", "haproxy", "pool", "events"];
const JIFFY: u32 = 4;
/// A trace begins this long after the simulated clock does, since its first rows tell of earlier packets.
const START: Duration = Duration::from_secs(100);

struct Row {
    at: Duration,
    closed: bool,
    socket: Socket,
}

fn trace(name: &str) -> Vec<Row> {
    let text = std::fs::read_to_string(format!("{}/tests/traces/{name}.tsv", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let row = |line: &str| {
        let cells: Vec<&str> = line.split('\t').collect();
        let number = |column: usize| cells[column].parse::<u32>().unwrap();
        let millis = |column: usize| Duration::from_millis(number(column).into());
        let socket = Socket {
            id: number(2).into(),
            local: (POD, cells[4].parse().unwrap()).into(),
            peer: (cells[3].parse::<Ipv4Addr>().unwrap(), 40_000).into(),
            bytes_in: number(5).into(),
            bytes_out: number(6).into(),
            segments_in: number(7),
            segments_out: number(8),
            since_in: millis(9),
            since_out: millis(10),
            since_ack: millis(11),
            queued: number(12) == 1,
            reply_overdue: false,
            peer_has_closed: false,
        };
        Row { at: START + millis(0), closed: cells[1] == "closed", socket }
    };
    text.lines().skip(1).map(row).collect()
}

/// Each packet is put to the model once, when a row first shows it. All the later rows are then its predictions.
#[test]
fn the_model_shows_an_open_connection_as_the_kernel_did() {
    // `ss` runs a little after its row's time was taken.
    const SLACK: Duration = Duration::from_millis(60);
    for name in ["prometheus", "pool", "events"] {
        let peers = [POD; 16];
        let mut kernel = Kernel::new(&peers, JIFFY);
        let mut last_rows = HashMap::<u64, Socket>::new();
        let rows = trace(name);
        let mut agreeing = 0;
        for Row { at, socket, .. } in &rows {
            let before = last_rows.insert(socket.id, *socket);
            let mut send = |count: fn(&Socket) -> (u32, u64), since: Duration, segment: fn(u32) -> Segment| {
                let (segments, bytes) = count(socket);
                let (segments_before, bytes_before) = before.as_ref().map_or((0, 0), count);
                let bytes = (bytes - bytes_before) as u32;
                // Only an answer of kilobytes is one write, which the model must cut up itself.
                let writes = if bytes > 3000 { 1 } else { segments - segments_before };
                for write in 0..writes {
                    let segment = segment(bytes / writes + u32::from(write < bytes % writes));
                    kernel.take(Packet { at: (*at - since).as_secs_f64(), connection: socket.id as usize, segment });
                }
            };
            send(|socket| (socket.segments_in, socket.bytes_in), socket.since_in, Segment::In);
            send(|socket| (socket.segments_out, socket.bytes_out), socket.since_out, Segment::Out);

            let model = kernel.list(at.as_secs_f64()).find(|model| model.id == socket.id).unwrap();
            let counts = |socket: &Socket| (socket.segments_in, socket.bytes_in, socket.segments_out, socket.bytes_out);
            let times = |socket: &Socket| [socket.since_in, socket.since_out, socket.since_ack];
            let is_on_time = times(&model).iter().zip(times(socket)).all(|(one, other)| one.abs_diff(other) <= SLACK);
            agreeing += usize::from(counts(&model) == counts(socket) && is_on_time);
        }
        assert!(agreeing * 10 >= rows.len() * 9, "{name}: {agreeing} of {} rows", rows.len());
    }
}

#[test]
fn real_monitors_are_recognised_and_a_real_pool_and_streams_are_not() {
    use CallerClass::{Client, Monitor, Pinned};
    let expected: [&[CallerClass]; 4] = [&[Monitor], &[Monitor, Monitor], &[Pinned], &[Client]];
    for (name, expected) in NAMES.into_iter().zip(expected) {
        let mut traffic = Traffic::new(&Plans::new().unwrap().default, false);
        traffic.step(Input::Watch(Watch::Arrivals), Duration::ZERO);
        traffic.step(Input::CloseFeed { is_open: true }, Duration::ZERO);
        for look in trace(name).chunk_by(|one, other| one.at == other.at) {
            let at = look[0].at;
            for row in look.iter().filter(|row| row.closed) {
                traffic.step(Input::Closed(row.socket), at);
            }
            let open = look.iter().filter(|row| !row.closed).map(|row| row.socket);
            traffic.step(Input::Look(Look::at_sockets(open)), at);
        }
        assert_eq!(Vec::from_iter(traffic.callers().iter().map(|caller| caller.class)), expected, "{name}");
    }
}
