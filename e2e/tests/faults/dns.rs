//! The cluster's DNS, whose faults are not a rollout's.

use anyhow::{Result, ensure};
use lull_e2e::{
    App, Namespace,
    cluster::signal_part,
    operator::{install, plugin},
};

#[tokio::test]
async fn verify_blames_no_rollout_for_a_dns_server_that_hangs() -> Result<()> {
    install(&[]).await?;
    let namespace = Namespace::new("verify-dns").await?;
    namespace.deploy(&App::protected(&[])).await?;
    let signal = async |signal| signal_part("node-1", "coredns", signal).await;
    // It hangs from the start, since the load would ride out a later hang on the addresses that it had found.
    signal("STOP").await?;
    let arguments = ["verify", "deploy/app", "-n", &namespace.name, "--path=/work", "--rate=400", "--yes"];
    let verified = plugin(&arguments, "").await;
    signal("CONT").await?;
    let (code, verdict, errors) = verified?;
    ensure!(code == 0, "{errors}{verdict}");
    Ok(())
}
