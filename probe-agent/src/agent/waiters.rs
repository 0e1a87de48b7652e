//! The hooks and step runners whose connections stay open until the lifecycle releases them.

use tokio::sync::oneshot;

#[derive(PartialEq)]
pub enum Waiter {
    /// The preStop hook of the container with this name.
    Hook(String),
    /// That container's own hook, which waits for its cue.
    OwnHook(String),
    StepRunner,
}

/// One waiter may be here twice, because the kubelet can run a hook again while it still runs.
#[derive(Default)]
pub struct Waiters(Vec<(Waiter, oneshot::Sender<()>)>);

impl Waiters {
    pub fn add(&mut self, waiter: Waiter, release: oneshot::Sender<()>) {
        // Those that it replaces are forgotten, so that restarts don't add up.
        self.forget_closed(&waiter);
        self.0.push((waiter, release));
    }

    pub fn release(&mut self, waiter: &Waiter) {
        for (_, release) in self.0.extract_if(.., |(held, _)| held == waiter) {
            // Sending fails if the waiter has just gone by itself.
            let _ = release.send(());
        }
    }

    pub fn contains(&self, waiter: &Waiter) -> bool {
        self.0.iter().any(|(held, _)| held == waiter)
    }

    pub fn forget_closed(&mut self, waiter: &Waiter) {
        self.0.retain(|(held, release)| held != waiter || !release.is_closed());
    }
}
