//! A small API server in memory. It opens no socket, so the tests can run on a paused clock.

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::State,
    http::{Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use futures::stream;
use kube::Client;
use serde_json::{Value, json};
use std::{
    collections::{BTreeMap, HashMap},
    convert::Infallible,
    time::Duration,
};
use tokio::{sync::watch, time::Instant};

/// The default of the API server's `--event-ttl`.
pub const EVENT_LIFETIME: Duration = Duration::from_secs(3600);

#[derive(Clone, Default)]
pub struct ApiServer(watch::Sender<Store>);

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Answer(StatusCode),
    Hang,
}

#[derive(Default)]
struct Store {
    /// Each object, by its resource (such as "pods") and its name, which must differ between namespaces.
    objects: BTreeMap<(String, String), Value>,
    /// Every change with its resource. A resource version is a length of this list.
    changes: Vec<(String, Value)>,
    /// Every Event that was created, expired or not.
    events: Vec<(Instant, Value)>,
    /// What becomes of each write whose path contains this text.
    fault: Option<(String, Fault)>,
    /// The resource whose listings are refused.
    unlistable: Option<&'static str>,
    writes: usize,
    listings: HashMap<String, usize>,
}

impl ApiServer {
    pub fn client(&self) -> Client {
        Client::new(Router::new().fallback(answer).with_state(self.clone()), "default")
    }

    pub fn apply(&self, resource: &str, object: Value) {
        self.0.send_modify(|store| store.apply(resource, object));
    }

    pub fn delete(&self, resource: &str, name: &str) {
        self.0.send_modify(|store| {
            let mut object = store.objects.remove(&(resource.into(), name.into())).unwrap();
            object["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
            store.record_change(resource, "DELETED", &mut object);
        });
    }

    pub fn get(&self, resource: &str, name: &str) -> Value {
        self.find(resource, name).unwrap()
    }

    pub fn find(&self, resource: &str, name: &str) -> Option<Value> {
        self.0.borrow().objects.get(&(resource.into(), name.into())).cloned()
    }

    pub fn refuse_writes(&self, path_part: &str, code: StatusCode) {
        self.fail_writes(path_part, Fault::Answer(code));
    }

    pub fn fail_writes(&self, path_part: &str, fault: Fault) {
        self.0.send_modify(|store| store.fault = Some((path_part.into(), fault)));
    }

    pub fn refuse_listings(&self, resource: Option<&'static str>) {
        self.0.send_modify(|store| store.unlistable = resource);
    }

    pub fn accept_writes(&self) {
        self.0.send_modify(|store| store.fault = None);
    }

    /// How many Events with this reason were ever created.
    pub fn events(&self, reason: &str) -> usize {
        self.0.borrow().events.iter().filter(|(_, event)| event["reason"] == reason).count()
    }

    /// The text of the first Event with this reason about the object of this name.
    pub fn event_about(&self, name: &str, reason: &str) -> Option<String> {
        let store = self.0.borrow();
        let found =
            store.events.iter().find(|(_, event)| event["reason"] == reason && event["regarding"]["name"] == name);
        found.map(|(_, event)| event["note"].as_str().unwrap().into())
    }

    /// How many writes were tried, whatever their answer.
    pub fn writes(&self) -> usize {
        self.0.borrow().writes
    }

    pub fn listings(&self, resource: &str) -> usize {
        self.0.borrow().listings.get(resource).copied().unwrap_or(0)
    }

    fn stream_changes(&self, resource: String, selector: String, version: usize) -> Response {
        let lines = stream::unfold((self.0.subscribe(), version), move |(mut store, version)| {
            let resource = resource.clone();
            let selector = selector.clone();
            async move {
                let (changed, change) =
                    store.wait_for(|store| store.changes.len() > version).await.ok()?.changes[version].clone();
                let is_wanted = changed == resource && selects(&selector, &change["object"]);
                let line = if is_wanted { format!("{change}\n") } else { String::new() };
                Some((Ok::<_, Infallible>(line), (store, version + 1)))
            }
        });
        Body::from_stream(lines).into_response()
    }
}

impl Store {
    fn apply(&mut self, resource: &str, mut object: Value) {
        let name = object["metadata"]["name"].as_str().unwrap().to_owned();
        if object["metadata"]["namespace"].is_null() {
            object["metadata"]["namespace"] = json!("shop");
        }
        object["metadata"]["uid"] = json!(format!("{resource}-{name}"));
        self.record_change(resource, "MODIFIED", &mut object);
        self.objects.insert((resource.into(), name), object);
    }

    fn record_change(&mut self, resource: &str, kind: &str, object: &mut Value) {
        object["metadata"]["resourceVersion"] = json!((self.changes.len() + 1).to_string());
        self.changes.push((resource.into(), json!({"type": kind, "object": object})));
    }

    fn list(&mut self, resource: &str, selector: &str) -> Response {
        *self.listings.entry(resource.into()).or_default() += 1;
        let of_resource = self.objects.iter().filter(|((stored, _), _)| stored == resource);
        let items: Vec<_> = of_resource.map(|(_, object)| object).filter(|object| selects(selector, object)).collect();
        Json(json!({"metadata": {"resourceVersion": self.changes.len().to_string()}, "items": items})).into_response()
    }

