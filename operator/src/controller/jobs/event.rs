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
use lull_events::{Notice, Reason};
use std::net::IpAddr;

/// The API server's limit, in bytes.
const LONGEST_NOTE: usize = 1024;

pub struct EventWrite {
    pub name: String,
    regarding: ObjectReference,
    notice: Notice,
    time: Timestamp,
    /// The callers to name in the note. They are looked up at the first try, while their addresses are still theirs.
    callers: Vec<IpAddr>,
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
            callers: Vec::new(),
            stop: None,
        }
    }

    pub fn of_stop(pod: ObjectReference, stop: Stop) -> Self {
        let callers = match &stop.news.subject {
            Subject::Drain(report) => report.caller_addresses(),
            Subject::Kill => Vec::new(),
        };
        let event = Self::new(pod, stop.news.notice.clone());
        Self { callers, stop: Some(stop), ..event }
    }

    pub fn namespace(&self) -> &str {
        self.regarding.namespace.as_deref().unwrap_or_default()
    }

    pub(super) async fn attempt(&mut self, client: &Client, caller_names: &CallerNames<'_>) -> Outcome {
        self.notice.note += &caller_names.sentences(&std::mem::take(&mut self.callers)).await;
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
