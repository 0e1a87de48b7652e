//! Hands the rules to the kernel in one transaction, so that it takes all of them or none.

use super::{
    rules::{Chain, Redirection, chains},
    steps::Family,
};
use netlink_packet_core::{NLM_F_ACK, NLM_F_APPEND, NLM_F_CREATE, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_netfilter::{
    NetfilterHeader, NetfilterMessage, NetfilterProtoFamily,
    nftables::{
        ChainAttribute, ChainMessage, Hook, NfTablesMessage, RuleAttribute, RuleMessage, TableAttribute, TableMessage,
    },
    none::ControlMessage,
};
use netlink_sys::{Socket, protocols::NETLINK_NETFILTER};
use socket2::SockRef;
use std::{collections::BTreeSet, time::Duration};

const TABLE: &str = "lull";
/// A kernel that only mimics Linux may take the request and never answer.
const ANSWER_LIMIT: Duration = Duration::from_secs(5);

type Message = NetlinkMessage<NetfilterMessage>;

/// Replaces whatever an earlier call has installed.
pub fn install(ports: &[Redirection], families: &BTreeSet<Family>) -> anyhow::Result<()> {
    let mut changes: Vec<Message> = families.iter().flat_map(|&family| table(ports, family)).collect();
    // The kernel tells of each error in any case. An answer to every change could overflow the socket.
    if let Some(last) = changes.last_mut() {
        last.header.flags |= NLM_F_ACK;
    }
    let batch = [control(ControlMessage::BatchBegin)].into_iter().chain(changes);
    let batch: Vec<u8> = batch.chain([control(ControlMessage::BatchEnd)]).flat_map(encode).collect();

    let mut socket = Socket::new(NETLINK_NETFILTER)?;
    socket.bind_auto()?;
    SockRef::from(&socket).set_read_timeout(Some(ANSWER_LIMIT))?;
    socket.send(&batch, 0)?;
    // Errors come before the last change's acknowledgement, so the first answer settles it.
    match Message::deserialize(&socket.recv_from_full()?.0)?.payload {
        NetlinkPayload::Error(answer) if answer.code.is_none() => Ok(()),
        NetlinkPayload::Error(answer) => Err(answer.to_io().into()),
        _ => anyhow::bail!("its answer was no acknowledgement"),
    }
}

fn table(ports: &[Redirection], family: Family) -> Vec<Message> {
    let named = || TableMessage { attributes: vec![TableAttribute::Name(TABLE.into())] };
    // A table must exist to be deleted.
    let emptied =
        [NfTablesMessage::NewTable(named()), NfTablesMessage::DeleteTable(named()), NfTablesMessage::NewTable(named())];
    let filled = chains(ports).into_iter().flat_map(|chain| chain_with_rules(&chain, family));
    let header = NetfilterHeader::new(family.number().into(), 0, 0);
    let in_family = |change: NfTablesMessage| {
        let flags = match change {
            NfTablesMessage::DeleteTable(_) => 0,
            _ => NLM_F_CREATE | NLM_F_APPEND,
        };
        request(NetfilterMessage::new(header.clone(), change), flags)
    };
    emptied.into_iter().chain(filled).map(in_family).collect()
}

fn chain_with_rules(chain: &Chain, family: Family) -> Vec<NfTablesMessage> {
    let attributes = vec![
        ChainAttribute::Table(TABLE.into()),
        ChainAttribute::Name(chain.name.into()),
        ChainAttribute::Type("nat".into()),
        ChainAttribute::Hook(vec![Hook::Number(chain.hook.into()), Hook::Priority(chain.priority.cast_unsigned())]),
    ];
    let rules = chain.rules.iter().map(|steps| {
        let expressions = steps.iter().flat_map(|step| step.expressions(family)).map(Into::into).collect();
        let attributes = vec![
            RuleAttribute::Table(TABLE.into()),
            RuleAttribute::Chain(chain.name.into()),
            RuleAttribute::Expressions(expressions),
        ];
        NfTablesMessage::NewRule(RuleMessage { attributes })
    });
    [NfTablesMessage::NewChain(ChainMessage { attributes })].into_iter().chain(rules).collect()
}

fn control(message: ControlMessage) -> Message {
    let header = NetfilterHeader::new(NetfilterProtoFamily::Unspec, 0, libc::NFNL_SUBSYS_NFTABLES as u16);
    request(NetfilterMessage::new(header, message), 0)
}

fn request(message: NetfilterMessage, flags: u16) -> Message {
    let mut request = Message::from(message);
    request.header.flags = NLM_F_REQUEST | flags;
    request
}

fn encode(mut message: Message) -> Vec<u8> {
    message.finalize();
    let mut bytes = vec![0; message.buffer_len()];
    message.serialize(&mut bytes);
    bytes
}
