//! Watches for the exit of another container, through a file that its hook has passed over the socket.

use rustix::{
    fs::{PROC_SUPER_MAGIC, fstatfs},
    net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg},
};
use std::{
    fs::File,
    io::{self, IoSliceMut},
    mem::MaybeUninit,
    os::{fd::OwnedFd, unix::fs::FileExt},
};
use tokio::{io::Interest, net::UnixStream};

/// The open `stat` file of a container's main process. It stays with that process, whoever gets its PID next.
pub struct MainProcess(File);

impl MainProcess {
    /// Takes the file that comes with a hook's greeting, if one does. The greeting itself stays to be read.
    pub async fn receive(hook: &UnixStream) -> Option<Self> {
        let descriptor = hook.async_io(Interest::READABLE, || peek_descriptor(hook)).await.ok()??;
        // Reading any other kind of file could block the agent's loop.
        let is_in_proc = fstatfs(&descriptor).ok()?.f_type == PROC_SUPER_MAGIC;
        is_in_proc.then(|| Self(descriptor.into()))
    }

    /// A file that can't be read for any other reason counts too, so that nothing waits on it in vain.
    pub fn has_exited(&self) -> bool {
        !matches!(self.0.read_at(&mut [0], 0), Ok(1))
    }
}

fn peek_descriptor(hook: &UnixStream) -> io::Result<Option<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(hook, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::PEEK | RecvFlags::CMSG_CLOEXEC)?;
    Ok(control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    }))
}
