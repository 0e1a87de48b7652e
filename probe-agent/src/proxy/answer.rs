//! A response whose body is passing, in either version of HTTP.

use super::{
    closable::{Closable, StreamKind},
    flow::Flow,
    ledger::InFlight,
    port::Port,
};
use lull_framing::events::Events;

/// What a response's head says of its body.
#[derive(Default)]
pub struct Description {
    pub has_length: bool,
    is_event_stream: bool,
    is_compressed: bool,
}

/// Keeps its request in flight until it is dropped.
pub struct Answer {
    in_flight: Option<InFlight>,
    /// A response of unknown length has this in place of `in_flight`.
    flow: Option<Box<Flow>>,
    pub events: Option<EventStream>,
}

/// Server-sent events, which end after a whole event once it is time.
pub struct EventStream {
    pub is_ending: bool,
    pub place: Events,
    /// `None` for a stream that is not traffic.
    closable: Option<Closable>,
}

impl Description {
    pub fn note_field(&mut self, name: &[u8], value: &[u8]) {
        const EVENT_STREAM: &[u8] = b"text/event-stream";
        self.has_length |= name.eq_ignore_ascii_case(b"content-length");
        self.is_compressed |= name.eq_ignore_ascii_case(b"content-encoding");
        self.is_event_stream |= name.eq_ignore_ascii_case(b"content-type")
            && value.get(..EVENT_STREAM.len()).is_some_and(|kind| kind.eq_ignore_ascii_case(EVENT_STREAM));
    }
}

impl Answer {
    /// An event stream comes with the moment at which to call `begin_to_end`.
    pub fn begin(
        in_flight: Option<InFlight>,
        description: &Description,
        port: &Port,
    ) -> (Self, Option<impl Future<Output = ()> + use<>>) {
        // A response that has a length will end, so it is never a subscription.
        if description.has_length {
            return (Self { in_flight, flow: None, events: None }, None);
        }
        // An event stream that is compressed can't be ended early and still be whole.
        let can_be_closed = description.is_event_stream && !description.is_compressed;
        let events = can_be_closed.then(|| EventStream {
            is_ending: false,
            place: Events::default(),
            closable: in_flight.as_ref().map(|_| port.closables.add(StreamKind::Events)),
        });
        let time_to_close = can_be_closed.then(|| port.time_to_close());
        let flow = in_flight.map(|in_flight| Box::new(Flow::new(in_flight, port, can_be_closed)));
        (Self { in_flight: None, flow, events }, time_to_close)
    }

    pub fn is_traffic(&self) -> bool {
        self.in_flight.is_some() || self.flow.is_some()
    }

    pub fn app_sent(&mut self, bytes: usize) {
        if bytes > 0
            && let Some(flow) = &mut self.flow
        {
            flow.app_sent(bytes);
        }
    }

    pub fn app_ended(&self) {
        if let Some(flow) = &self.flow {
            flow.app_ended();
        }
    }

    pub fn begin_to_end(&mut self) {
        if let Some(events) = &mut self.events {
            events.is_ending = true;
            events.closable.iter().for_each(Closable::count_as_closed);
        }
    }

    /// Whether this is an event stream that may be ended here, and should be.
    pub fn is_due_to_end(&self) -> bool {
        self.events.as_ref().is_some_and(|events| events.is_ending && events.place.is_between_events())
    }
}
