//! One direction of a connection. It reads only when all that it has read is written, and has no buffer while it is idle.

use super::{
    budget::{Charge, SMALLEST_BUFFER},
    limits::WAIT_FOR_ROOM,
    pipes::Pipe,
    sockets::Sockets,
    wire::Wire,
};
use lull_framing::Passage;
use std::{
    io,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll, ready},
};
use tokio::time::{Sleep, sleep};

/// Below this size a copy costs less than a pipe's extra calls.
const BULK: usize = 16 * 1024;
/// No more than this is copied with a head, so that most of a large body goes through a pipe.
const WITH_A_HEAD: usize = 2 * BULK;

/// Knows a protocol, and so what to make of the bytes that a lane has read.
pub trait Follower {
    /// Takes what it can. The rest is shown again, with what comes after it.
    fn follow(&mut self, passage: &mut Passage);

    /// How many of the next bytes need no look.
    fn plain_ahead(&self) -> u64 {
        0
    }

    /// Whether a head comes next, with perhaps a large body behind it.
    fn awaits_head(&self) -> bool {
        false
    }

    /// Some of the bytes that need no look have gone by.
    fn passed_plain(&mut self, _count: usize) {}
}

pub struct Lane {
    shared: Rc<Sockets>,
    /// The most to read at once.
    pub buffer: usize,
    /// Bytes that the follower has yet to take.
    unread: Vec<u8>,
    /// The follower is to see those before anything more is read.
    looks_again: bool,
    unsent: Vec<u8>,
    pipe: Option<Pipe>,
    /// The last read was large, so the next may be too.
    is_bulk: bool,
    /// What the kernel holds while the lane is blocked, where that was not promised to the connection.
    backlog: usize,
    charge: Charge,
    room_for_head: Option<Charge>,
    wait_for_room: Option<Pin<Box<Sleep>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moved {
    Some,
    /// The source has closed its side.
    ToTheEnd,
}

/// How a lane has failed.
pub enum Broken {
    Reading(io::Error),
    Writing(io::Error),
}

impl Lane {
    pub fn new(shared: Rc<Sockets>) -> Self {
        Self {
            charge: shared.budget.charge(),
            shared,
            buffer: SMALLEST_BUFFER,
            unread: Vec::new(),
            looks_again: false,
            unsent: Vec::new(),
            pipe: None,
            is_bulk: false,
            backlog: 0,
            room_for_head: None,
            wait_for_room: None,
        }
    }

    pub fn unread(&self) -> &[u8] {
        &self.unread
    }

    /// Has the follower called at the next step, even if nothing comes.
    pub fn look_again(&mut self) {
        self.looks_again = true;
    }

    pub fn is_flushed(&self) -> bool {
        self.unsent.is_empty() && self.pipe.is_none()
    }

    pub fn is_piping(&self) -> bool {
        self.pipe.is_some()
    }

    /// Forgets what can't be written.
    pub fn drop_unsent(&mut self) {
        self.unsent = Vec::new();
        self.pipe = None;
        self.settle();
    }

    /// Charges for what piles up in the kernel behind a lane that is blocked or waits for room. `bytes` is asked once
    /// each time.
    pub fn note_backlog(&mut self, bytes: impl FnOnce() -> usize) {
        if self.is_held_up() && self.backlog == 0 {
            self.backlog = bytes();
            self.settle();
        }
    }

    pub fn poll_flush(&mut self, cx: &mut Context, to: &Wire) -> Poll<io::Result<()>> {
        if self.is_flushed() {
            return Poll::Ready(Ok(()));
        }
        while let Some(pipe) = &mut self.pipe {
            ready!(to.poll_drain(cx, pipe))?;
            self.pipe.take_if(|pipe| pipe.is_empty());
        }
        while !self.unsent.is_empty() {
            let written = ready!(to.poll_write(cx, &self.unsent))?;
            self.unsent.drain(..written);
        }
        self.drop_unsent();
        Poll::Ready(Ok(()))
    }

