//! The real agent and hook, on the real kernel, over loopback. The test is the app and the kubelet.
#![cfg(test)]

mod briefs;
mod diagnosis;
mod drains;
mod exec_probes;
mod hook;
mod kubelet;
mod look;
mod nacos;
mod order;
mod pod;
mod proxied;
mod proxy_errors;
mod proxy_http1;
mod proxy_http2;
mod proxy_memory;
mod proxy_stops;
mod proxy_subscriptions;
mod proxy_unclear;
mod require_version;
mod restarts;
mod run;
mod silences;
