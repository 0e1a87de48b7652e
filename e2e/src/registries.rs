//! Real service registries, each as the pod and the Service `registry`.

use crate::{json::merged, namespace::Namespace};
use anyhow::{Result, bail};
use serde_json::{Value, json};
use std::time::Duration;
use url::form_urlencoded::Serializer;

pub const USER: &str = "lull";
/// The password has characters that a form and a URL must escape.
pub const PASSWORD: &str = "s3cret&p=a+ss%";

const ZOOKEEPER_SETTINGS: &str = "dataDir=/dev/shm/zookeeper
clientPort=2181
secureClientPort=2281
serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory
ssl.keyStore.location=/access/pair.pem
ssl.trustStore.location=/access/ca.pem
ssl.hostnameVerification=false
";
/// r-nacos has no TLS of its own.
const NACOS_FRONT_SETTINGS: &str = "daemon off; pid /dev/shm/nginx.pid; events {}
http {
  access_log off; client_body_temp_path /dev/shm/body; proxy_temp_path /dev/shm/proxy;
  fastcgi_temp_path /dev/shm/fastcgi; uwsgi_temp_path /dev/shm/uwsgi; scgi_temp_path /dev/shm/scgi;
  server {
    listen 8443 ssl; ssl_certificate /access/crt; ssl_certificate_key /access/key;
    ssl_client_certificate /access/ca.pem; ssl_verify_client on;
    location / { proxy_pass http://registry:8848; }
  }
}";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Consul,
    Eureka,
    Zookeeper,
    Nacos,
}

impl Kind {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Starts one that anybody may call.
    pub async fn start(self, namespace: &Namespace) -> Result<Value> {
        match self {
            Self::Consul => start_consul(namespace, &[], &json!({})).await,
            Self::Eureka => java(namespace, "registry", "eureka", &[], 8761).await,
            Self::Zookeeper => java(namespace, "registry", "zookeeper", &[], 2181).await,
            Self::Nacos => start_nacos(namespace, false).await,
        }
    }

    /// A policy that lists the pod as `app` in the registry of `start`.
    pub fn policy(self) -> Value {
        let address = match self {
            Self::Consul => "http://registry:8500",
            Self::Eureka => "http://registry:8761/eureka",
            Self::Zookeeper => "registry:2181",
            Self::Nacos => "http://registry:8848",
        };
        json!({"registry": {self.name(): {"address": address, "service": "app"}}})
    }

    /// Starts one that asks for TLS, a client certificate and credentials. Returns its pod, and a policy that it lets in.
    pub async fn start_guarded(self, namespace: &Namespace) -> Result<(Value, Value)> {
        namespace.set_secret("access", &access_files()?).await?;
        let mounted = json!({"volumeMounts": [{"name": "access", "mountPath": "/access"}]});
        let with_arguments = |arguments: &[&str]| merged(json!({"args": arguments}), &mounted);
        let (pod, address) = match self {
            Self::Consul => {
                let settings = r#"-hcl=ports { https = 8501 }
                    acl { enabled = true, default_policy = "deny", tokens { master = "root" } }
                    ca_file = "/access/ca.pem", cert_file = "/access/crt", key_file = "/access/key"
                    verify_incoming_https = true"#;
                (start_consul(namespace, &[settings], &mounted).await?, "https://registry:8501")
            }
            Self::Eureka => {
                let changes = with_arguments(&[
                    "@/apps/eureka-guarded",
                    "--server.ssl.certificate=/access/crt",
                    "--server.ssl.certificate-private-key=/access/key",
                    "--server.ssl.trust-certificate=/access/ca.pem",
                    "--server.ssl.client-auth=need",
                    &format!("--spring.security.user.name={USER}"),
                    &format!("--spring.security.user.password={PASSWORD}"),
                ]);
                (namespace.serve("registry", "java", &changes, &[8761]).await?, "https://registry:8761/eureka")
            }
            Self::Zookeeper => {
                let changes = with_arguments(&["@/apps/zookeeper-guarded"]);
                (namespace.serve("registry", "java", &changes, &[2281, 2181]).await?, "registry:2281")
            }
            Self::Nacos => {
                let pod = start_nacos_with_its_user(namespace).await?;
                let front =
                    merged(json!({"command": ["/nginx", "-e", "stderr", "-c", "/access/nginx.conf"]}), &mounted);
                namespace.serve("front", "nginx", &front, &[8443]).await?;
                (pod, "https://front:8443/nacos")
            }
        };
        let tls = json!({"ca": access("ca.pem"), "certificate": access("crt"), "key": access("key")});
        let credentials = match self {
            Self::Consul => json!({"token": access("token")}),
            Self::Eureka | Self::Zookeeper | Self::Nacos => {
                json!({"username": access("user"), "password": access("password")})
            }
        };
        let entry = merged(json!({"address": address, "tls": tls}), &credentials);
        Ok((pod, self.with_entry(self.policy(), &entry)))
    }

