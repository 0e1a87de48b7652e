//! `lull-agent redirect`: the init container that sends a pod's ports to the proxy.

use crate::redirect::{Family, Redirection, install};
use lull_plan::names::POD_IPS_VARIABLE;
use std::{fs, net::IpAddr, path::PathBuf};

#[derive(clap::Args)]
pub struct Redirect {
    /// Each as PORT=PROXY-PORT.
    #[arg(required = true)]
    ports: Vec<Redirection>,
    /// The pod's addresses, which say whether it has IPv4, IPv6 or both.
    #[arg(long, env = POD_IPS_VARIABLE, value_delimiter = ',', required = true)]
    pod_ips: Vec<IpAddr>,
    /// Where a refusal is told.
    #[arg(long, default_value = "/dev/termination-log")]
    termination_log: PathBuf,
}

impl Redirect {
    /// This can't fail, because the pod must start all the same. Its traffic then goes straight to the app.
    pub fn run(self) {
        let families = self.pod_ips.iter().map(|ip| if ip.is_ipv4() { Family::Ipv4 } else { Family::Ipv6 }).collect();
        if let Err(error) = install(&self.ports, &families) {
            eprintln!("lull-agent: the kernel refused the redirect, so traffic goes round the proxy: {error:#}");
            if let Err(error) = fs::write(&self.termination_log, format!("{error:#}")) {
                eprintln!("lull-agent: can't write {}: {error}", self.termination_log.display());
            }
        }
    }
}
