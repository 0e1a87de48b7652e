//! An ephemeral node in Curator's format, with the payload that Spring Cloud expects.

use super::{Registry, rest};
use crate::steps::Tools;
use anyhow::Context;
use lull_plan::Entry;
use serde_json::json;
use std::time::{Duration, SystemTime};
use zookeeper_client::{Acl, Acls, AuthId, Client, CreateMode, Error, Permission, TlsOptions};

const SESSION_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Zookeeper {
    entry: Entry,
    tools: Tools,
    servers: String,
    folder: String,
    session: Option<Client>,
}

impl Zookeeper {
    pub fn new(entry: Entry, tools: Tools) -> Self {
        let address = rest::address(&entry, &tools.facts);
        let (servers, root) = address.split_once('/').unwrap_or((&address, "services"));
        Self { servers: servers.into(), folder: format!("/{root}/{}", entry.service), entry, tools, session: None }
    }

    fn node(&self) -> String {
        format!("{}/{}", self.folder, self.tools.facts.instance)
    }

    async fn session(&mut self) -> anyhow::Result<Client> {
        if let Some(session) = self.session.as_ref().filter(|session| !session.state().is_terminated()) {
            return Ok(session.clone());
        }
        let (access, facts) = (&self.entry.access, &self.tools.facts);
        let mut connector = Client::connector().with_session_timeout(SESSION_TIMEOUT).with_fail_eagerly();
        if let Some(login) = &access.login {
            let (user, password) = facts.secrets(login)?;
            connector = connector.with_auth("digest", format!("{user}:{password}").as_bytes());
        }
        let session = if access.tls.is_some() {
            let pem = rest::pem(access, facts)?;
            let mut tls = TlsOptions::new()
                .with_pem_ca(&pem.ca.unwrap_or_default())
                .ok()
                .context("tls.ca holds no PEM certificate")?;
            if let Some((certificate, key)) = &pem.identity {
                tls = tls
                    .with_pem_identity(certificate, key)
                    .ok()
                    .context("tls.certificate and tls.key are no PEM pair")?;
            }
            connector.with_tls(tls).secure_connect(&self.servers).await
        } else {
            connector.connect(&self.servers).await
        };
        Ok(self.session.insert(session.with_context(|| format!("connecting to {}", self.servers))?).clone())
    }

    /// The session that owns our node, if there is one.
    async fn owner(&mut self) -> anyhow::Result<Option<i64>> {
        Ok(self.session().await?.check_stat(&self.node()).await?.map(|stat| stat.ephemeral_owner))
    }
}

impl Registry for Zookeeper {
    const NAME: &str = "zookeeper";
    const HEARTBEAT: Duration = Duration::from_secs(5);

    async fn enter(&mut self) -> anyhow::Result<()> {
        let (Entry { service, port, metadata, access, .. }, id) =
            (self.entry.clone(), self.tools.facts.instance.clone());
        let mut metadata = metadata;
        metadata.insert("instance_status".into(), "UP".into());
        let instance = json!({
            "name": service,
            "id": id,
            "address": self.tools.dialer.pod_ip,
            "port": port,
            "sslPort": null,
            "payload": {"@class": "org.springframework.cloud.zookeeper.discovery.ZookeeperInstance", "id": id, "name": service, "metadata": metadata},
            "registrationTimeUTC": SystemTime::UNIX_EPOCH.elapsed()?.as_millis(),
            "serviceType": "DYNAMIC",
            "uriSpec": null,
        });
        // With a login, callers may read the entry and only that user may change it.
        let guarded = [Acl::new(Permission::ALL, AuthId::authed()), Acl::new(Permission::READ, AuthId::anyone())];
        let acls = || if access.login.is_some() { Acls::new(&guarded) } else { Acls::anyone_all() };

        let (session, node) = (self.session().await?, self.node());
        session.mkdir(&self.folder, &CreateMode::Persistent.with_acls(acls())).await?;
        // In one step, so that callers never miss a node that an earlier session has left.
        let mut writes = session.new_multi_writer();
        if session.check_stat(&node).await?.is_some() {
            writes.add_delete(&node, None)?;
        }
        writes.add_create(&node, instance.to_string().as_bytes(), &CreateMode::Ephemeral.with_acls(acls()))?;
        writes.commit().await?;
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

    /// A node of an earlier session will go with it.
    async fn renew(&mut self) -> anyhow::Result<bool> {
        let owner = self.owner().await?;
        Ok(owner.is_some() && owner == self.session.as_ref().map(|session| session.session_id().0))
    }
}
