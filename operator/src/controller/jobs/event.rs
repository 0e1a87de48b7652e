//! Creates an Event. Each is named after its object and its reason, so the API server holds one
//! at a time, however many replicas see its cause and however often they tell of it.

use super::caller_names::CallerNames;
use crate::{
    api::{self, Outcome},
    controller::pods::{Stop, Subject},
};
use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
    jiff::Timestamp,
};
use kube::{Api, Client, api::PostParams};
use lull_events::{LONGEST_DRAIN_NOTE, Notice, Reason};
use std::net::IpAddr;

/// The API server's limit, in bytes.
const LONGEST_NOTE: usize = 1024;

pub struct EventWrite {
    pub name: String,
    regarding: ObjectReference,
    notice: Notice,
    time: Timestamp,
    /// The caller to name in the note. It is looked up at the first try, while its address is still its own.
    caller: Option<IpAddr>,
    /// The stop that it tells of, until that has been counted.
    pub stop: Option<Stop>,
}

impl EventWrite {
    pub fn new(regarding: ObjectReference, notice: Notice) -> Self {
        Self {
            name: event_name(regarding.uid.as_deref().unwrap_or_default(), notice.reason),
            regarding: ObjectReference { resource_version: None, ..regarding },
            notice,
            time: Timestamp::now(),
            caller: None,
            stop: None,
        }
    }

    pub fn of_stop(pod: ObjectReference, stop: Stop) -> Self {
        let caller = match &stop.news.subject {
            Subject::Drain { report, .. } => report.holder_outside_the_pod(),
            Subject::Kill => None,
        };
        let event = Self::new(pod, stop.news.notice.clone());
        Self { caller, stop: Some(stop), ..event }
    }

    pub fn namespace(&self) -> &str {
        self.regarding.namespace.as_deref().unwrap_or_default()
    }

    pub(super) async fn attempt(&mut self, client: &Client, caller_names: &CallerNames<'_>) -> Outcome {
        if let Some(address) = self.caller.take()
            && let Some(name) = caller_names.name_of(address).await
        {
            let named = format!("{} The last caller was {name}.", self.notice.note);
            if named.len() <= LONGEST_DRAIN_NOTE {
                self.notice.note = named;
            }
        }
        let Notice { warning, reason, note } = &self.notice;
        let event = Event {
            metadata: ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() },
            type_: Some(if *warning { "Warning" } else { "Normal" }.into()),
            reason: Some(reason.name().into()),
            note: Some(note[..note.floor_char_boundary(LONGEST_NOTE)].into()),
            action: Some("Report".into()),
            event_time: Some(MicroTime(self.time)),
            reporting_controller: Some("lull.dev/operator".into()),
            reporting_instance: Some("lull-operator".into()),
            regarding: Some(self.regarding.clone()),
            ..Event::default()
        };
        let events = Api::<Event>::namespaced(client.clone(), self.namespace());
        api::write("event", events.create(&PostParams::default(), &event)).await
    }
}

pub fn event_name(uid: &str, reason: Reason) -> String {
    format!("lull.{uid}.{}", reason.name().to_lowercase())
}