    /// Reads once, and writes what the follower passes. With nowhere to write, that waits for `poll_flush`.
    pub fn poll_step(
        &mut self,
        cx: &mut Context,
        from: &Wire,
        to: Option<&Wire>,
        follower: &mut impl Follower,
    ) -> Poll<Result<Moved, Broken>> {
        if let Some(to) = to
            && !self.is_flushed()
        {
            return self.poll_flush(cx, to).map_ok(|()| Moved::Some).map_err(Broken::Writing);
        }
        if !std::mem::take(&mut self.looks_again) {
            if let Some(pipe) = self.pipe_for(follower) {
                return self.poll_splice(cx, from, pipe, follower).map_err(Broken::Reading);
            }
            ready!(self.poll_room(cx));
            let shared = self.shared.clone();
            let mut scratch = shared.scratch.borrow_mut();
            let most = self.most_to_copy(follower);
            let count = ready!(from.poll_read(cx, &mut scratch[..most])).map_err(Broken::Reading)?;
            self.is_bulk = count >= BULK;
            if count == 0 {
                return Poll::Ready(Ok(Moved::ToTheEnd));
            }
            if self.unread.is_empty() {
                let (taken, written) = self.pass(cx, &scratch[..count], to, follower);
                self.unread.extend_from_slice(&scratch[taken..count]);
                self.settle();
                return Poll::Ready(written);
            }
            self.unread.extend_from_slice(&scratch[..count]);
        }
        let mut unread = std::mem::take(&mut self.unread);
        let (taken, written) = self.pass(cx, &unread, to, follower);
        if taken > 0 {
            unread = unread[taken..].to_vec();
        }
        self.unread = unread;
        self.settle();
        Poll::Ready(written)
    }

    /// Returns how much of the input the follower has taken.
    fn pass(
        &mut self,
        cx: &mut Context,
        input: &[u8],
        to: Option<&Wire>,
        follower: &mut impl Follower,
    ) -> (usize, Result<Moved, Broken>) {
        let mut passage = Passage::new(input);
        follower.follow(&mut passage);
        let taken = input.len() - passage.rest().len();
        let output = passage.output();
        let written = match to {
            Some(to) if !output.is_empty() => match to.poll_write(cx, output) {
                Poll::Ready(Ok(written)) => written,
                Poll::Ready(Err(error)) => return (taken, Err(Broken::Writing(error))),
                Poll::Pending => 0,
            },
            Some(_) | None => 0,
        };
        self.unsent.extend_from_slice(&output[written..]);
        (taken, Ok(Moved::Some))
    }

    fn most_to_copy(&self, follower: &impl Follower) -> usize {
        if self.shared.budget.is_short() && follower.plain_ahead() == 0 {
            // What may be a head could stay here after the connection's allowance has gone.
            SMALLEST_BUFFER
        } else if follower.awaits_head() {
            self.buffer.min(WITH_A_HEAD)
        } else {
            self.buffer
        }
    }

    fn pipe_for(&self, follower: &impl Follower) -> Option<Pipe> {
        let suits = self.is_bulk && self.unread.is_empty() && follower.plain_ahead() >= BULK as u64;
        if suits { self.shared.pipes.take() } else { None }
    }

    fn poll_splice(
        &mut self,
        cx: &mut Context,
        from: &Wire,
        mut pipe: Pipe,
        follower: &mut impl Follower,
    ) -> Poll<io::Result<Moved>> {
        let most = follower.plain_ahead().min(self.buffer as u64) as usize;
        let count = ready!(from.poll_fill(cx, &mut pipe, most))?;
        if count == 0 {
            return Poll::Ready(Ok(Moved::ToTheEnd));
        }
        follower.passed_plain(count);
        self.is_bulk = count >= BULK;
        self.pipe = Some(pipe);
        Poll::Ready(Ok(Moved::Some))
    }

    /// A head that is still incomplete waits for room to grow in.
    fn poll_room(&mut self, cx: &mut Context) -> Poll<()> {
        while self.unread.len() >= self.room_for_head.as_ref().map_or(SMALLEST_BUFFER, Charge::bytes) {
            if let Some(room) = self.shared.budget.room_for_head(self.unread.len()) {
                self.room_for_head = Some(room);
                self.wait_for_room = None;
                break;
            }
            ready!(self.wait_for_room.get_or_insert_with(|| Box::pin(sleep(WAIT_FOR_ROOM))).as_mut().poll(cx));
            self.wait_for_room = None;
        }
        Poll::Ready(())
    }

    fn is_held_up(&self) -> bool {
        !self.is_flushed() || self.wait_for_room.is_some()
    }

    fn settle(&mut self) {
        if self.unread.len() < SMALLEST_BUFFER {
            self.room_for_head = None;
            self.wait_for_room = None;
        }
        if !self.is_held_up() {
            self.backlog = 0;
        }
        // Unsent bytes within the allowance were promised, but for the smallest buffer, which is every connection's.
        let promised = self.buffer - SMALLEST_BUFFER;
        self.charge.set(self.unread.capacity() + self.unsent.capacity().saturating_sub(promised) + self.backlog);
    }
}
