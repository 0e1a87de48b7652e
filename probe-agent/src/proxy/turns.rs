//! Lets one task drive several futures, and poll only those that were woken. A client's side and the
//! app's wake each other for every request, and a trip through the scheduler would cost more.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Wake, Waker},
};

/// Only its own thread may wake it.
pub struct Turn {
    flags: Arc<Flags>,
    waker: Waker,
}

struct Flags {
    due: AtomicBool,
    /// The task is running, and looks at `due` before it rests.
    running: AtomicBool,
    task: Waker,
}

impl Wake for Flags {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.due.store(true, Relaxed);
        if !self.running.load(Relaxed) {
            self.task.wake_by_ref();
        }
    }
}

impl Turn {
    pub fn new(task: &Waker) -> Self {
        let flags = Arc::new(Flags { due: true.into(), running: false.into(), task: task.clone() });
        Self { waker: flags.clone().into(), flags }
    }

    pub fn set_running(&self, running: bool) {
        self.flags.running.store(running, Relaxed);
    }

    pub fn is_due(&self) -> bool {
        self.flags.due.load(Relaxed)
    }

    /// What to poll with, if it is due.
    pub fn take(&self) -> Option<Context<'_>> {
        self.is_due().then(|| {
            self.flags.due.store(false, Relaxed);
            self.context()
        })
    }

    pub fn context(&self) -> Context<'_> {
        Context::from_waker(&self.waker)
    }

    pub fn wake(&self) {
        self.waker.wake_by_ref();
    }
}
