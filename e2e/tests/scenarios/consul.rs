//! An entry that the agent owns, in a real Consul. The other registries need Java, and are among
//! the frameworks' tests.

use anyhow::Result;
use lull_e2e::{App, Namespace, cluster, has_condition, merged};
use lull_plan::WaitEnd;
use serde_json::{Value, json};

async fn start_consul(namespace: &Namespace, options: &[&str], changes: &Value) -> Result<Value> {
    let arguments = [&["agent", "-dev", "-client=0.0.0.0", "-bind=127.0.0.1"], options].concat();
    namespace.serve("registry", "consul", &merged(json!({"args": arguments}), changes), &[8500, 8501]).await
}

fn policy(changes: &Value) -> Value {
    let consul =
        json!({"address": "http://registry:8500", "service": "app", "tags": ["v1"], "metadata": {"zone": "a \"b\""}});
    merged(json!({"registry": {"consul": consul, "callerLag": "3s"}}), changes)
}

async fn listed(namespace: &Namespace, consul: &Value, pod: &Value, wanted: bool) -> Result<String> {
    let id = format!("\"{}.{}\"", pod["metadata"]["name"].as_str().unwrap(), namespace.name);
    namespace
        .page_when(consul, 8500, "/v1/health/service/app?passing&token=root", |status, page| {
            status == 200 && page.contains(&id) == wanted
        })
        .await
}

#[tokio::test]
async fn the_entry_follows_readiness_the_annotation_and_restarts_and_goes_before_any_other_step() -> Result<()> {
    let namespace = Namespace::new("consul").await?;
    let consul = start_consul(&namespace, &[], &json!({})).await?;
    // It fails, and is reported, if the entry has gone by then.
    let look = json!({"http": {"method": "GET", "host": "registry", "port": 8500, "path": format!("/v1/agent/service/listed.{}", namespace.name)}});
    namespace.set_policy("default", &policy(&json!({"shutdown": {"onStop": [look]}}))).await?;
    let pod = namespace.ready(&namespace.apply(&App::protected(&[]).pod("listed")).await?).await?;
    let service = &serde_json::from_str::<Value>(&listed(&namespace, &consul, &pod, true).await?)?[0]["Service"];
    assert_eq!(
        json!([service["Address"], service["Port"], service["Tags"], service["Meta"]]),
        json!([pod["status"]["podIP"], 8080, ["v1"], {"zone": "a \"b\""}])
    );

    for (path, wanted) in [("/break/ready", false), ("/mend", true)] {
        namespace.call(&pod, 8080, path, None).await?;
        listed(&namespace, &consul, &pod, wanted).await?;
    }
    for (annotation, wanted) in [("lull.dev/out-of-service=true", false), ("lull.dev/out-of-service-", true)] {
        namespace.kubectl(&["annotate", "pod", "listed", annotation], "").await?;
        listed(&namespace, &consul, &pod, wanted).await?;
        namespace.pod_when(&pod, "as annotated", |pod| has_condition(pod, "Ready") == wanted).await?;
        assert_eq!(namespace.call(&pod, 5855, "/readyz", None).await?.1.contains("OUT_OF_SERVICE"), !wanted);
    }
    // In development mode it keeps nothing.
    cluster::signal_container(&consul, "registry", "KILL").await?;
    namespace
        .pod_when(&consul, "restarted", |consul| cluster::container_status(consul, "registry")["restartCount"] == 1)
        .await?;
    listed(&namespace, &consul, &pod, true).await?;
    cluster::signal_container(&pod, "app", "KILL").await?;
    namespace
        .pod_when(&pod, "Ready again", |pod| {
            cluster::container_status(pod, "app")["restartCount"] == 1 && has_condition(pod, "Ready")
        })
        .await?;
    listed(&namespace, &consul, &pod, true).await?;

    let report = namespace.end(&pod).await?.report()?;
    assert!(
        matches!(&report.failed_steps.first[..], [step] if step.starts_with("onStop[0]") && step.ends_with("404")),
        "{report:?}"
    );
    listed(&namespace, &consul, &pod, false).await.map(drop)
}

