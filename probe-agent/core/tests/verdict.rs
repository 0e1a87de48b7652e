//! What the ends of connections and the pod's resets say of a stop. `make test-verdicts` holds this against real apps.
#![cfg(test)]

use lull_agent_core::{
    traffic::{Ending, Socket},
    verdict::{Aftermath, Resets, Sighting},
};
use lull_plan::Verdict;
use std::{collections::BTreeSet, time::Duration};

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// A kept connection, by how long ago its client and the app last sent something.
fn socket(since_in: u64, since_out: u64) -> Socket {
    Socket {
        id: 1,
        local: ([10, 0, 0, 1], 80).into(),
        peer: ([10, 0, 0, 7], 40_000).into(),
        queued: false,
        bytes_in: 9000,
        bytes_out: 9000,
        segments_in: 50,
        segments_out: 50,
        since_in: ms(since_in),
        since_out: ms(since_out),
        since_ack: ms(0),
        reply_overdue: false,
        peer_has_closed: false,
    }
}

fn plain(socket: Socket) -> Ending {
    Ending {
        socket,
        before: Some(socket),
        was_waiting: false,
        is_clients: true,
        is_plain: true,
        takes_turns: false,
        is_seldom_used: false,
        may_hide_a_request: false,
    }
}

fn hidden(socket: Socket) -> Ending {
    Ending { is_plain: false, may_hide_a_request: true, ..plain(socket) }
}

/// An app whose port closes between 100 and 110 ms.
struct Exit {
    aftermath: Aftermath,
    resets: Resets,
}

impl Exit {
    fn begin() -> Self {
        let resets = Resets { sent: 7, aborts: 3 };
        let listening = Sighting { listening: &[80].into(), closed_by_the_pod: None, resets: Some(resets) };
        let mut exit = Self { aftermath: Aftermath::begin(&listening, ms(0)), resets };
        exit.aftermath.note_look(&listening, ms(100));
        exit.look(110, true);
        exit
    }

    fn look(&mut self, at: u64, pod_closed_first: bool) {
        let closed = BTreeSet::from_iter(pod_closed_first.then(|| socket(0, 0).into()));
        let sighting = Sighting { listening: &[].into(), closed_by_the_pod: Some(&closed), resets: Some(self.resets) };
        self.aftermath.note_look(&sighting, ms(at));
    }

    fn close(mut self, ending: Ending, at: u64, pod_closed_first: bool) -> Self {
        self.aftermath.note_close(&ending, ms(at));
        self.look(at + 1, pod_closed_first);
        self
    }

    fn reset(mut self, sent: u64, aborts: u64, at: u64) -> Self {
        self.resets = Resets { sent: self.resets.sent + sent, aborts: self.resets.aborts + aborts };
        self.look(at, true);
        self
    }

    /// The requests that were cut, those that were refused, and the connections that are unclear.
    fn end(self, routine_calls: u32) -> [u32; 3] {
        let Verdict { cut, refused, unclear, .. } = self.aftermath.end([].into_iter(), routine_calls, ms(20_000));
        [cut, refused, unclear]
    }
}

#[test]
fn a_request_is_cut_if_the_app_closes_its_connection_before_an_answer() {
    let [unanswered, answered] = [socket(10, 30), socket(30, 10)].map(plain);
    assert_eq!(Exit::begin().close(unanswered, 111, true).end(0), [1, 0, 0]);
    assert_eq!(Exit::begin().close(unanswered, 111, true).reset(1, 1, 120).end(0), [1, 0, 0], "it counts once");
    assert_eq!(Exit::begin().close(unanswered, 111, false).end(0), [0, 0, 0], "its client gave up");
    assert_eq!(Exit::begin().close(Ending { is_clients: false, ..unanswered }, 111, true).end(0), [0, 0, 0]);
    assert_eq!(Exit::begin().close(answered, 111, true).end(0), [0, 0, 0]);
    assert_eq!(Exit::begin().close(answered, 111, true).reset(1, 1, 120).end(1), [1, 0, 0], "one crossed the FIN");
    let mut wiped_out = Exit::begin().close(answered, 111, true).reset(1, 0, 120);
    wiped_out.look(130, false);
    assert_eq!(wiped_out.end(1), [1, 0, 0], "one came after the FIN, when a probe was due");
    assert_eq!(
        Exit::begin().close(answered, 111, false).reset(1, 0, 5000).end(1),
        [0, 0, 0],
        "its client sent a reset"
    );
    let verdict = Exit::begin().aftermath.end([unanswered].into_iter(), 0, ms(200));
    assert_eq!(verdict.cut, 1, "its close was not heard");
}

