//! What the load speaks, and how a Service's port shows that.

use crate::workload::{items, text};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Protocol {
    Http,
    Http2,
    Grpc,
}

impl Protocol {
    /// Goes by the port's `appProtocol`, its name, and any gRPC probe of `number` among the pod's containers.
    pub fn of_port(port: &Value, number: Option<&Value>, pod_spec: &Value) -> Self {
        let probes = items(&pod_spec["containers"]).iter().flat_map(|it| [&it["readinessProbe"], &it["livenessProbe"]]);
        let is_probed_by_grpc = probes.into_iter().any(|probe| Some(&probe["grpc"]["port"]) == number);
        let words = || ["appProtocol", "name"].into_iter().flat_map(|field| text(&port[field]).split(['-', '/']));
        // gRPC-Web is ordinary HTTP.
        if is_probed_by_grpc || (words().any(|word| word == "grpc") && words().all(|word| word != "web")) {
            Self::Grpc
        } else if words().any(|word| ["h2c", "http2"].contains(&word)) {
            Self::Http2
        } else {
            Self::Http
        }
    }

    /// As `lull-agent load` and `--protocol` spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Http2 => "http2",
            Self::Grpc => "grpc",
        }
    }

    pub fn usual_path(self) -> &'static str {
        if self == Self::Grpc { "/grpc.health.v1.Health/Check" } else { "/" }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_port_shows_its_protocol_by_its_app_protocol_its_name_or_a_probe() {
        let pod = json!({"containers": [{"livenessProbe": {"grpc": {"port": 9000}}}]});
        for (port, number, expected) in [
            (json!({"name": "http"}), 8080, Protocol::Http),
            (json!({}), 8080, Protocol::Http),
            (json!({}), 9000, Protocol::Grpc),
            (json!({"name": "grpc-api"}), 8080, Protocol::Grpc),
            (json!({"name": "grpc-web"}), 8080, Protocol::Http),
            (json!({"name": "api", "appProtocol": "kubernetes.io/h2c"}), 8080, Protocol::Http2),
            (json!({"name": "grpc", "appProtocol": "kubernetes.io/h2c"}), 8080, Protocol::Grpc),
        ] {
            assert_eq!(Protocol::of_port(&port, Some(&json!(number)), &pod), expected, "{port} to {number}");
        }
    }
}
