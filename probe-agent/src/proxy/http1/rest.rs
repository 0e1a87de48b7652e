//! An HTTP/1 connection between two sessions, when it has no request.

use crate::{
    lifecycle::Shedding,
    proxy::{
        connection::Ending,
        limits::{LONGEST_IDLE, WAIT_FOR_SENDING},
        link::Link,
    },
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
    let mut hang_up_after = APP_KEPT;
    let why = loop {
        let is_holding = link.has_allowance() && hang_up_after < LONGEST_IDLE;
        tokio::select! {
            biased;
            has_more = poll_fn(|cx| connection.client.poll_more(cx)) => {
                return Ok(if has_more? { Woken::MoreCame } else { Woken::Ended(Ending::Finished) });
            }
            () = &mut closes_idle => break Ending::ShedWhileIdle,
            () = sleep_until(began + if is_holding { hang_up_after } else { LONGEST_IDLE }) => {
                if !is_holding {
                    break Ending::IdleTooLong;
                }
                link.hang_up();
                hang_up_after = began.elapsed() + WAIT_FOR_SENDING;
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
    use std::{
        io::{Read, Write},
        rc::Rc,
    };
    use tokio::{
        net::{TcpListener, TcpSocket},
        sync::watch,
        time::timeout,
    };

    fn port(app_port: u16, shedding: Shedding) -> Rc<Port> {
        Rc::new(Port {
            new_streams: Default::default(),
            closables: Default::default(),
            shedding_since: Default::default(),
            plan: lull_plan::ProxiedPort { app_port, ..Default::default() },
            ledger: Ledger::new(Instant::now()),
            shedding: watch::Sender::new(shedding),
            dialer: Dialer { pod_ip: [127, 0, 0, 1].into(), own: OwnSockets::default() },
            sockets: Rc::new(Sockets::new(1024, 1 << 28)),
            serves_bulk: Default::default(),
        })
    }

    #[tokio::test(start_paused = true)]
    async fn an_answer_that_waits_in_the_kernel_keeps_its_allowance_until_it_is_read() {
        let app = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = port(app.local_addr().unwrap().port(), Shedding::Off);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = TcpSocket::new_v4().unwrap();
        client.set_recv_buffer_size(4096).unwrap();
        let mut client = client.connect(listener.local_addr().unwrap()).await.unwrap().into_std().unwrap();
        let (stream, peer) = listener.accept().await.unwrap();
        let connection = Connection::new(stream, peer, port.sockets.lease_for_client().unwrap(), port.clone()).unwrap();
        let next_buffer = || port.sockets.budget.allow().buffer;
        let with_none_open = next_buffer();
        let mut link = Link::new(&connection);
        assert!(link.dial().await.is_ok());
        let mut answer = [0; 40_000];
        connection.client.send(&answer).await.unwrap();

        timeout(Duration::from_secs(60), rest(&mut link)).await.unwrap_err();
        assert!(link.app().is_none());
        assert!(next_buffer() < with_none_open);

        client.set_nonblocking(false).unwrap();
        client.read_exact(&mut answer).unwrap();
        timeout(Duration::from_secs(60), rest(&mut link)).await.unwrap_err();
        assert_eq!(next_buffer(), with_none_open);
    }

    #[tokio::test(start_paused = true)]
    async fn a_request_that_the_runtime_has_yet_to_notice_keeps_its_connection_from_being_shed() {
        let port = port(0, Shedding::Firmly { streams: None });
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
