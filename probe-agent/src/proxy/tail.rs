//! The end of an answer that is still in the kernel when its connection is over. It counts against the container's
//! limit, and only an open socket can be asked about it.

use super::{budget::Allowance, limits::WAIT_FOR_SENDING, wire::Wire};
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// Linux waits about this long for the peer of a closed socket to read.
const LONGEST_STALL: Duration = Duration::from_secs(240);

pub async fn keep_until_sent(client: Wire, _allowance: Allowance) {
    let mut last_progress = (usize::MAX, Instant::now());
    while let unsent @ 1.. = client.unsent() {
        if unsent < last_progress.0 {
            last_progress = (unsent, Instant::now());
        } else if last_progress.1.elapsed() >= LONGEST_STALL {
            return client.abort();
        }
        // Closing discards what the client still sends. It returns at once if the client has ended its side.
        tokio::join!(client.close_within(WAIT_FOR_SENDING), sleep(WAIT_FOR_SENDING));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proxy::sockets::Sockets;
    use std::{
        io::{ErrorKind, Read},
        net::TcpStream,
        pin::pin,
        rc::Rc,
    };
    use tokio::{
        net::{TcpListener, TcpSocket},
        time::timeout,
    };

    const ANSWER: usize = 40_000;

    /// Returns the client's end too.
    async fn with_unread_answer() -> (Wire, Allowance, TcpStream) {
        let sockets = Rc::new(Sockets::new(1024, 1 << 28));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = TcpSocket::new_v4().unwrap();
        client.set_recv_buffer_size(4096).unwrap();
        let client = client.connect(listener.local_addr().unwrap()).await.unwrap().into_std().unwrap();
        client.set_nonblocking(false).unwrap();
        let wire = Wire::new(listener.accept().await.unwrap().0, sockets.lease_for_client().unwrap()).unwrap();
        wire.send(&[0; ANSWER]).await.unwrap();
        (wire, sockets.budget.allow(), client)
    }

    #[tokio::test(start_paused = true)]
    async fn a_late_reader_gets_the_whole_answer_and_only_then_is_let_go() {
        let (wire, allowance, mut client) = with_unread_answer().await;
        let mut kept = pin!(keep_until_sent(wire, allowance));
        timeout(LONGEST_STALL / 2, &mut kept).await.unwrap_err();
        assert_eq!(client.read_to_end(&mut Vec::new()).unwrap(), ANSWER);
        timeout(2 * WAIT_FOR_SENDING, kept).await.unwrap();
    }

    #[tokio::test(start_paused = true)]
    async fn a_client_that_never_reads_is_reset() {
        let (wire, allowance, mut client) = with_unread_answer().await;
        timeout(10 * LONGEST_STALL, keep_until_sent(wire, allowance)).await.unwrap();
        assert_eq!(client.read_to_end(&mut Vec::new()).unwrap_err().kind(), ErrorKind::ConnectionReset);
    }
}
