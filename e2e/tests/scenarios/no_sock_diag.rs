//! Pods whose kernel refuses `sock_diag`, as under an older SELinux policy. Here a seccomp profile does.

use anyhow::Result;
use lull_e2e::{App, Namespace, cluster, no_sock_diag};
use serde_json::json;

#[tokio::test]
async fn the_agent_waits_and_drains_by_proc_net_and_says_so() -> Result<()> {
    const AF_NETLINK: u8 = 16;
    let profile = json!({
        "defaultAction": "SCMP_ACT_ALLOW",
        "syscalls": [{"names": ["socket"], "action": "SCMP_ACT_ERRNO", "args": [{"index": 0, "value": AF_NETLINK, "op": "SCMP_CMP_EQ"}]}],
    });
    let path = "/var/lib/kubelet/seccomp/no-netlink.json";
    cluster::on_node(&["install", "-D", "/dev/stdin", path], &profile.to_string()).await?;
    let confined =
        json!({"securityContext": {"seccompProfile": {"type": "Localhost", "localhostProfile": "no-netlink.json"}}});
    let (with_lull, control) = (Namespace::new("no-diag").await?, Namespace::new("no-diag-control").await?);
    no_sock_diag::check(&with_lull, &control, App::plain(&[]).with_pod(&confined)).await
}
