//! Opens the connection to the agent.

use lull_hook_core::{
    container::Container,
    protocol::{Greeting, SOCKET_FILE, SOCKET_NAME_FILE},
};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use std::{
    fs::{self, File},
    io::{self, IoSlice, Write},
    mem::MaybeUninit,
    os::{
        fd::AsFd,
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixStream},
    },
    path::Path,
};

pub fn greet(shared_dir: &Path, greeting: &Greeting) -> io::Result<UnixStream> {
    let mut agent = match fs::read(shared_dir.join(SOCKET_NAME_FILE)) {
        Ok(name) => UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?),
        Err(_) => UnixStream::connect(shared_dir.join(SOCKET_FILE)),
    }?;
    let line = greeting.encode();
    // The hold matters more than the order of containers, so it goes on without the descriptor.
    let sent = match greeting {
        Greeting::Hold(_) => send_with_main_process(&agent, line.as_bytes()).unwrap_or(0),
        Greeting::PodEnding | Greeting::Start | Greeting::Resume | Greeting::Probe(_) | Greeting::Killing(_) => 0,
    };
    agent.write_all(&line.as_bytes()[sent..])?;
    Ok(agent)
}

/// Passes on an open file that can be read only while the container's main process exists, by which
/// the agent sees the exit. A pidfd would need Linux 5.3, and a seccomp profile that allows it.
fn send_with_main_process(agent: &UnixStream, bytes: &[u8]) -> Option<usize> {
    let stat = File::open(format!("/proc/{}/stat", Container::own()?.main)).ok()?;
    let descriptors = [stat.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    sendmsg(agent, &[IoSlice::new(bytes)], &mut control, SendFlags::NOSIGNAL).ok()
}
