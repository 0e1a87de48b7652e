//! A pod under real gVisor, whose kernel has no `sock_diag`.

use anyhow::Result;
use lull_e2e::{App, Namespace, no_sock_diag};
use serde_json::json;

#[tokio::test]
async fn the_agent_waits_and_drains_by_proc_net() -> Result<()> {
    let (with_lull, control) = (Namespace::new("gvisor").await?, Namespace::new("gvisor-control").await?);
    let class = json!({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "gvisor"}, "handler": "runsc"});
    with_lull.kubectl(&["apply", "-f", "-"], &class.to_string()).await?;
    no_sock_diag::check(&with_lull, &control, App::plain(&[]).with_pod(&json!({"runtimeClassName": "gvisor"}))).await
}
