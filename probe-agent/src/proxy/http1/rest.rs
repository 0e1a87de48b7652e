//! An HTTP/1 connection between two sessions, when it has no buffers.

use crate::{
    lifecycle::Shedding,
    proxy::{
        connection::{Connection, Ending},
        limits::LONGEST_IDLE,
        wire::Wire,
    },
};
use std::{future::poll_fn, io, pin::pin, time::Duration};
use tokio::time::{Instant, sleep_until};

/// A client has this long from a request's first byte until the end of its head.
const HEAD_LIMIT: Duration = Duration::from_secs(30);
/// With a session's last ticks, this is less than the 2 s of the shortest usual keep-alive limit.
const APP_KEPT: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq, Eq)]
pub enum Woken {
    MoreCame,
    /// The client has closed, or run out of time, in the middle of a head.
    HeadUnfinished,
    Ended(Ending),
}

/// Waits for the client to send more, and closes the connection to the app if that takes a while.
pub async fn rest(connection: &Connection, app: &mut Option<Wire>, head_began: Option<Instant>) -> io::Result<Woken> {
    let now = Instant::now();
    let limit = head_began.map_or(now + LONGEST_IDLE, |began| began + HEAD_LIMIT);
    if now >= limit {
        return Ok(Woken::HeadUnfinished);
    }
    let is_mid_head = head_began.is_some();
    let _part_of_a_request = is_mid_head.then(|| connection.visit.hold());
    let mut closes_idle = pin!(connection.port.until(Shedding::closes_idle));
    let why = loop {
        let deadline = if app.is_some() { now + APP_KEPT } else { limit };
        tokio::select! {
            biased;
            has_more = poll_fn(|cx| connection.client.poll_more(cx)) => {
                if has_more? {
                    return Ok(Woken::MoreCame);
                }
                return Ok(if is_mid_head { Woken::HeadUnfinished } else { Woken::Ended(Ending::Finished) });
            }
            () = &mut closes_idle, if !is_mid_head => break Ending::ShedWhileIdle,
            () = sleep_until(deadline) => {
                if app.is_none() {
                    break Ending::IdleTooLong;
                }
                *app = None;
            }
        }
    };
    if connection.client.has_more_now() {
        return Ok(Woken::MoreCame);
    }
    Ok(if is_mid_head { Woken::HeadUnfinished } else { Woken::Ended(why) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        net::{Dialer, OwnSockets},
        proxy::{ledger::Ledger, port::Port, sockets::Sockets},
    };
    use std::{io::Write, rc::Rc};
    use tokio::{net::TcpListener, sync::watch};

    #[tokio::test(start_paused = true)]
    async fn a_request_that_the_runtime_has_yet_to_notice_keeps_its_connection_from_being_shed() {
        let port = Rc::new(Port {
            new_streams: Default::default(),
            plan: lull_plan::ProxiedPort::default(),
            ledger: Ledger::new(Instant::now()),
            shedding: watch::Sender::new(Shedding::Firmly { streams: None }),
            dialer: Dialer { pod_ip: [127, 0, 0, 1].into(), own: OwnSockets::default() },
            sockets: Rc::new(Sockets::new(1024)),
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (stream, peer) = listener.accept().await.unwrap();
        // This second handle on the socket blocks, so it can wait for bytes without the runtime's help.
        let outside_the_runtime = socket2::SockRef::from(&stream).try_clone().unwrap();
        let connection = Connection::new(stream, peer, port.sockets.lease_for_client().unwrap(), port).unwrap();
        assert_eq!(rest(&connection, &mut None, None).await.unwrap(), Woken::Ended(Ending::ShedWhileIdle));

        client.write_all(b"GET").unwrap();
        outside_the_runtime.set_nonblocking(false).unwrap();
        outside_the_runtime.peek(&mut [std::mem::MaybeUninit::uninit()]).unwrap();
        outside_the_runtime.set_nonblocking(true).unwrap();
        assert_eq!(rest(&connection, &mut None, None).await.unwrap(), Woken::MoreCame);
    }
}
