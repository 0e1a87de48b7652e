//! What the hook and the agent say over their unix socket, a line each. Both come from one image,
//! so this needs no version.

/// In the shared volume.
pub const SOCKET_FILE: &str = "agent.sock";

/// From a regular container's hook, followed by a space and its name.
pub const HOLD: &str = "hold";
/// From the agent's own hook, which runs only when the whole pod ends.
pub const POD_ENDING: &str = "pod-ending";

/// From the agent: the container may have its SIGTERM.
pub const RELEASE: &str = "release";

/// After `HOLD`, from a hook that has run its container's own before the drain.
pub fn own_hook_ended(succeeded: bool) -> &'static str {
    if succeeded { "ok" } else { "failed" }
}