#[test]
fn a_request_in_the_same_jiffy_as_an_answer_is_judged_by_the_counts_and_by_the_kernels_sign() {
    for (age, segments_out, since_ack, reply_overdue, expected) in [
        (300, 49, 300, false, [1, 0, 0]),
        (300, 50, 300, false, [0, 0, 0]),
        (300, 98, 300, false, [0, 0, 1]),
        (300, 49, 260, false, [0, 0, 0]),
        (5000, 49, 5000, false, [0, 0, 0]),
        (5000, 98, 5000, true, [1, 0, 0]),
    ] {
        let tied = Socket { segments_out, since_ack: ms(since_ack), reply_overdue, ..socket(age, age) };
        assert_eq!(Exit::begin().close(plain(tied), 111, true).end(0), expected, "{tied:?}");
    }

    let after_idling = |segments_in, segments_out| {
        let before = Socket { segments_in: segments_in - 1, segments_out: 49, ..socket(30, 10) };
        let ending = Ending { before: Some(before), ..plain(Socket { segments_in, segments_out, ..socket(0, 0) }) };
        Exit::begin().close(ending, 111, true).end(0)
    };
    assert_eq!(after_idling(51, 50), [0, 0, 0], "an earlier request had two segments");
    assert_eq!(after_idling(49, 49), [0, 0, 1], "an earlier answer had two");
}

#[test]
fn a_connection_that_hides_its_requests_is_unclear_unless_it_was_closed_politely() {
    let busy = hidden(socket(30, 15));
    assert_eq!(Exit::begin().close(busy, 111, true).end(0), [0, 0, 1]);
    assert_eq!(Exit::begin().close(busy, 111, false).end(0), [0, 0, 0], "its client closed first");
    assert_eq!(Exit::begin().reset(1, 1, 111).close(busy, 112, false).end(0), [0, 0, 1], "a reset hid who did");
    assert_eq!(Exit::begin().close(busy, 900, true).end(0), [0, 0, 0], "the app finished its calls");
    assert_eq!(Exit::begin().close(hidden(socket(9000, 9000)), 10_000, true).end(0), [0, 0, 1], "the app gave up");

    let quiet = socket(500, 480);
    let farewell =
        Ending { socket: Socket { bytes_out: 9025, segments_out: 51, since_out: ms(0), ..quiet }, ..hidden(quiet) };
    assert_eq!(Exit::begin().close(farewell, 111, true).close(busy, 112, true).end(0), [0, 0, 0]);
    let dismissed = Ending { socket: Socket { bytes_in: 9200, segments_in: 51, ..farewell.socket }, ..farewell };
    assert_eq!(Exit::begin().close(farewell, 111, true).close(dismissed, 112, true).end(0), [0, 0, 1]);
    let by_tomcat = Ending { socket: Socket { bytes_out: 9041, ..dismissed.socket }, ..dismissed };
    assert_eq!(Exit::begin().close(by_tomcat, 300, true).end(0), [0, 0, 1], "the app lived on, and gave no answer");
}

#[test]
fn a_closing_handshake_is_polite_even_just_after_a_message() {
    let shaken = |before: Socket, is_seldom_used| {
        let after = Socket { bytes_in: 9009, segments_in: 51, bytes_out: 9005, segments_out: 51, ..socket(0, 4) };
        Ending { socket: after, is_seldom_used, ..hidden(before) }
    };
    let [quiet, just_used] = [socket(500, 480), socket(70, 60)];
    assert_eq!(Exit::begin().close(shaken(just_used, true), 111, true).end(0), [0, 0, 0]);
    assert_eq!(Exit::begin().close(shaken(just_used, false), 111, true).end(0), [0, 0, 1], "it may have been a call");
    let beside_another = Exit::begin().close(shaken(quiet, false), 111, true);
    assert_eq!(beside_another.close(shaken(just_used, false), 112, true).end(0), [0, 0, 0]);
}

#[test]
fn a_tls_connection_that_takes_turns_hides_nothing() {
    let tls = |socket| Ending { is_plain: false, takes_turns: true, ..plain(socket) };
    assert_eq!(Exit::begin().close(tls(socket(30, 15)), 111, true).reset(1, 1, 120).end(0), [0, 0, 0]);
    assert_eq!(Exit::begin().close(Ending { was_waiting: true, ..tls(socket(15, 30)) }, 111, true).end(0), [1, 0, 0]);
}

#[test]
fn a_reset_is_a_refusal_unless_a_probe_or_a_close_explains_it() {
    assert_eq!(Exit::begin().reset(5, 0, 200).end(0), [0, 5, 0]);
    assert_eq!(Exit::begin().reset(5, 0, 200).end(2), [0, 3, 0]);
    let tls = hidden(socket(30, 15));
    assert_eq!(Exit::begin().close(tls, 111, true).reset(2, 1, 120).end(0), [0, 0, 1]);
    assert_eq!(Exit::begin().close(tls, 111, true).reset(0, 0, 850).reset(2, 0, 900).end(0), [0, 2, 1]);
    assert_eq!(Exit::begin().close(tls, 111, true).reset(2, 0, 900).end(0), [0, 0, 1], "the agent had no CPU to look");

    let mut with_a_database = Exit::begin();
    with_a_database.aftermath.note_other_close(ms(111));
    assert_eq!(with_a_database.reset(2, 1, 900).end(0), [0, 0, 0]);
}