    fn read(&mut self, path: &str, selector: &str) -> Response {
        let rollouts =
            json!({"name": "rollouts", "singularName": "", "kind": "Rollout", "namespaced": true, "verbs": []});
        let argo = json!({"groupVersion": "argoproj.io/v1alpha1", "version": "v1alpha1"});
        let answer = match (path, &below_namespace(path)[..]) {
            ("/version", _) => Some(json!({"major": "1", "minor": "34"})),
            ("/apis", _) => Some(json!({"groups": [{"name": "argoproj.io", "versions": [argo]}]})),
            ("/apis/argoproj.io/v1alpha1", _) => {
                Some(json!({"groupVersion": argo["groupVersion"], "resources": [rollouts]}))
            }
            (_, &[resource]) if self.unlistable == Some(resource) => return failure(StatusCode::FORBIDDEN),
            (_, [resource]) => return self.list(resource, selector),
            (_, &[resource, name]) => self.objects.get(&(resource.into(), name.into())).cloned(),
            _ => panic!("an unexpected read of {path}"),
        };
        answer.map_or(failure(StatusCode::NOT_FOUND), |answer| Json(answer).into_response())
    }

    /// Returns `None` for a write that hangs.
    fn write(&mut self, path: &str, body: Value) -> Option<Response> {
        self.writes += 1;
        match &self.fault {
            Some((path_part, Fault::Answer(code))) if path.contains(path_part) => return Some(failure(*code)),
            Some((path_part, Fault::Hang)) if path.contains(path_part) => return None,
            Some(_) | None => {}
        }
        let name = body["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        Some(match below_namespace(path)[..] {
            ["events"] => self.create_event(body),
            ["leases"] if self.objects.contains_key(&("leases".into(), name.clone())) => failure(StatusCode::CONFLICT),
            ["lagrecords", name] if self.objects.contains_key(&("lagrecords".into(), name.into())) => {
                self.patch("lagrecords", name, &body)
            }
            [resource @ "leases"] | [resource @ "lagrecords", _] => {
                self.apply(resource, body);
                Json(&self.objects[&(resource.into(), name)]).into_response()
            }
            [resource @ ("leases" | "secrets"), name] | [resource, name, "status"] => self.patch(resource, name, &body),
            _ => panic!("an unexpected write to {path}"),
        })
    }

    fn create_event(&mut self, event: Value) -> Response {
        let mut unexpired = self.events.iter().filter(|(created, _)| created.elapsed() < EVENT_LIFETIME);
        if unexpired.any(|(_, stored)| stored["metadata"]["name"] == event["metadata"]["name"]) {
            return failure(StatusCode::CONFLICT);
        }
        self.events.push((Instant::now(), event.clone()));
        Json(event).into_response()
    }

    fn patch(&mut self, resource: &str, name: &str, patch: &Value) -> Response {
        let Some(mut object) = self.objects.get(&(resource.into(), name.into())).cloned() else {
            return failure(StatusCode::NOT_FOUND);
        };
        let version = &patch["metadata"]["resourceVersion"];
        if !version.is_null() && *version != object["metadata"]["resourceVersion"] {
            return failure(StatusCode::CONFLICT);
        }
        json_patch::merge(&mut object, patch);
        self.apply(resource, object.clone());
        Json(object).into_response()
    }
}

async fn answer(State(server): State<ApiServer>, method: Method, uri: Uri, body: Bytes) -> Response {
    let query: HashMap<_, _> = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).collect();
    let resource = uri.path().rsplit('/').next().unwrap();
    let selector = query.get("labelSelector").map_or("", AsRef::as_ref);
    if query.contains_key("watch") {
        return server.stream_changes(resource.into(), selector.into(), query["resourceVersion"].parse().unwrap());
    }
    let mut response = None;
    server.0.send_modify(|store| {
        response = match method {
            Method::GET => Some(store.read(uri.path(), selector)),
            _ => store.write(uri.path(), serde_json::from_slice(&body).unwrap()),
        }
    });
    match response {
        Some(response) => response,
        None => std::future::pending().await,
    }
}

/// The resource, and then any name and subresource.
fn below_namespace(path: &str) -> Vec<&str> {
    let parts: Vec<&str> = path.split('/').skip(if path.starts_with("/api/") { 3 } else { 4 }).collect();
    if let ["namespaces", _, rest @ ..] = &parts[..] { rest.into() } else { parts }
}

/// Understands the terms `label` and `!label`, which are all that the operator uses.
fn selects(selector: &str, object: &Value) -> bool {
    let has = |label: &str| object["metadata"]["labels"].get(label).is_some();
    selector.split_terminator(',').all(|term| match term.strip_prefix('!') {
        Some(label) => !has(label),
        None => has(term),
    })
}

fn failure(code: StatusCode) -> Response {
    let reason = code.canonical_reason().unwrap().replace(' ', "");
    (code, Json(json!({"kind": "Status", "status": "Failure", "code": code.as_u16(), "reason": reason, "message": code.to_string()}))).into_response()
}
