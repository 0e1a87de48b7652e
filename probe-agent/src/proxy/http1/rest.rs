//! An HTTP/1 connection between two sessions, when it has no request.

use crate::{
    lifecycle::Shedding,
    proxy::{connection::Ending, limits::LONGEST_IDLE, link::Link},
};
use std::{future::poll_fn, io, pin::pin, time::Duration};
use tokio::time::{Instant, sleep_until};

/// With a session's last quiet moment, this is less than the 2 s of the shortest usual keep-alive limit.
const APP_KEPT: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq, Eq)]
pub enum Woken {
    MoreCame,
    Ended(Ending),
}

/// Waits for the client to send more, and closes the connection to the app if that takes a while.
pub async fn rest(link: &mut Link<'_>) -> io::Result<Woken> {
    let connection = link.connection;
    let began = Instant::now();
    let mut closes_idle = pin!(connection.port.until(Shedding::closes_idle));
    let why = loop {
        let has_app = link.app().is_some();
        tokio::select! {
            biased;
            has_more = poll_fn(|cx| connection.client.poll_more(cx)) => {
                return Ok(if has_more? { Woken::MoreCame } else { Woken::Ended(Ending::Finished) });
            }
            () = &mut closes_idle => break Ending::ShedWhileIdle,
            () = sleep_until(began + if has_app { APP_KEPT } else { LONGEST_IDLE }) => {
                if !has_app {
                    break Ending::IdleTooLong;
                }
                link.hang_up();
            }
        }
    };
    Ok(if connection.client.has_more_now() { Woken::MoreCame } else { Woken::Ended(why) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        net::{Dialer, OwnSockets},
        proxy::{connection::Connection, ledger::Ledger, port::Port, sockets::Sockets},
    };
    use std::{io::Write, rc::Rc};
    use tokio::{net::TcpListener, sync::watch};

    #[tokio::test(start_paused = true)]
    async fn a_request_that_the_runtime_has_yet_to_notice_keeps_its_connection_from_being_shed() {
        let port = Rc::new(Port {
            new_streams: Default::default(),
            shedding_since: Default::default(),
            plan: lull_plan::ProxiedPort::default(),
            ledger: Ledger::new(Instant::now()),
            shedding: watch::Sender::new(Shedding::Firmly { streams: None }),
            dialer: Dialer { pod_ip: [127, 0, 0, 1].into(), own: OwnSockets::default() },
            sockets: Rc::new(Sockets::new(1024, 1 << 28)),
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (stream, peer) = listener.accept().await.unwrap();
        // This second handle on the socket blocks, so it can wait for bytes without the runtime's help.
        let outside_the_runtime = socket2::SockRef::from(&stream).try_clone().unwrap();
        let connection = Connection::new(stream, peer, port.sockets.lease_for_client().unwrap(), port).unwrap();
        assert_eq!(rest(&mut Link::new(&connection)).await.unwrap(), Woken::Ended(Ending::ShedWhileIdle));

        client.write_all(b"GET").unwrap();
        outside_the_runtime.set_nonblocking(false).unwrap();
        outside_the_runtime.peek(&mut [std::mem::MaybeUninit::uninit()]).unwrap();
        outside_the_runtime.set_nonblocking(true).unwrap();
        assert_eq!(rest(&mut Link::new(&connection)).await.unwrap(), Woken::MoreCame);
    }
}
