//! The chart's cert-manager option. cert-manager's images can't be had without a registry, so the test
//! does its two jobs: it fills the Secret that the Certificate names, and sets the caBundle.

use anyhow::Result;
use k8s_openapi::ByteString;
use lull_e2e::{
    App, Namespace,
    cluster::{SYSTEM, run},
    operator::{self, install, is_injected, kubectl},
    until,
};
use serde_json::{Value, json};

fn definition(kind: &str) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}});
    let spec = json!({"group": "cert-manager.io", "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("{plural}.cert-manager.io")}, "spec": spec}).to_string()
}

async fn issue() -> Result<()> {
    let read = async || kubectl(&["get", "certificate", "lull-operator", "-o", "jsonpath={.spec}"]).await.map(Some);
    let spec: Value = serde_json::from_str(&until("the Certificate", read).await?)?;
    let made = rcgen::generate_simple_self_signed([spec["dnsNames"][0].as_str().unwrap().to_owned()])?;
    let files = json!({"tls.crt": made.cert.pem(), "tls.key": made.signing_key.serialize_pem()});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": spec["secretName"], "namespace": SYSTEM}, "stringData": files});
    run(&["kubectl", "apply", "-f", "-"], &secret.to_string()).await?;

    let names =
        kubectl(&["get", "mutatingwebhookconfiguration", "lull-operator", "-o", "jsonpath={.webhooks[*].name}"])
            .await?;
    let bundle = ByteString(made.cert.pem().into());
    let webhooks: Vec<Value> =
        names.split(' ').map(|name| json!({"name": name, "clientConfig": {"caBundle": bundle}})).collect();
    kubectl(&[
        "patch",
        "mutatingwebhookconfiguration",
        "lull-operator",
        "-p",
        &json!({"webhooks": webhooks}).to_string(),
    ])
    .await
    .map(drop)
}

#[tokio::test]
async fn the_operator_serves_and_reloads_a_certificate_that_it_may_not_write() -> Result<()> {
    run(&["kubectl", "apply", "-f", "-"], &["Issuer", "Certificate"].map(definition).concat()).await?;
    kubectl(&["wait", "--for=condition=Established", "crd", "--all"]).await?;
    let issue_once_it_may_not = async {
        let may = async || {
            kubectl(&[
                "auth",
                "can-i",
                "--as=system:serviceaccount:lull-system:lull-operator",
                "get",
                "secret/lull-operator-tls",
            ])
            .await
        };
        until("the new role", async || may().await.map(|_| Some(()))).await?;
        issue().await
    };
    tokio::try_join!(install(&["--set=certificate.certManager.enabled=true"]), issue_once_it_may_not)?;

    issue().await?;
    let namespace = Namespace::new("external").await?;
    until("the renewed certificate", async || {
        Ok(is_injected(&namespace.admit(&App::protected(&[]).pod("p")).await?).then_some(()))
    })
    .await?;
    assert_eq!(operator::sum(&operator::metrics().await?, &["lull_api_writes_total", "certificate"]), 0.0);
    Ok(())
}
