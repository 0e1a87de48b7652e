//! The Deployment `app`, with the Service `app` and the headless Service `app-pods`.

use crate::json::merged;
use serde_json::{Value, json};

#[derive(Clone)]
pub struct App {
    pub deployment: Value,
}

/// What restricted Pod Security asks of a container, and a read-only root besides.
pub fn restricted() -> Value {
    json!({
        "runAsNonRoot": true,
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": true,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    })
}

/// A container of the fixture's image, which is `scratch` and one file.
pub fn container(name: &str, arguments: &[&str]) -> Value {
    json!({
        "name": name,
        "image": "localhost/fixture:test",
        "args": arguments,
        "securityContext": restricted(),
        // All pods without a request, and their agents, together weigh as much as 2m of CPU. Beside
        // the load generators they would stand still for seconds.
        "resources": {"requests": {"cpu": "10m"}},
    })
}

impl App {
    /// The fixture server with these options, and without Lull.
    pub fn plain(options: &[&str]) -> Self {
        let app = merged(
            container("app", &[&["serve"], options].concat()),
            &json!({
                "ports": [{"name": "http", "containerPort": 8080}],
                // A crowded test machine can take a second to answer.
                "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}, "periodSeconds": 1, "timeoutSeconds": 5},
            }),
        );
        let deployment = json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "app"},
            "spec": {
                "replicas": 1,
                "strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
                "selector": {"matchLabels": {"app": "app"}},
                "template": {"metadata": {"labels": {"app": "app"}}, "spec": {"containers": [app]}},
            },
        });
        Self { deployment }
    }

    /// One of the apps of the Java image.
    pub fn java(name: &str, options: &[&str]) -> Self {
        let argument_file = format!("@/apps/{name}");
        let arguments = [&[argument_file.as_str()], options].concat();
        let probe = json!({"httpGet": {"path": "/actuator/health/readiness"}, "timeoutSeconds": 20});
        Self::plain(&[])
            .with_container(&json!({"image": "localhost/java:test", "args": arguments, "readinessProbe": probe}))
    }

    /// The fixture server under the namespace's policy `default`, or else under Lull's defaults.
    pub fn protected(options: &[&str]) -> Self {
        Self::plain(options).policy("default")
    }

    pub fn policy(self, name: &str) -> Self {
        self.with(&json!({"metadata": {"annotations": {"lull.dev/policy": name}}}))
    }

    pub fn with(self, changes: &Value) -> Self {
        Self { deployment: merged(self.deployment, changes) }
    }

    pub fn with_replicas(self, replicas: usize) -> Self {
        self.with(&json!({"spec": {"replicas": replicas}}))
    }

    pub fn with_pod_annotations(self, annotations: &Value) -> Self {
        self.with(&json!({"spec": {"template": {"metadata": {"annotations": annotations}}}}))
    }

    pub fn with_pod(self, changes: &Value) -> Self {
        self.with(&json!({"spec": {"template": {"spec": changes}}}))
    }

    pub fn with_container(mut self, changes: &Value) -> Self {
        json_patch::merge(&mut self.deployment["spec"]["template"]["spec"]["containers"][0], changes);
        self
    }

    /// Replaces the app's requests and limits. With none, its pod is BestEffort.
    pub fn with_resources(self, resources: &Value) -> Self {
        self.with_container(&json!({"resources": null})).with_container(&json!({"resources": resources}))
    }

    /// Adds a second container to the pod.
    pub fn beside(mut self, container: Value) -> Self {
        if let Some(containers) = self.deployment["spec"]["template"]["spec"]["containers"].as_array_mut() {
            containers.push(container);
        }
        self
    }

    /// Makes the workload a StatefulSet.
    pub fn stateful(self) -> Self {
        self.with(&json!({"kind": "StatefulSet", "spec": {"strategy": null, "serviceName": "app-pods"}}))
    }

    /// One of the app's pods, on its own and with the workload's annotations.
    pub fn pod(&self, name: &str) -> Value {
        let metadata = json!({"name": name, "annotations": self.deployment["metadata"]["annotations"]});
        merged(
            self.deployment["spec"]["template"].clone(),
            &json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata}),
        )
    }

    pub fn objects(&self) -> [Value; 3] {
        let service = |name: &str, spec: Value| {
            let spec =
                merged(json!({"selector": {"app": "app"}, "ports": [{"port": 8080, "targetPort": "http"}]}), &spec);
            json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
        };
        [self.deployment.clone(), service("app", json!({})), service("app-pods", json!({"clusterIP": "None"}))]
    }
}
