//! An ephemeral node in Curator's format, with the payload that Spring Cloud expects.

use super::{
    access,
    interface::Registry,
    weight::{self, Weight},
};
use crate::{net::Pem, steps::PodAccess};
use anyhow::Context;
use lull_plan::Entry;
use serde_json::{Value, json};
use std::{
    net::IpAddr,
    time::{Duration, SystemTime},
};
use zookeeper_client::{Acl, Acls, AuthId, Client, CreateMode, Error, Permission, TlsOptions};

const SESSION_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Zookeeper {
    entry: Entry,
    pod: PodAccess,
    servers: String,
    folder: String,
    session: Option<Client>,
}

impl Zookeeper {
    pub fn new(entry: Entry, pod: PodAccess) -> Self {
        let address = access::address(&entry, &pod.info);
        let (servers, root) = address.split_once('/').unwrap_or((&address, "services"));
        Self { servers: servers.into(), folder: format!("/{root}/{}", entry.service), entry, pod, session: None }
    }

    fn node(&self) -> String {
        format!("{}/{}", self.folder, self.pod.info.instance)
    }

    /// What the pod's node holds.
    fn instance(&self, weight: Option<Weight>) -> anyhow::Result<String> {
        let Entry { service, port, .. } = &self.entry;
        let id = &self.pod.info.instance;
        let address = self.pod.dialer.pod_ip;
        let mut metadata = weight::metadata(&self.entry, weight);
        metadata.insert("instance_status".into(), "UP".into());
        let instance = json!({
            "name": service,
            "id": id,
            "address": address,
            "port": port,
            "sslPort": null,
            "payload": {"@class": "org.springframework.cloud.zookeeper.discovery.ZookeeperInstance", "id": id, "name": service, "metadata": metadata},
            "registrationTimeUTC": SystemTime::UNIX_EPOCH.elapsed()?.as_millis(),
            "serviceType": "DYNAMIC",
            "uriSpec": uri_spec(address),
        });
        Ok(instance.to_string())
    }

    /// Returns the session, after opening one if there is none that lives.
    async fn session(&mut self) -> anyhow::Result<Client> {
        if let Some(session) = self.session.as_ref().filter(|session| !session.state().is_terminated()) {
            return Ok(session.clone());
        }
        let session = self.connect().await?;
        self.session = Some(session.clone());
        Ok(session)
    }

    async fn connect(&self) -> anyhow::Result<Client> {
        let access = &self.entry.access;
        let mut connector = Client::connector().with_session_timeout(SESSION_TIMEOUT).with_fail_eagerly();
        if let Some(login) = &access.login {
            let (user, password) = self.pod.info.secret_pair(login)?;
            connector = connector.with_auth("digest", format!("{user}:{password}").as_bytes());
        }
        let connected = if access.tls.is_some() {
            let tls = tls_options(access::pem(access, &self.pod.info)?)?;
            connector.with_tls(tls).secure_connect(&self.servers).await
        } else {
            connector.connect(&self.servers).await
        };
        connected.with_context(|| format!("connecting to {}", self.servers))
    }

    /// The ID of the session that owns the pod's node, if the node exists.
    async fn owner(&mut self) -> anyhow::Result<Option<i64>> {
        let stat = self.session().await?.check_stat(&self.node()).await?;
        Ok(stat.map(|stat| stat.ephemeral_owner))
    }
}

/// Curator's form of `{scheme}://{address}:{port}`, from which Spring's callers make `getUri()`.
fn uri_spec(address: IpAddr) -> Value {
    let (before, after) = if address.is_ipv6() { ("://[", "]:") } else { ("://", ":") };
    let parts = [("scheme", true), (before, false), ("address", true), (after, false), ("port", true)];
    json!({"parts": parts.map(|(value, variable)| json!({"value": value, "variable": variable}))})
}

/// The parser's own errors are dropped, because they could quote the key.
fn tls_options(pem: Pem) -> anyhow::Result<TlsOptions> {
    let ca = pem.ca.unwrap_or_default();
    let tls = TlsOptions::new().with_pem_ca(&ca).ok().context("tls.ca holds no PEM certificate")?;
    let Some((certificate, key)) = &pem.identity else { return Ok(tls) };
    tls.with_pem_identity(certificate, key).ok().context("tls.certificate and tls.key are no PEM pair")
}

impl Registry for Zookeeper {
    const NAME: &str = "zookeeper";
    const HEARTBEAT: Duration = Duration::from_secs(5);

    async fn enter(&mut self, weight: Option<Weight>) -> anyhow::Result<()> {
        let instance = self.instance(weight)?;
        let has_login = self.entry.access.login.is_some();
        // With a login, callers may read the entry and only that user may change it.
        let guarded = [Acl::new(Permission::ALL, AuthId::authed()), Acl::new(Permission::READ, AuthId::anyone())];
        let acls = || if has_login { Acls::new(&guarded) } else { Acls::anyone_all() };

        let session = self.session().await?;
        let node = self.node();
        session.mkdir(&self.folder, &CreateMode::Persistent.with_acls(acls())).await?;
        // A node that an earlier session has left is replaced in one transaction, so that callers never miss it.
        let mut writes = session.new_multi_writer();
        if session.check_stat(&node).await?.is_some() {
            writes.add_delete(&node, None)?;
        }
        writes.add_create(&node, instance.as_bytes(), &CreateMode::Ephemeral.with_acls(acls()))?;
        writes.commit().await?;
        Ok(())
    }

    /// The node stays, since a caller that watches it would see a new one as a removal.
    async fn reweigh(&mut self, weight: Weight) -> anyhow::Result<()> {
        let instance = self.instance(Some(weight))?;
        self.session().await?.set_data(&self.node(), instance.as_bytes(), None).await?;
        Ok(())
    }

    async fn leave(&mut self) -> anyhow::Result<()> {
        match self.session().await?.delete(&self.node(), None).await {
            Ok(()) | Err(Error::NoNode) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    async fn is_listed(&mut self) -> anyhow::Result<bool> {
        Ok(self.owner().await?.is_some())
    }

    /// A node of an earlier session doesn't count, because it will go when that session expires.
    async fn renew(&mut self) -> anyhow::Result<bool> {
        let owner = self.owner().await?;
        Ok(owner.is_some() && owner == self.session.as_ref().map(|session| session.session_id().0))
    }
}
