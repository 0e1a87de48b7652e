//! What a container's processes listen on. Only a process in that container can see their descriptors.

use crate::protocol::Listeners;
use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufRead, BufReader, ErrorKind},
    path::Path,
};

const TCP_LISTEN: &str = "0A";
const UDP_UNCONNECTED: &str = "07";
const UNIX_ACCEPTS: &str = "00010000";

type Inode = u64;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Listener {
    Tcp(u16),
    Other,
}

/// Fails if any of the processes hides its descriptors, since that one might listen on anything.
pub fn of(processes: &[i32]) -> io::Result<Listeners> {
    let in_pod = in_network_namespace()?;
    let mut found = Listeners::default();
    for pid in processes {
        let Some(descriptors) = unless_gone(fs::read_dir(format!("/proc/{pid}/fd")))? else { continue };
        for descriptor in descriptors {
            let target = unless_gone(descriptor.and_then(|descriptor| fs::read_link(descriptor.path())))?;
            match target.as_deref().and_then(socket_inode).and_then(|inode| in_pod.get(&inode)) {
                Some(Listener::Tcp(port)) => _ = found.tcp_ports.insert(*port),
                Some(Listener::Other) => found.others = true,
                None => {}
            }
        }
    }
    Ok(found)
}

fn in_network_namespace() -> io::Result<BTreeMap<Inode, Listener>> {
    let mut listeners = BTreeMap::new();
    // The kernel lists the listeners first, and may have a great many connections after them.
    listeners.extend(rows("tcp")?.map_while(|row| tcp_listener(&row)));
    listeners.extend(optional_rows("tcp6")?.map_while(|row| tcp_listener(&row)));
    listeners.extend(optional_rows("udp")?.chain(optional_rows("udp6")?).filter_map(|row| udp_listener(&row)));
    listeners.extend(optional_rows("unix")?.filter_map(|row| unix_listener(&row)));
    Ok(listeners)
}

/// A unix socket's path may be any bytes.
fn rows(table: &str) -> io::Result<impl Iterator<Item = String> + use<>> {
    let lines = BufReader::new(File::open(format!("/proc/net/{table}"))?).split(b'\n');
    Ok(lines.map_while(Result::ok).skip(1).map(|line| String::from_utf8_lossy(&line).into_owned()))
}

/// A kernel has no table for a protocol that it lacks.
fn optional_rows(table: &str) -> io::Result<impl Iterator<Item = String> + use<>> {
    Ok(unless_gone(rows(table))?.into_iter().flatten())
}

fn tcp_listener(row: &str) -> Option<(Inode, Listener)> {
    let (inode, port) = internet_socket(row, TCP_LISTEN)?;
    Some((inode, Listener::Tcp(port)))
}

fn udp_listener(row: &str) -> Option<(Inode, Listener)> {
    let (inode, _) = internet_socket(row, UDP_UNCONNECTED)?;
    Some((inode, Listener::Other))
}

/// The inode and the local port of a socket that is in the state `wanted`.
fn internet_socket(row: &str, wanted: &str) -> Option<(Inode, u16)> {
    let fields: Vec<&str> = row.split_whitespace().collect();
    let [_, local, _, state, _, _, _, _, _, inode, ..] = fields[..] else { return None };
    let (_, port) = local.split_once(':')?;
    (state == wanted).then_some((inode.parse().ok()?, u16::from_str_radix(port, 16).ok()?))
}

fn unix_listener(row: &str) -> Option<(Inode, Listener)> {
    let fields: Vec<&str> = row.split_whitespace().collect();
    let [_, _, _, UNIX_ACCEPTS, _, _, inode, ..] = fields[..] else { return None };
    Some((inode.parse().ok()?, Listener::Other))
}

fn socket_inode(target: &Path) -> Option<Inode> {
    target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
}

/// Processes and descriptors come and go while they are listed.
fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{
        net::{TcpListener, TcpStream, UdpSocket},
        os::{
            fd::OwnedFd,
            linux::net::SocketAddrExt,
            unix::net::{SocketAddr, UnixListener},
        },
        process::{self, Command},
    };

    /// What is seen of a process whose only socket is this one.
    fn seen_of(socket: impl Into<OwnedFd>) -> Listeners {
        let mut holder = Command::new("sleep").arg("60").stdin(socket.into()).spawn().unwrap();
        let seen = of(&[holder.id().cast_signed(), i32::MAX]);
        holder.kill().unwrap();
        holder.wait().unwrap();
        seen.unwrap()
    }

    #[test]
    fn a_process_has_only_the_listeners_that_it_holds_itself() {
        let anothers = TcpListener::bind("127.0.0.1:0").unwrap();
        assert_eq!(seen_of(TcpStream::connect(anothers.local_addr().unwrap()).unwrap()), Listeners::default());

        let own = TcpListener::bind("127.0.0.1:0").unwrap();
        let tcp_ports = [own.local_addr().unwrap().port()].into();
        assert_eq!(seen_of(own), Listeners { tcp_ports, others: false });

        let only_others = Listeners { others: true, ..Listeners::default() };
        assert_eq!(seen_of(UdpSocket::bind("127.0.0.1:0").unwrap()), only_others);
        let name = SocketAddr::from_abstract_name(format!("lull-test-{}", process::id())).unwrap();
        assert_eq!(seen_of(UnixListener::bind_addr(&name).unwrap()), only_others);
    }
}
