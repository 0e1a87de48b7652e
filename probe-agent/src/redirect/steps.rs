//! The steps of a rule, and the expressions of nftables that each stands for.

use netlink_packet_core::DefaultNla;
use netlink_packet_netfilter::nftables::{
    Bitwise, Cmp, DataAttribute, Expressions, Immediate, Meta, MetaKey, Operator, Payload, Register,
};

const NETWORK_HEADER: u32 = 1;
const TRANSPORT_HEADER: u32 = 2;
/// The offsets of a TCP header's fields.
const DESTINATION_PORT: u32 = 2;
const FLAGS: u32 = 13;
const SYN: u8 = 0x02;
const ACK: u8 = 0x10;

// The crate has no types for four kinds of expression. These numbers are from Linux's `nf_tables.h`.
const NFTA_CT_DREG: u16 = 1;
const NFTA_CT_KEY: u16 = 2;
const NFTA_CT_DIRECTION: u16 = 3;
const IP_CT_DIR_ORIGINAL: u8 = 0;
const NFTA_FIB_DREG: u16 = 1;
const NFTA_FIB_RESULT: u16 = 2;
const NFTA_FIB_FLAGS: u16 = 3;
const NFT_FIB_RESULT_ADDRTYPE: u32 = 3;
const NFTA_FIB_F_DADDR: u32 = 2;
const NFTA_NAT_TYPE: u16 = 1;
const NFTA_NAT_FAMILY: u16 = 2;
const NFTA_NAT_REG_ADDR_MIN: u16 = 3;
const NFTA_NAT_REG_PROTO_MIN: u16 = 5;
const NFTA_SOCKET_KEY: u16 = 1;
const NFTA_SOCKET_DREG: u16 = 2;
const NFT_SOCKET_TRANSPARENT: u32 = 0;

const VALUE: Register = Register::Reg1;
const ADDRESS: Register = Register::Reg2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Ipv4,
    Ipv6,
}

/// A test that fails ends its rule.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    IsTcp,
    IsSyn,
    TtlIs(u8),
    /// The packet's destination port.
    PortIs(u16),
    /// The destination port with which the connection began.
    WasForPort(u16),
    IsForThisPod,
    /// Some socket would take the packet as it now stands.
    HasSocket,
    /// Writes the destination port into this one packet. The checksum stays, so a later step must write it back.
    SetPort(u16),
    /// Translates the whole connection's destination port, and its address if one is given.
    ChangeDestination(Option<Field>, u16),
    ChangeSource(Field),
}

#[derive(Clone, Copy, Debug)]
pub enum Field {
    SourceAddress,
    /// The destination address with which the connection began.
    FirstDestinationAddress,
}

impl Step {
    pub fn expressions(self, family: Family) -> Vec<Expressions> {
        match self {
            Self::IsTcp => {
                let protocol = Expressions::Meta(vec![Meta::Key(MetaKey::L4Proto), Meta::DestinationRegister(VALUE)]);
                vec![protocol, equals(&[libc::IPPROTO_TCP as u8])]
            }
            Self::IsSyn => vec![load(TRANSPORT_HEADER, FLAGS, 1, VALUE), mask(SYN | ACK), equals(&[SYN])],
            Self::TtlIs(ttl) => {
                let offset = if family == Family::Ipv4 { 8 } else { 7 };
                vec![load(NETWORK_HEADER, offset, 1, VALUE), equals(&[ttl])]
            }
            Self::PortIs(port) => vec![load(TRANSPORT_HEADER, DESTINATION_PORT, 2, VALUE), equals(&port.to_be_bytes())],
            Self::WasForPort(port) => vec![load_original(libc::NFT_CT_PROTO_DST, VALUE), equals(&port.to_be_bytes())],
            Self::IsForThisPod => {
                let kind = [(NFTA_FIB_RESULT, NFT_FIB_RESULT_ADDRTYPE), (NFTA_FIB_FLAGS, NFTA_FIB_F_DADDR)];
                let kind = other("fib", [(NFTA_FIB_DREG, VALUE.into())].into_iter().chain(kind));
                vec![kind, equals(&u32::from(libc::RTN_LOCAL).to_ne_bytes())]
            }
            // Asking anything of the socket fails if there is none.
            Self::HasSocket => {
                vec![other("socket", [(NFTA_SOCKET_KEY, NFT_SOCKET_TRANSPARENT), (NFTA_SOCKET_DREG, VALUE.into())])]
            }
            Self::SetPort(port) => vec![hold(port), store_port()],
            Self::ChangeDestination(address, port) => {
                let registers = address.map(|_| (NFTA_NAT_REG_ADDR_MIN, ADDRESS)).into_iter();
                let translation = nat(libc::NFT_NAT_DNAT, family, registers.chain([(NFTA_NAT_REG_PROTO_MIN, VALUE)]));
                address.map(|field| field.load(family)).into_iter().chain([hold(port), translation]).collect()
            }
            Self::ChangeSource(address) => {
                vec![address.load(family), nat(libc::NFT_NAT_SNAT, family, [(NFTA_NAT_REG_ADDR_MIN, ADDRESS)])]
            }
        }
    }
}

