//! Service registries. A kind is one file that implements `Registry`, and an arm in `run`.

mod access;
mod actuator;
mod actuator_consul;
mod consul;
mod dubbo;
mod eureka;
mod follow;
mod interface;
mod nacos;
mod nacos_client;
mod rest;
mod weight;
mod zookeeper;

pub use follow::Wanted;
pub use weight::Weight;

use crate::{
    inbox::Handle,
    lifecycle::{Event, RegistryError},
    steps::PodAccess,
};
use follow::follow;
use lull_plan::Registry as Kind;
use tokio::sync::watch;

/// Keeps the registry as the lifecycle wants it.
#[deny(clippy::wildcard_enum_match_arm, reason = "a new kind must not compile until it is handled")]
pub async fn run(kind: Kind, pod: PodAccess, wanted: watch::Receiver<Wanted>, agent: Handle) {
    let tell = |listed, result: anyhow::Result<()>| {
        agent.tell(Event::Registry {
            listed,
            result: result.map_err(|error| RegistryError { message: format!("{error:#}") }),
        })
    };
    match kind {
        Kind::Consul(entry) => follow(consul::Consul::new(entry, pod), wanted, tell).await,
        Kind::Eureka(entry) => follow(eureka::Eureka::new(entry, pod), wanted, tell).await,
        Kind::Zookeeper(entry) => follow(zookeeper::Zookeeper::new(entry, pod), wanted, tell).await,
        Kind::Actuator(endpoint, access) => follow(actuator::Actuator { endpoint, access, pod }, wanted, tell).await,
        Kind::Nacos(entry, scope) => follow(nacos::Nacos::new(entry, scope, pod), wanted, tell).await,
        Kind::ActuatorOnConsul(entry) => follow(actuator_consul::ActuatorOnConsul::new(entry, pod), wanted, tell).await,
        Kind::Dubbo(port) => follow(dubbo::Dubbo { port, pod }, wanted, tell).await,
    }
}
