//! Lull's custom resources. Field comments become the text of `kubectl explain`.
//!
//! No field has a default in the schema, so a stored policy always tells set from unset.

mod action;
mod agent;
mod callers;
mod check;
mod duration;
mod effective;
pub mod helm;
mod lag_record;
mod layers;
pub mod manifest;
mod offline;
mod policy;
mod port;
mod presets;
mod proxy;
mod registry;
mod request;
mod schema;
mod scope;
mod shutdown;
mod startup;
mod status;

pub use action::{Action, Exec, Signal, SignalName, Target};
pub use agent::{Agent, InvalidResources, LogLevel, Resources, amount};
pub use callers::{InvalidNetwork, MeshTraffic, Network, Recognition};
pub use check::{Check, Grpc, Metric, TcpSocket};
pub use duration::Duration;
pub use effective::{EffectivePolicy, Source};
pub use lag_record::{LagRecord, LagRecordSpec, LagRecordStatus, STOPS_KEPT, StopRecord};
pub use offline::check_policy;
pub use policy::{
    GracefulPolicy, GracefulPolicySpec, HistoryUse, InvalidPolicy, LARGEST_SPEC, Mode, READY_GATE, definition,
};
pub use port::Port;
pub use presets::Preset;
pub use proxy::{ClientAddress, Protocol, Proxy};
pub use registry::{Access, Actuator, Dubbo, Entry, Nacos, Registry, RegistryKind, Tls};
pub use request::{Header, Method, Request, Scheme, SecretKeyRef};
pub use scope::{Scope, cluster_definition};
pub use shutdown::{ExistingHook, Helpers, MARGIN, Pauses, Shutdown, Subscriptions, WithoutSuccessor};
pub use startup::{Stage, Startup, Warmup};
pub use status::{Condition, GracefulPolicyStatus, LastDrain, Pods};
