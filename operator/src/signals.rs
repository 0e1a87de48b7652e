//! The ways in which a program is told to end. `kubectl lull` runs on Windows too, which has no signals.

#[cfg(unix)]
pub use unix::{Terminate, interrupt, terminate};

#[cfg(windows)]
pub use tokio::signal::windows::{CtrlClose as Terminate, ctrl_c as interrupt, ctrl_close as terminate};

#[cfg(unix)]
mod unix {
    use std::io;
    use tokio::signal::unix::{Signal, SignalKind, signal};

    pub type Terminate = Signal;

    pub fn interrupt() -> io::Result<Signal> {
        signal(SignalKind::interrupt())
    }

    pub fn terminate() -> io::Result<Terminate> {
        signal(SignalKind::terminate())
    }
}
