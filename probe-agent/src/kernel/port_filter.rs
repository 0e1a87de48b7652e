//! Programs by which the kernel leaves out the sockets on other local ports, so that the agent never reads them.

use socket2::SockFilter;

/// The kernel limits the size of a program, so with more ports than this nothing is left out.
const MOST_PORTS: usize = 128;

#[derive(Debug)]
pub struct PortFilter {
    ports: Vec<u16>,
    bytecode: Option<Vec<u8>>,
}

impl PortFilter {
    pub fn new(ports: impl Iterator<Item = u16>) -> Self {
        let ports: Vec<u16> = ports.collect();
        Self { bytecode: (ports.len() <= MOST_PORTS).then(|| bytecode(&ports)), ports }
    }

    /// Leaves nothing out.
    pub fn all() -> Self {
        Self { ports: Vec::new(), bytecode: None }
    }

    pub fn ports(&self) -> &[u16] {
        &self.ports
    }

    /// The `inet_diag` bytecode for a listing, or `None` if every socket must be listed.
    pub(super) fn for_listings(&self) -> Option<&[u8]> {
        self.bytecode.as_deref()
    }

    /// The classic BPF for the close feed, in which each datagram tells of one socket.
    pub(super) fn for_closes(&self) -> Vec<SockFilter> {
        const LOAD_U16: u16 = (libc::BPF_LD | libc::BPF_H | libc::BPF_ABS) as u16;
        const SKIP_UNLESS_EQUAL: u16 = (libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K) as u16;
        const KEEP_BYTES: u16 = (libc::BPF_RET | libc::BPF_K) as u16;
        /// The local port follows netlink's header and four bytes of `inet_diag_msg`.
        const LOCAL_PORT_OFFSET: u32 = 20;
        const KEEP: SockFilter = SockFilter::new(KEEP_BYTES, 0, 0, u32::MAX);
        const LEAVE_OUT: SockFilter = SockFilter::new(KEEP_BYTES, 0, 0, 0);

        if self.bytecode.is_none() {
            return vec![KEEP];
        }
        let mut program = vec![SockFilter::new(LOAD_U16, 0, 0, LOCAL_PORT_OFFSET)];
        for &port in &self.ports {
            program.push(SockFilter::new(SKIP_UNLESS_EQUAL, 0, 1, port.into()));
            program.push(KEEP);
        }
        program.push(LEAVE_OUT);
        program
    }
}

/// Each operation says how many bytes to go forward if it holds, and how many if it doesn't. A socket is listed
/// if the program ends exactly at its last byte.
fn bytecode(ports: &[u16]) -> Vec<u8> {
    const JUMP: u8 = 1;
    // The test for an equal port is newer than Linux 4.6.
    const PORT_AT_LEAST: u8 = 2;
    const PORT_AT_MOST: u8 = 3;
    const OPERATION: u8 = 4;
    const COMPARISON: u8 = 2 * OPERATION;
    const EACH_PORT: u16 = (2 * COMPARISON + OPERATION) as u16;

    let mut program = Vec::new();
    let mut add = |code: u8, if_so: u8, if_not: u16| {
        program.extend([code, if_so]);
        program.extend(if_not.to_ne_bytes());
    };
    for (index, &port) in ports.iter().enumerate() {
        let later_ports = (ports.len() - index - 1) as u16;
        // A comparison's operand is in the last field of the operation after it.
        add(PORT_AT_LEAST, COMPARISON, EACH_PORT);
        add(0, 0, port);
        add(PORT_AT_MOST, COMPARISON, EACH_PORT - u16::from(COMPARISON));
        add(0, 0, port);
        // A jump never holds. This one goes to the end.
        add(JUMP, OPERATION, later_ports * EACH_PORT + u16::from(2 * OPERATION));
    }
    // No port has matched, so this jump goes past the end.
    add(JUMP, OPERATION, u16::from(2 * OPERATION));
    program
}
