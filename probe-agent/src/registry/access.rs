//! A registry's address and credentials, as they are at this moment.

use crate::{facts::Facts, net::Pem};
use base64::{Engine, prelude::BASE64_STANDARD};
use lull_plan::{Access, Entry};

/// The entry's address with `$(HOST_IP)` filled in. It may list several servers, with commas between them.
pub fn address(entry: &Entry, facts: &Facts) -> String {
    let host = if facts.host_ip.contains(':') { format!("[{}]", facts.host_ip) } else { facts.host_ip.clone() };
    entry.address.replace("$(HOST_IP)", &host).replace(' ', "")
}

pub fn pem(access: &Access, facts: &Facts) -> anyhow::Result<Pem> {
    let Some(tls) = &access.tls else { return Ok(Pem::default()) };
    Ok(Pem {
        ca: tls.ca.as_ref().map(|ca| facts.secret(ca)).transpose()?,
        identity: tls.identity.as_ref().map(|identity| facts.secret_pair(identity)).transpose()?,
    })
}

/// The value of the `Authorization` header, if there are credentials.
pub fn authorization(access: &Access, facts: &Facts) -> anyhow::Result<Option<String>> {
    if let Some(token) = &access.token {
        return Ok(Some(format!("Bearer {}", facts.secret(token)?)));
    }
    let Some(login) = &access.login else { return Ok(None) };
    let (user, password) = facts.secret_pair(login)?;
    Ok(Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))))
}
