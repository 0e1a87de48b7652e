//! A moment that a connection waits for while it moves bytes.

use futures::future::LocalBoxFuture;
use std::task::Context;

/// `None` once the moment has come.
pub struct Cue(Option<LocalBoxFuture<'static, ()>>);

impl Cue {
    pub fn new(moment: impl Future<Output = ()> + 'static) -> Self {
        Self(Some(Box::pin(moment)))
    }

    /// Returns true once, when the moment has come. Until then it arranges for the task to be woken at that moment.
    pub fn has_just_come(&mut self, cx: &mut Context) -> bool {
        self.0.take_if(|moment| moment.as_mut().poll(cx).is_ready()).is_some()
    }

    pub fn has_come(&self) -> bool {
        self.0.is_none()
    }
}