#[tokio::test]
async fn a_registry_that_is_down_blocks_a_start_and_one_that_hangs_does_not_hold_a_stop() -> Result<()> {
    let namespace = Namespace::new("consul-down").await?;
    namespace.set_policy("default", &policy(&json!({}))).await?;
    let pod = namespace.apply(&App::protected(&[]).pod("listed")).await?;
    namespace
        .agent_when(&pod, "the registry to be named", |status| {
            status["blockers"].to_string().contains("consul: resolving registry")
        })
        .await?;
    let consul = start_consul(&namespace, &[], &json!({})).await?;
    namespace.ready(&pod).await?;

    cluster::signal_container(&consul, "registry", "STOP").await?;
    let exit = namespace.end(&pod).await?;
    assert_eq!(exit.exit_code("app"), Some(0));
    assert!(namespace.event("DrainCutShort").await?.contains("deregistration: consul: no answer within 5s"));
    Ok(())
}

#[tokio::test]
async fn a_pod_that_is_deleted_in_a_stage_leaves_at_once_and_was_never_registered() -> Result<()> {
    let namespace = Namespace::new("consul-never").await?;
    start_consul(&namespace, &[], &json!({})).await?;
    let stages = json!([{"name": "never", "checks": [{"httpGet": {"path": "/absent"}}]}]);
    namespace
        .set_policy("default", &policy(&json!({"startup": {"stages": stages}, "registry": {"callerLag": "1h"}})))
        .await?;
    let pod = namespace.apply(&App::protected(&[]).pod("starting")).await?;
    namespace.agent_when(&pod, "the stage", |status| status["blockers"].to_string().contains("404")).await?;

    assert_eq!(namespace.end(&pod).await?.report()?.wait_ended, Some(WaitEnd::NeverServed));
    let log = namespace.kubectl(&["logs", "registry"], "").await?.stdout;
    assert!(log.contains("/v1/agent/service/starting") && !log.contains("/v1/agent/service/register"), "{log}");
    Ok(())
}

#[tokio::test]
async fn a_token_and_certificates_come_from_secrets_and_a_server_that_is_not_trusted_gets_nothing() -> Result<()> {
    let namespace = Namespace::new("consul-tls").await?;
    let authority = |name: &str| {
        let mut params = rcgen::CertificateParams::default();
        params.distinguished_name.push(rcgen::DnType::CommonName, name);
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        rcgen::CertifiedIssuer::self_signed(params, rcgen::KeyPair::generate()?)
    };
    let ca = authority("ours")?;
    let key = rcgen::KeyPair::generate()?;
    let certificate = rcgen::CertificateParams::new(["registry".to_owned()])?.signed_by(&key, &ca)?;
    let files = json!({"ca": ca.pem(), "other-ca": authority("other")?.pem(), "crt": certificate.pem(), "key": key.serialize_pem(), "token": "root", "wrong": "guess"});
    namespace.set_secret("access", &files).await?;

    let settings = r#"-hcl=ports { https = 8501 }
        acl { enabled = true, default_policy = "deny", tokens { master = "root" } }
        ca_file = "/access/ca", cert_file = "/access/crt", key_file = "/access/key", verify_incoming_https = true"#;
    let mounted = json!({"volumeMounts": [{"name": "access", "mountPath": "/access"}]});
    let consul = start_consul(&namespace, &[settings], &mounted).await?;
    let from = |key: &str| json!({"name": "access", "key": key});
    let cases = [
        ("good", "ca", "token", None),
        ("untrusted", "other-ca", "token", Some("UnknownIssuer")),
        ("denied", "ca", "wrong", Some("403")),
    ];
    for (name, ca, token, blocker) in cases {
        let tls = json!({"ca": from(ca), "certificate": from("crt"), "key": from("key")});
        let secure =
            json!({"registry": {"consul": {"address": "https://registry:8501", "token": from(token), "tls": tls}}});
        namespace.set_policy(name, &policy(&secure)).await?;
        let pod = namespace.apply(&App::plain(&[]).policy(name).pod(name)).await?;
        match blocker {
            Some(words) => {
                drop(namespace.agent_when(&pod, words, |status| status["blockers"].to_string().contains(words)).await?)
            }
            None => drop(namespace.ready(&pod).await?),
        }
        listed(&namespace, &consul, &pod, blocker.is_none()).await?;
    }
    Ok(())
}
