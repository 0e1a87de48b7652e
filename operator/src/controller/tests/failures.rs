//! Each kind of write fails in each way in one namespace, and holds up no other kind and no other namespace.

use super::leader::{MINUTE, drained_pod, gate_is_open, injected_pod, lead, owned_by, take_turn_to_count};
use crate::api::fake_server::{ApiServer, Fault};
use http::StatusCode;
use lull_admission::names::REVISION;
use serde_json::{Value, json};
use std::time::Duration;
use tokio::time::sleep;

const FAULTS: [Fault; 4] = [
    Fault::Answer(StatusCode::FORBIDDEN),
    Fault::Answer(StatusCode::TOO_MANY_REQUESTS),
    Fault::Answer(StatusCode::INTERNAL_SERVER_ERROR),
    Fault::Hang,
];
/// More of each kind of write than can be under way at once.
const APPS_IN_TROUBLE: usize = 40;
/// What the gate, the Event, the status and the record are written to.
const RESOURCES: [&str; 4] = ["pods", "events", "gracefulpolicies", "lagrecords"];

/// A StatefulSet with a policy of its own. One of its pods starts and one stops, which calls for a write of each kind.
struct App {
    namespace: &'static str,
    name: String,
}

impl App {
    fn create(server: &ApiServer, namespace: &'static str, name: String) -> Self {
        let app = Self { namespace, name };
        for resource in ["statefulsets", "gracefulpolicies"] {
            server.apply(resource, json!({"metadata": {"name": app.name, "namespace": namespace}, "spec": {}}));
        }
        app
    }

    fn replace_pod(&self, server: &ApiServer) {
        server.apply("pods", self.own(drained_pod(&format!("{}-old", self.name), Duration::ZERO)));
        server.apply("pods", self.own(injected_pod(&format!("{}-new", self.name), true)));
    }

    fn own(&self, mut pod: Value) -> Value {
        pod["metadata"]["namespace"] = json!(self.namespace);
        pod["metadata"]["annotations"] = json!({REVISION: format!("{}/0/0", self.name)});
        owned_by(pod, "apps/v1", "StatefulSet", &self.name)
    }

    /// Whether its write to each of `RESOURCES` has been made.
    fn written(&self, server: &ApiServer) -> [bool; 4] {
        let name = &self.name;
        let record = server.find("lagrecords", &format!("statefulset.{name}"));
        [
            gate_is_open(server, &format!("{name}-new")),
            server.event_about(&format!("{name}-old"), "Drained").is_some(),
            server.get("gracefulpolicies", name)["status"]["lastDrain"]["pod"] == format!("{name}-old"),
            record.is_some_and(|record| record["spec"]["lagsMs"] == json!([700])),
        ]
    }
}

async fn fail_in_one_namespace(failing: &str, fault: Fault) {
    let server = ApiServer::default();
    let troubled: Vec<App> =
        (0..APPS_IN_TROUBLE).map(|index| App::create(&server, "bad", format!("app-{index}"))).collect();
    let neighbour = App::create(&server, "bad", "neighbour".into());
    let elsewhere = App::create(&server, "good", "elsewhere".into());
    lead(&server, async {
        sleep(MINUTE).await;
        server.fail_writes(&format!("/namespaces/bad/{failing}"), fault);
        troubled.iter().for_each(|app| app.replace_pod(&server));
        sleep(Duration::from_secs(3)).await;

        neighbour.replace_pod(&server);
        elsewhere.replace_pod(&server);
        sleep(Duration::from_millis(10)).await;
        assert!(gate_is_open(&server, "elsewhere-new"), "{failing} {fault:?}");
        assert_eq!(gate_is_open(&server, "neighbour-new"), failing != "pods", "{failing} {fault:?}");
        sleep(Duration::from_secs(3)).await;
        assert_eq!(elsewhere.written(&server), [true; 4], "{failing} {fault:?}");
        assert_eq!(neighbour.written(&server), RESOURCES.map(|resource| resource != failing), "{failing} {fault:?}");

        sleep(2 * MINUTE).await;
        let complaint = server.event_about("neighbour-new", "GateNotSet");
        assert_eq!(complaint.is_some(), failing == "pods", "{failing} {fault:?}");
        server.accept_writes();
        sleep(MINUTE).await;
        for app in troubled.iter().chain([&neighbour]) {
            assert_eq!(app.written(&server), [true; 4], "{} after {failing} {fault:?}", app.name);
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_write_that_fails_or_hangs_holds_up_only_its_own_kind_in_its_own_namespace_and_is_made_in_the_end() {
    let _turn = take_turn_to_count().await;
    for failing in RESOURCES {
        for fault in FAULTS {
            fail_in_one_namespace(failing, fault).await;
        }
    }
}
