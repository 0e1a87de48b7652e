//! The rules that send a port's connections to the proxy, and let the proxy call the app from each client's address.

use super::steps::{Field, Step};
use netlink_packet_netfilter::nftables::InetHookNumber;
use std::str::FromStr;

/// The proxy marks its calls to the app with this time to live, which takes no privilege. No router would pass one on.
pub const POSING_TTL: u8 = 1;

#[derive(Clone, Copy, Debug)]
pub struct Redirection {
    app_port: u16,
    listen_port: u16,
}

/// A chain of the type `nat`, which sees only the first packet of each connection.
pub struct Chain {
    pub name: &'static str,
    pub hook: InetHookNumber,
    pub priority: i32,
    pub rules: Vec<Vec<Step>>,
}

pub fn chains(ports: &[Redirection]) -> [Chain; 3] {
    let each = |rule: fn(Redirection) -> Vec<Step>| ports.iter().copied().map(rule).collect();
    let inbound = ports.iter().flat_map(|port| port.inbound()).collect();
    [
        // The usual priority is -100 and the first chain to translate wins, so a mesh's own redirect is never gone round.
        Chain { name: "to-proxy", hook: InetHookNumber::PreRouting, priority: -90, rules: inbound },
        Chain { name: "to-app", hook: InetHookNumber::LocalOut, priority: -110, rules: each(Redirection::to_app) },
        Chain {
            name: "as-client",
            hook: InetHookNumber::PostRouting,
            priority: 90,
            rules: each(Redirection::as_client),
        },
    ]
}

impl Redirection {
    /// A connection from outside is redirected only while both the app and the proxy listen. So a closed port refuses it,
    /// as a TCP probe expects, and an agent that is down takes nothing with it. The pod's own calls never come this way.
    fn inbound(self) -> [Vec<Step>; 2] {
        let Self { app_port, listen_port } = self;
        let is_new = [Step::IsTcp, Step::PortIs(app_port), Step::IsSyn, Step::IsForThisPod];
        // The kernel finds a socket only by the packet's own port, so the packet is given the proxy's for a moment.
        let begin_trial = [Step::HasSocket, Step::SetPort(listen_port)];
        let redirect = [Step::HasSocket, Step::SetPort(app_port), Step::ChangeDestination(None, listen_port)];
        let end_trial =
            vec![Step::IsTcp, Step::PortIs(listen_port), Step::WasForPort(app_port), Step::SetPort(app_port)];
        [[&is_new[..], &begin_trial, &redirect].concat(), end_trial]
    }

    /// The proxy calls the client's address, from the one that the client called. This sends that to the app instead.
    fn to_app(self) -> Vec<Step> {
        let turn_round = Step::ChangeDestination(Some(Field::SourceAddress), self.app_port);
        vec![Step::TtlIs(POSING_TTL), Step::IsTcp, Step::PortIs(self.listen_port), turn_round]
    }

    fn as_client(self) -> Vec<Step> {
        let pose = Step::ChangeSource(Field::FirstDestinationAddress);
        vec![
            Step::TtlIs(POSING_TTL),
            Step::IsTcp,
            Step::PortIs(self.app_port),
            Step::WasForPort(self.listen_port),
            pose,
        ]
    }
}

impl FromStr for Redirection {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let (app_port, listen_port) = text.split_once('=').ok_or_else(|| anyhow::anyhow!("write PORT=PROXY-PORT"))?;
        Ok(Self { app_port: app_port.parse()?, listen_port: listen_port.parse()? })
    }
}
