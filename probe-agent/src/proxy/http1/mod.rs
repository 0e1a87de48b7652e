//! An HTTP/1 connection. While it is idle it soon has no connection to the app, so that the app's own keep-alive
//! limit can never meet a request.
//!
//! A connection alternates between a `session`, which moves the bytes of a `conversation`, and a `rest`.

mod conversation;
mod requests;
mod responses;
mod rest;
mod session;

use super::{
    connection::Ending,
    failure::{Failure, Fault},
    link::{Link, Next},
};
use conversation::{Conversation, Outcome};
use lull_framing::Unclear;
use rest::{Woken, rest};
use session::{Halt, Session};

pub async fn serve(link: &mut Link<'_>) -> Result<Next, Failure> {
    let mut session = Session::new(link);
    let outcome = loop {
        match session.run().await? {
            Halt::NeedsApp => session.link.dial().await?,
            Halt::Over(outcome) => break outcome,
            // The client may be waiting for the close that was announced.
            Halt::Quiet if session.conversation.is_last => return Ok(Next::Ended(Ending::Finished)),
            Halt::Quiet => match Box::pin(rest(session.link)).await.map_err(Failure::client)? {
                Woken::MoreCame => {}
                Woken::Ended(why) => return Ok(Next::Ended(why)),
            },
        }
    };
    let Session { link, conversation, .. } = session;
    let next = match outcome {
        Outcome::Next(next) => next,
        Outcome::Lost(fault, unclear) => return give_up(link, conversation, fault, unclear).await,
    };
    if matches!(next, Next::Ended(_)) {
        link.flush_outward().await?;
    }
    Ok(next)
}

/// A tunnel reads nothing, so it can't read a message otherwise than the app does.
async fn give_up(
    link: &mut Link<'_>,
    conversation: Conversation<'_>,
    fault: Fault,
    unclear: Unclear,
) -> Result<Next, Failure> {
    let connection = link.connection;
    connection.report(&Failure::new(fault, unclear));
    if !connection.port.is_strict() {
        tracing::debug!("went on as a tunnel");
        return Ok(Next::OPAQUE);
    }
    let status = match (fault, unclear) {
        (Fault::Response, _) => "502 Bad Gateway",
        (_, Unclear::TooLarge) => "431 Request Header Fields Too Large",
        (_, Unclear::Unfinished) => "408 Request Timeout",
        _ => "400 Bad Request",
    };
    link.hang_up();
    link.flush_outward().await?;
    if !conversation.has_begun_answer() && unclear != Unclear::Unasked {
        let refusal = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
        connection.client.send(refusal.as_bytes()).await.map_err(Failure::client)?;
    }
    Ok(Next::Ended(Ending::Failed))
}
