//! Lets one task drive several futures, and poll only those that were woken. A client's side and the
//! app's wake each other for every request, and a trip through the scheduler would cost more.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Wake, Waker},
};

/// One future's share of a task. Only the task's own thread may wake it, since its flags are not synchronised.
pub struct Turn {
    flags: Arc<Flags>,
    waker: Waker,
}

struct Flags {
    due: AtomicBool,
    /// The task is running and will look at `due` before it yields, so it need not be woken.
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

    /// After setting this to `false`, the task must check `is_due` and wake itself if so.
    pub fn set_running(&self, running: bool) {
        self.flags.running.store(running, Relaxed);
    }

    pub fn is_due(&self) -> bool {
        self.flags.due.load(Relaxed)
    }

    /// If the future is due, clears that and returns the context to poll it with.
    pub fn take(&self) -> Option<Context<'_>> {
        if !self.is_due() {
            return None;
        }
        self.flags.due.store(false, Relaxed);
        Some(self.context())
    }

    pub fn context(&self) -> Context<'_> {
        Context::from_waker(&self.waker)
    }

    pub fn wake(&self) {
        self.waker.wake_by_ref();
    }
}
