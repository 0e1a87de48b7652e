//! The labels and annotations that the operator reads and writes.

pub use lull_resolve::POLICY;

/// The policy name that opts out.
pub const NO_POLICY: &str = "none";
/// The policy name that needs no object.
pub const DEFAULT_POLICY: &str = "default";

/// On a template, the value that was copied from its workload.
pub const POLICY_COPIED: &str = "lull.dev/policy-copied";
/// The label of every injected pod.
pub const INJECTED: &str = "lull.dev/injected";
/// On an injected pod, the policy and the settings that it was injected from.
pub const REVISION: &str = "lull.dev/revision";
/// On a pod that was admitted under `mode: Observe`.
pub const OBSERVED: &str = "lull.dev/observed";
/// On a running pod, its `Brief` as JSON. A pod has none unless that says something.
pub const BRIEF: &str = "lull.dev/brief";
/// On a pod between Lull's early webhook and its main one, its readiness probes as they were written, as JSON.
pub const PROVISIONAL: &str = "lull.dev/provisional";
/// On the webhook's configuration, the chart's settings as JSON, for `kubectl lull`.
pub const SETTINGS: &str = "lull.dev/settings";
/// On the webhook's configuration, the chart's `webhook.missingPolicy`, for `kubectl lull`.
pub const MISSING_POLICY: &str = "lull.dev/missing-policy";
/// On the webhook's configuration, what the chart allows of a policy as JSON, for `kubectl lull`.
pub const ALLOWANCES: &str = "lull.dev/allowances";
/// On a pod that its policy doesn't fit, what it goes without and why, in words.
pub const LEFT_OUT: &str = "lull.dev/left-out";
/// On such a pod, `"true"` if that is only the proxy of a cluster's policy, for want of its port.
pub const LEFT_OUT_EXPECTED: &str = "lull.dev/left-out-expected";
/// On a pod that opted in and was left alone, the reason in words.
pub const SKIPPED: &str = "lull.dev/skipped";
/// On such a pod, the reason as a `SkipCode`.
pub const SKIP_REASON: &str = "lull.dev/skip-reason";
/// Marks the dry run that shows that the webhook answers: a label on the way in, an annotation back.
pub const PING: &str = "lull.dev/ping";
/// On a running pod, `"true"` takes it out of its Services and its registry.
pub const OUT_OF_SERVICE: &str = "lull.dev/out-of-service";
/// On a pod with a warm-up, the port at which its agent tells the result.
pub const WARMUP_PORT: &str = "lull.dev/warmup-port";
/// On a pod with a proxy: a label, and an annotation that gives each port that is taken by name as `name=number`.
pub const PROXIED: &str = "lull.dev/proxied";
/// On such a pod, the proxy's own number for each port, in the same form.
pub const PROXY_PORTS: &str = "lull.dev/proxy-ports";
/// On a pod with a proxy, the numbers of the ports that are redirected to it.
pub const REDIRECTED: &str = "lull.dev/redirected";
/// On a pod whose ports are not redirected though the chart asks for that, the reason in words.
pub const NOT_REDIRECTED: &str = "lull.dev/not-redirected";
