//! Pipes through which the kernel moves a large body from one socket to another, with no copy.

use super::budget::LARGEST_BUFFER;
use rustix::pipe::{PipeFlags, SpliceFlags, fcntl_setpipe_size, pipe_with, splice};
use std::{
    cell::{Cell, RefCell},
    io,
    os::fd::{AsFd, OwnedFd},
    rc::Rc,
};

/// Linux limits the pipes of a user, whom the node's other pods may share.
const MOST_PIPES: usize = 8;

#[derive(Default)]
pub struct Pipes {
    empty: RefCell<Vec<Ends>>,
    open: Cell<usize>,
}

/// The end to read from, and the end to write to.
type Ends = (OwnedFd, OwnedFd);

/// A pipe goes back to its pool when it is dropped empty.
pub struct Pipe {
    ends: Option<Ends>,
    filled: usize,
    pool: Rc<Pipes>,
}

impl Pipes {
    /// Returns `None` if there is none to be had, and then the bytes are copied.
    pub fn take(self: &Rc<Self>) -> Option<Pipe> {
        let mut ends = self.empty.borrow_mut().pop();
        if ends.is_none() && self.open.get() < MOST_PIPES {
            let new = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK).ok()?;
            // A user who is past the limit gets pipes so small that a copy is faster.
            fcntl_setpipe_size(&new.0, LARGEST_BUFFER).ok()?;
            ends = Some(new);
            self.open.update(|open| open + 1);
        }
        Some(Pipe { ends: Some(ends?), filled: 0, pool: self.clone() })
    }
}

impl Pipe {
    pub fn is_empty(&self) -> bool {
        self.filled == 0
    }

    /// The pipe must be empty, so that only the socket can be why this would block.
    pub fn fill_from(&mut self, socket: impl AsFd, most: usize) -> io::Result<usize> {
        self.filled = splice(socket, None, &self.ends()?.1, None, most, SpliceFlags::NONBLOCK)?;
        Ok(self.filled)
    }

    pub fn drain_to(&mut self, socket: impl AsFd) -> io::Result<()> {
        self.filled -= splice(&self.ends()?.0, None, socket, None, self.filled, SpliceFlags::NONBLOCK)?;
        Ok(())
    }

    fn ends(&self) -> io::Result<&Ends> {
        self.ends.as_ref().ok_or_else(|| io::ErrorKind::BrokenPipe.into())
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        match self.ends.take() {
            Some(ends) if self.is_empty() => self.pool.empty.borrow_mut().push(ends),
            // What is left in it belongs to this connection, and must reach no other.
            _ => self.pool.open.update(|open| open - 1),
        }
    }
}
