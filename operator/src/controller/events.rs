//! Events that are told once, however many replicas see their cause.

use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
    jiff::Timestamp,
};
use kube::{Api, Client, api::PostParams};
use std::{collections::HashSet, sync::Mutex};

const LONGEST_NOTE: usize = 1024;
/// Past this the memory starts again, and the API server turns the repeats away.
const REMEMBERED: usize = 50_000;

#[derive(Debug, PartialEq)]
pub struct Notice {
    pub warning: bool,
    pub reason: &'static str,
    pub note: String,
}

pub struct Events {
    client: Client,
    told: Mutex<HashSet<String>>,
}

impl Events {
    pub fn new(client: &Client) -> Self {
        Self { client: client.clone(), told: Mutex::default() }
    }

    pub fn has_told(&self, uid: &str, reason: &str) -> bool {
        self.told.lock().is_ok_and(|told| told.contains(&name(uid, reason)))
    }

    pub async fn tell(&self, regarding: ObjectReference, notice: Notice) {
        let (Some(namespace), Some(uid)) = (&regarding.namespace, &regarding.uid) else { return };
        let name = name(uid, notice.reason);
        if !self.is_news(&name) {
            return;
        }
        let api = Api::<Event>::namespaced(self.client.clone(), namespace);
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
        let params = PostParams::default();
        crate::api::write("event", || api.create(&params, &event)).await;
    }

    fn is_news(&self, name: &str) -> bool {
        self.told.lock().map_or(true, |mut told| {
            if told.len() >= REMEMBERED {
                told.clear();
            }
            told.insert(name.into())
        })
    }
}

fn name(uid: &str, reason: &str) -> String {
    format!("lull.{uid}.{}", reason.to_lowercase())
}
