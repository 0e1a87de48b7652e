//! Runs a container's `exec` readiness probe for the kubelet, and lets the agent hear the result too.
//! Only the specs of pods that 0.2.0 admitted ask for this.

use crate::greeting::greet;
use lull_hook_core::{
    orders::Running,
    protocol::{Greeting, OWN_HOOK, encode_outcome},
};
use std::{
    ffi::OsString,
    io::Write,
    path::Path,
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

/// The runtime's own time limit comes a second after the command's.
const WAIT_FOR_KILL: Duration = Duration::from_secs(3);

/// The kubelet gets the command's verdict, whatever has become of the agent.
pub fn run(shared_dir: &Path, container: &str, limit: Duration, command: &[OsString]) -> ExitCode {
    // The greeting comes first, so that the agent counts a run that is killed as one that failed.
    let agent = greet(shared_dir, &Greeting::Probe(container.into()));
    let began = Instant::now();
    // The runtime would kill only the hook, and leave the command to a PID 1 that may never reap it.
    let outcome = Running::with_output(command, limit).wait();
    drop(agent.and_then(|mut agent| agent.write_all(encode_outcome(OWN_HOOK, &outcome).as_bytes())));

    let Err(problem) = outcome else { return ExitCode::SUCCESS };
    // Some kubelets count no timeout as a failure, so they must still see this one as a timeout.
    if began.elapsed() >= limit {
        thread::sleep(WAIT_FOR_KILL);
    }
    eprintln!("{problem}");
    ExitCode::FAILURE
}
