//! An HTTP/1 connection. While it is idle it keeps no buffers, and soon no connection to the app, so
//! that the app's own keep-alive limit can never meet a request.
//!
//! It alternates between a `session`, in which hyper runs, and a `rest`.

mod app;
mod exchange;
mod rest;
mod session;

use super::{
    connection::{Connection, Ending},
    failure::{Failure, Fault},
    tunnel,
    wire::Wire,
};
use rest::{Woken, rest};
use session::End;
use std::io;
use tokio::time::Instant;

const TOO_SLOW: &[u8] = b"HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";

pub async fn serve(connection: &Connection, app: Wire) -> Result<Ending, Failure> {
    let mut app = Some(app);
    // When the client began a head that is still incomplete.
    let mut head_began = None;
    loop {
        match Box::pin(session::run(connection, app.take())).await {
            End::Closed(why) => return Ok(why),
            End::Upgraded(app, upgrade) => {
                tracing::debug!(to = ?upgrade.content, "upgraded");
                return Box::pin(tunnel::run(connection, &app, upgrade.in_flight, upgrade.content)).await;
            }
            End::Idle { kept_app, had_requests } => {
                app = kept_app;
                if !connection.client.has_unread() {
                    head_began = None;
                } else if had_requests || head_began.is_none() {
                    head_began = Some(Instant::now());
                }
            }
        }
        match rest(connection, &mut app, head_began).await.map_err(Failure::client)? {
            Woken::MoreCame => {}
            Woken::Ended(why) => return Ok(why),
            Woken::HeadUnfinished => {
                let unfinished = io::Error::other("the client did not finish the head of its request");
                connection.report(&Failure::new(Fault::Request, unfinished));
                connection.client.send(TOO_SLOW).await.map_err(Failure::client)?;
                return Ok(Ending::Failed);
            }
        }
    }
}
