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
    let hang = async {
        namespace.wait("the rollout", async || Ok((namespace.app_pods().len() > 1).then_some(()))).await?;
        signal("STOP").await
    };
    let arguments = ["verify", "deploy/app", "-n", &namespace.name, "--path=/work", "--rate=400", "--yes"];
    let (verified, hung) = tokio::join!(plugin(&arguments, ""), hang);
    signal("CONT").await.and(hung)?;
    let (code, verdict, errors) = verified?;
    ensure!(code == 0, "{errors}{verdict}");
    Ok(())
}
