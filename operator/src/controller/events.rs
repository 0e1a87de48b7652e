//! Kubernetes Events. Each is named after its object and its reason, so the API server holds one
//! at a time, however many replicas see its cause and however often they tell of it.

use super::outbox::Write;
use crate::api::{self, Outcome};
use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
    jiff::Timestamp,
};
use kube::{Api, Client, ResourceExt, api::PostParams};
use std::{cell::RefCell, collections::HashMap, time::Duration};
use tokio::time::Instant;

/// A lasting warning is sent again this often. The API server turns it away until the last Event has expired,
/// which takes an hour by default.
pub const REPEAT_PAUSE: Duration = Duration::from_secs(10 * 60);
/// The API server's limit, in bytes.
const LONGEST_NOTE: usize = 1024;

/// What an Event says.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub warning: bool,
    pub reason: &'static str,
    pub note: String,
}

/// Tells of causes that last. A controller may call `tell` whenever it sees one, and must look again from time to time.
pub struct Events {
    client: Client,
    /// When each Event was last sent, by its name.
    sent: RefCell<HashMap<String, Instant>>,
}

impl Events {
    pub fn new(client: &Client) -> Self {
        Self { client: client.clone(), sent: RefCell::default() }
    }

    /// Whether `tell` would pass over this warning, as it was sent a short while ago.
    pub fn has_told(&self, uid: &str, reason: &str) -> bool {
        self.sent.borrow().contains_key(&event_name(uid, reason))
    }

    /// A warning that the API server refuses is sent again when it is due, like any other.
    pub async fn tell(&self, regarding: ObjectReference, notice: Notice) {
        let Some(event) = EventWrite::new(regarding, &notice) else { return };
        if self.sent.borrow().contains_key(&event.name()) {
            return;
        }
        self.sent.borrow_mut().insert(event.name(), Instant::now());
        event.send(&self.client).await;
    }

    /// Lets `tell` repeat the warnings that were sent at least `REPEAT_PAUSE` ago.
    pub fn forget_due(&self) {
        self.sent.borrow_mut().retain(|_, sent| sent.elapsed() < REPEAT_PAUSE);
    }
}

/// The creation of one Event.
pub struct EventWrite {
    namespace: String,
    event: Event,
}

impl EventWrite {
    /// Returns `None` for a reference that lacks its namespace or its UID.
    pub fn new(regarding: ObjectReference, notice: &Notice) -> Option<Self> {
        let namespace = regarding.namespace.clone()?;
        let name = event_name(regarding.uid.as_ref()?, notice.reason);
        let event = Event {
            metadata: ObjectMeta { name: Some(name), ..ObjectMeta::default() },
            type_: Some(if notice.warning { "Warning" } else { "Normal" }.into()),
            reason: Some(notice.reason.into()),
            note: Some(notice.note[..notice.note.floor_char_boundary(LONGEST_NOTE)].into()),
            action: Some("Report".into()),
            event_time: Some(MicroTime(Timestamp::now())),
            reporting_controller: Some("lull.dev/operator".into()),
            reporting_instance: Some("lull-operator".into()),
            regarding: Some(ObjectReference { resource_version: None, ..regarding }),
            ..Event::default()
        };
        Some(Self { namespace, event })
    }

    pub fn name(&self) -> String {
        self.event.name_any()
    }
}

impl Write for EventWrite {
    /// Refused Events outlive their pods, and would otherwise fill the operator's memory.
    const GIVE_UP_AFTER: Option<Duration> = Some(Duration::from_secs(10 * 60));

    async fn send(&self, client: &Client) -> Outcome {
        let events = Api::<Event>::namespaced(client.clone(), &self.namespace);
        let params = PostParams::default();
        let outcome = api::write("event", || events.create(&params, &self.event)).await;
        let object = self.event.regarding.as_ref().and_then(|regarding| regarding.name.as_deref());
        tracing::debug!(namespace = self.namespace, object, reason = self.event.reason, ?outcome, "sent an Event");
        outcome
    }
}

fn event_name(uid: &str, reason: &str) -> String {
    format!("lull.{uid}.{}", reason.to_lowercase())
}
