//! Whether the pod was serving when its stop began.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateAtStop {
    /// No caller has ever been told of the pod, so there is nothing to undo or to wait for.
    NeverServed,
    /// An earlier process of the app served, and this one was still starting.
    Restarting,
    /// The app had started, but failed its probes or was out of service.
    Unready,
    Ready,
}