impl Field {
    fn load(self, family: Family) -> Expressions {
        match (self, family) {
            (Self::SourceAddress, Family::Ipv4) => load(NETWORK_HEADER, 12, 4, ADDRESS),
            (Self::SourceAddress, Family::Ipv6) => load(NETWORK_HEADER, 8, 16, ADDRESS),
            (Self::FirstDestinationAddress, _) => load_original(libc::NFT_CT_DST, ADDRESS),
        }
    }
}

impl Family {
    pub fn number(self) -> u8 {
        (if self == Self::Ipv4 { libc::NFPROTO_IPV4 } else { libc::NFPROTO_IPV6 }) as u8
    }
}

fn load(header: u32, offset: u32, length: u32, into: Register) -> Expressions {
    use Payload::{Base, DestinationRegister, Len, Offset};
    Expressions::Payload(vec![DestinationRegister(into), Base(header), Offset(offset), Len(length)])
}

fn load_original(key: i32, into: Register) -> Expressions {
    let mut attributes = numbers([(NFTA_CT_KEY, key as u32), (NFTA_CT_DREG, into.into())]);
    attributes.push(DefaultNla::new(NFTA_CT_DIRECTION, vec![IP_CT_DIR_ORIGINAL]));
    Expressions::Other { expression_type: "ct".into(), attributes }
}

fn hold(port: u16) -> Expressions {
    Expressions::Immediate(vec![Immediate::DestinationRegister(VALUE), Immediate::Data(bytes(&port.to_be_bytes()))])
}

fn store_port() -> Expressions {
    use Payload::{Base, Len, Offset, SourceRegister};
    Expressions::Payload(vec![SourceRegister(VALUE), Base(TRANSPORT_HEADER), Offset(DESTINATION_PORT), Len(2)])
}

fn mask(bits: u8) -> Expressions {
    use Bitwise::{DestinationRegister, Length, Mask, SourceRegister, Xor};
    let operands = [Length(1), Mask(bytes(&[bits])), Xor(bytes(&[0]))];
    Expressions::Bitwise([SourceRegister(VALUE), DestinationRegister(VALUE)].into_iter().chain(operands).collect())
}

fn equals(value: &[u8]) -> Expressions {
    Expressions::Cmp(vec![Cmp::SourceRegister(VALUE), Cmp::Op(Operator::Equal), Cmp::Data(bytes(value))])
}

fn nat(kind: i32, family: Family, registers: impl IntoIterator<Item = (u16, Register)>) -> Expressions {
    let registers = registers.into_iter().map(|(attribute, register)| (attribute, register.into()));
    other("nat", [(NFTA_NAT_TYPE, kind as u32), (NFTA_NAT_FAMILY, family.number().into())].into_iter().chain(registers))
}

fn other(name: &str, attributes: impl IntoIterator<Item = (u16, u32)>) -> Expressions {
    Expressions::Other { expression_type: name.into(), attributes: numbers(attributes) }
}

fn numbers(attributes: impl IntoIterator<Item = (u16, u32)>) -> Vec<DefaultNla> {
    attributes.into_iter().map(|(kind, number)| DefaultNla::new(kind, number.to_be_bytes().into())).collect()
}

fn bytes(value: &[u8]) -> DataAttribute {
    DataAttribute::Value(value.into())
}