    /// The policy, with these changes to its entry.
    pub fn with_entry(self, policy: Value, changes: &Value) -> Value {
        merged(policy, &json!({"registry": {self.name(): changes}}))
    }
}

/// A key of the Secret of `start_guarded`. `other-ca` and `wrong` are not what the registry has.
pub fn access(key: &str) -> Value {
    json!({"name": "access", "key": key})
}

/// Starts one of the Java image's apps.
pub async fn java(namespace: &Namespace, name: &str, app: &str, options: &[&str], port: u16) -> Result<Value> {
    let argument_file = format!("@/apps/{app}");
    namespace.serve(name, "java", &json!({"args": ([&[argument_file.as_str()], options].concat())}), &[port]).await
}

async fn start_consul(namespace: &Namespace, options: &[&str], changes: &Value) -> Result<Value> {
    let arguments = [&["agent", "-dev", "-client=0.0.0.0", "-bind=127.0.0.1"], options].concat();
    namespace.serve("registry", "consul", &merged(json!({"args": arguments}), changes), &[8500, 8501]).await
}

async fn start_nacos(namespace: &Namespace, asks_for_login: bool) -> Result<Value> {
    let variables = [
        ("RNACOS_DATA_DIR", "/dev/shm/nacos"),
        ("RNACOS_ENABLE_OPEN_API_AUTH", &asks_for_login.to_string()),
        ("RNACOS_INIT_ADMIN_USERNAME", USER),
        ("RNACOS_INIT_ADMIN_PASSWORD", PASSWORD),
        // A test outlasts several tokens.
        ("RNACOS_API_LOGIN_TIMEOUT", "30"),
        ("RNACOS_API_LOGIN_ONE_MINUTE_LIMIT", "1000"),
    ];
    let env = variables.map(|(name, value)| json!({"name": name, "value": value}));
    namespace.serve("registry", "nacos", &json!({"env": env}), &[8848, 9848]).await
}

/// r-nacos tries to create its user half a second after it starts, and at most once more ten seconds later. If it has
/// not elected itself by then, it never lets anybody in.
async fn start_nacos_with_its_user(namespace: &Namespace) -> Result<Value> {
    let form = Serializer::new(String::new()).extend_pairs([("username", USER), ("password", PASSWORD)]).finish();
    let login = format!("/nacos/v1/auth/login?{form}");
    for _ in 0..3 {
        let pod = start_nacos(namespace, true).await?;
        for _ in 0..15 {
            if namespace.call_by("POST", &pod, 8848, &login, None).await?.0 == 200 {
                return Ok(pod);
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        namespace.end(&pod).await?;
    }
    bail!("r-nacos has not created its user in three starts")
}

fn access_files() -> Result<Value> {
    let authority = |name: &str| {
        let mut params = rcgen::CertificateParams::default();
        params.distinguished_name.push(rcgen::DnType::CommonName, name);
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        rcgen::CertifiedIssuer::self_signed(params, rcgen::KeyPair::generate()?)
    };
    let ca = authority("ours")?;
    let key = rcgen::KeyPair::generate()?;
    let certificate = rcgen::CertificateParams::new(["registry", "front"].map(String::from))?.signed_by(&key, &ca)?;
    Ok(json!({
        "ca.pem": ca.pem(),
        "other-ca": authority("other")?.pem(),
        "crt": certificate.pem(),
        "key": key.serialize_pem(),
        "pair.pem": key.serialize_pem() + &certificate.pem(),
        "token": "root",
        "user": USER,
        "password": PASSWORD,
        "wrong": "guess",
        "zoo.cfg": ZOOKEEPER_SETTINGS,
        "nginx.conf": NACOS_FRONT_SETTINGS,
    }))
}
