//! What the proxy learns from a request's head, in either version of HTTP.

use super::{connection::Connection, ledger::InFlight};
use crate::traffic::{
    Shape,
    classify::{self, Class},
};
use lull_plan::ProxiedPort;

pub const FORWARDED_FOR: &[u8] = b"x-forwarded-for";

/// What the lull rule needs to tell a monitor's requests from others.
pub struct Arrival {
    class: Class,
    shape: Shape,
    /// Anyone can say so, and so this only keeps the request out of the verdict.
    says_it_is_a_probe: bool,
}

impl Arrival {
    pub fn new() -> Self {
        Self {
            class: Class::Client,
            shape: Shape { request: 0, answer: 0, is_scrape: false },
            says_it_is_a_probe: false,
        }
    }

    pub fn note_target(&mut self, target: &[u8], port: &ProxiedPort) {
        let target = without_origin(target);
        let path = target.split(|&byte| byte == b'?').next().unwrap_or_default();
        self.shape.request += target.len() as u32;
        self.shape.is_scrape |= path.ends_with(b"/metrics");
        self.class = classify::proxied(&String::from_utf8_lossy(path), port);
    }

    pub fn note_field(&mut self, name: &[u8], value: &[u8]) {
        self.shape.request += value.len() as u32;
        let accepts_metrics =
            name.eq_ignore_ascii_case(b"accept") && value.starts_with(b"application/openmetrics-text");
        self.shape.is_scrape |= accepts_metrics || name.eq_ignore_ascii_case(b"x-prometheus-scrape-timeout-seconds");
        self.says_it_is_a_probe |= name.eq_ignore_ascii_case(b"user-agent") && value.starts_with(b"kube-probe/");
    }

    /// Returns `None` for a request that is not traffic.
    pub fn record(self, connection: &Connection) -> Option<InFlight> {
        if self.class.is_traffic() && !self.says_it_is_a_probe {
            connection.carries_requests.set(true);
        }
        connection.visit.arrive(self.class, self.shape)
    }
}

/// One value of `X-Forwarded-For`, from the request's own and the caller's address.
pub fn with_caller<'a>(hops: impl Iterator<Item = &'a [u8]>, connection: &Connection) -> Vec<u8> {
    let mut joined: Vec<u8> = hops.flat_map(|hop| [hop, b", "]).flatten().copied().collect();
    joined.extend(connection.visit.peer().ip().to_string().bytes());
    joined
}

/// A target may begin with a scheme and a host.
fn without_origin(target: &[u8]) -> &[u8] {
    let after_scheme = target.strip_prefix(b"http://").or_else(|| target.strip_prefix(b"https://"));
    after_scheme.map_or(target, |rest| &rest[rest.iter().position(|&byte| byte == b'/').unwrap_or(rest.len())..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scrape_is_known_by_its_path_or_by_either_of_its_headers() {
        let requests = [
            ("/actuator/metrics?all", ("accept", "*/*"), true),
            ("/stats", ("Accept", "application/openmetrics-text;version=1.0.0"), true),
            ("/stats", ("X-Prometheus-Scrape-Timeout-Seconds", "10"), true),
            ("/metrics/cpu?next=/metrics", ("accept", "*/*"), false),
        ];
        for (target, (name, value), is_scrape) in requests {
            let mut arrival = Arrival::new();
            arrival.note_target(target.as_bytes(), &ProxiedPort::default());
            arrival.note_field(name.as_bytes(), value.as_bytes());
            let Shape { request, is_scrape: found, .. } = arrival.shape;
            assert_eq!((request as usize, found), (target.len() + value.len(), is_scrape), "{target}");
        }
    }

    #[test]
    fn a_listed_path_is_known_behind_a_host_too() {
        let port = ProxiedPort { ignore_paths: vec!["/health".into()], ..ProxiedPort::default() };
        for (target, class) in [("http://app/health?x", Class::IgnoredPath), ("http://health", Class::Client)] {
            let mut arrival = Arrival::new();
            arrival.note_target(target.as_bytes(), &port);
            assert_eq!(arrival.class, class, "{target}");
        }
    }
}
