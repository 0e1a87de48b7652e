//! `lull-hook`, the preStop and postStart hook. It runs in the app's container, whatever that holds.
//!
//! The kubelet sends SIGTERM as soon as a preStop hook exits, so no failure may end one early.
//! The hook starts no thread, because a pod near its pids limit has none to spare.

mod arguments;
mod greeting;
mod probe;
mod shell;
mod time_limit;
mod worker;

use arguments::{Hold, Invocation, STEP_RUNNER, USAGE};
use greeting::greet;
use lull_hook_core::{
    orders::POLL,
    protocol::{Greeting, release_file},
};
use std::{
    env,
    ffi::OsString,
    io,
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, ExitCode, Stdio},
    thread,
    time::Duration,
};
use time_limit::TimeLimit;
use worker::{Disconnect, LateHook, Worker};

const RECONNECT_PAUSE: Duration = Duration::from_millis(200);

fn main() -> ExitCode {
    let mut arguments = env::args_os();
    let program = arguments.next().unwrap_or_default();
    let arguments: Vec<OsString> = arguments.collect();
    // In any container but the agent's, the hook lies in the shared volume.
    let shared_dir = Path::new(&program).with_file_name("");

    match Invocation::parse(&arguments) {
        Some(Invocation::Hold(options)) => {
            let Worker { late_hook, time_to_exit, .. } = hold(&shared_dir, &options);
            if let Some(time_to_exit) = time_to_exit {
                shell::leave_timer(Path::new(&program), options.container, time_to_exit);
            }
            finish_own_hook(late_hook)
        }
        Some(Invocation::EndShell { container, hook, time_to_exit }) => {
            shell::end_after(hook, time_to_exit, || drop(greet(&shared_dir, &Greeting::Killing(container.into()))));
            ExitCode::SUCCESS
        }
        Some(Invocation::Probe { container, limit, command }) => probe::run(&shared_dir, container, limit, command),
        Some(Invocation::PodEnding { shared_dir }) => {
            // A Job's pod runs this too, so it waits for no answer. With no agent there is nobody to tell.
            drop(greet(shared_dir, &Greeting::PodEnding));
            ExitCode::SUCCESS
        }
        Some(Invocation::Installed { shared_dir }) => await_own_copy(Path::new(&program), shared_dir),
        Some(Invocation::Start { own_hook }) => match leave_step_runner(Path::new(&program)) {
            Ok(()) => become_own_hook(own_hook),
            Err(error) => {
                eprintln!("lull-hook: can't start the step runner: {error}");
                ExitCode::FAILURE
            }
        },
        Some(Invocation::StepRunner) => {
            run_steps(&shared_dir);
            ExitCode::SUCCESS
        }
        None => {
            eprintln!("{USAGE}");
            ExitCode::from(2)
        }
    }
}

/// Keeps the container from its SIGTERM until the agent releases it.
fn hold<'a>(shared_dir: &Path, options: &Hold<'a>) -> Worker<'a> {
    let _limit = TimeLimit::start(options.limit, options.after);
    let agent = greet(shared_dir, &Greeting::Hold(options.container.into()));
    let mut worker = Worker::with_late_hook(options.after);
    if !options.before.is_empty() {
        worker.start_own_hook(options.before, options.limit);
    }
    let disconnect = agent.map_or(Disconnect::AgentGone, |agent| worker.run_orders(&agent));
    if disconnect == Disconnect::AgentGone && !shared_dir.join(release_file(options.container)).exists() {
        worker.wait_for_own_hook();
        worker.pause(options.fallback);
    }
    worker
}

/// The kubelet starts no later container until this ends. If the agent exits meanwhile, this process ends with it.
fn await_own_copy(program: &Path, shared_dir: &Path) -> ExitCode {
    let copy = shared_dir.join(program.file_name().unwrap_or_default());
    while !copy.exists() {
        thread::sleep(POLL);
    }
    ExitCode::SUCCESS
}

/// The kubelet hears how the container's own hook ended, as it would without Lull.
fn finish_own_hook(late_hook: LateHook) -> ExitCode {
    match late_hook {
        LateHook::NotStarted(words) => become_own_hook(words),
        LateHook::Started(running) => match running.wait() {
            Ok(()) => ExitCode::SUCCESS,
            Err(problem) => {
                eprintln!("lull-hook: the container's own hook failed: {problem}");
                ExitCode::FAILURE
            }
        },
    }
}

/// The kubelet starts nothing else until a postStart hook has ended and its output is closed, so
/// the start's steps need a process of their own.
fn leave_step_runner(program: &Path) -> io::Result<()> {
    let mut step_runner = Command::new(program);
    step_runner.arg(STEP_RUNNER).process_group(0);
    step_runner.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    step_runner.spawn().map(drop)
}

/// The step runner exits when the start's steps are done, because some PID 1s wait for all their children.
fn run_steps(shared_dir: &Path) {
    let mut worker = Worker::default();
    let mut greeting = Greeting::Start;
    loop {
        if let Ok(agent) = greet(shared_dir, &greeting) {
            match worker.run_orders(&agent) {
                Disconnect::Released => return,
                Disconnect::AgentGone => greeting = Greeting::Resume,
            }
        }
        worker.pause(RECONNECT_PAUSE);
    }
}

/// Replaces this process with the container's own hook, if it has one.
fn become_own_hook(words: &[OsString]) -> ExitCode {
    let Some((program, arguments)) = words.split_first() else { return ExitCode::SUCCESS };
    let error = Command::new(program).args(arguments).exec();
    eprintln!("lull-hook: can't run the container's own hook: {error}");
    ExitCode::FAILURE
}
