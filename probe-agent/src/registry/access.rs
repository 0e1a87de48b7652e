//! A registry's address and credentials, as they are at this moment.

use crate::{net::Pem, pod::PodInfo};
use base64::{Engine, prelude::BASE64_STANDARD};
use lull_plan::{Access, Entry};

/// The entry's address with `$(HOST_IP)` filled in. It may list several servers, with commas between them.
pub fn address(entry: &Entry, info: &PodInfo) -> String {
    let host = if info.host_ip.contains(':') { format!("[{}]", info.host_ip) } else { info.host_ip.clone() };
    entry.address.replace("$(HOST_IP)", &host).replace(' ', "")
}

pub fn pem(access: &Access, info: &PodInfo) -> anyhow::Result<Pem> {
    let Some(tls) = &access.tls else { return Ok(Pem::default()) };
    Ok(Pem {
        ca: tls.ca.as_ref().map(|ca| info.secret(ca)).transpose()?,
        identity: tls.identity.as_ref().map(|identity| info.secret_pair(identity)).transpose()?,
    })
}

/// The value of the `Authorization` header, if there are credentials.
pub fn authorization(access: &Access, info: &PodInfo) -> anyhow::Result<Option<String>> {
    if let Some(token) = &access.token {
        return Ok(Some(format!("Bearer {}", info.secret(token)?)));
    }
    let Some(login) = &access.login else { return Ok(None) };
    let (user, password) = info.secret_pair(login)?;
    Ok(Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))))
}
