//! `lull-hook`, the preStop and postStart hook. It runs in the app's container, whatever that
//! holds, and uses only `std`. The kubelet sends SIGTERM as soon as a preStop hook exits, so no
//! failure may end one early.

mod orders;
mod processes;
#[cfg_attr(not(test), expect(dead_code, reason = "the agent uses the other half"))]
mod protocol;

use processes::Scope;
use protocol::Order;
use std::{
    env,
    ffi::OsString,
    io::{BufRead, BufReader, Write},
    os::unix::{net::UnixStream, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, ExitCode, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

const USAGE: &str = "usage: lull-hook hold CONTAINER FALLBACKms LIMITms [--before|--after COMMAND...]
       lull-hook start [COMMAND...]
       lull-hook pod-ending DIR";
/// What `start` leaves running.
const HELPER: &str = "help-start";
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);

struct Hold {
    container: String,
    /// How long to hold without an agent.
    fallback: Duration,
    /// The longest to hold at all.
    limit: Duration,
    before: Option<Command>,
    after: Option<Command>,
}

fn main() -> ExitCode {
    let arguments: Vec<OsString> = env::args_os().collect();
    let [program, verb, rest @ ..] = &arguments[..] else { return usage() };
    // The shared volume, in any container but the agent's.
    let dir = Path::new(program).with_file_name("");
    let own_hook = match (verb.to_str().unwrap_or_default(), rest) {
        (protocol::HOLD, _) => match parse_hold(rest) {
            Some(options) => hold(dir, options),
            None => return usage(),
        },
        // Returns at once, since a Job's pod runs this too. With no agent there is nobody to tell.
        (protocol::POD_ENDING, [dir]) => announce(Path::new(dir), protocol::POD_ENDING).and(None),
        (protocol::START, own) => {
            // The kubelet starts nothing else until a postStart hook has ended and its output is closed.
            let mut helper = Command::new(program);
            if let Err(error) = helper
                .arg(HELPER)
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .process_group(0)
                .spawn()
            {
                eprintln!("lull-hook: can't start its helper: {error}");
                return ExitCode::FAILURE;
            }
            command(own)
        }
        (HELPER, []) => {
            help_start(&dir);
            None
        }
        _ => return usage(),
    };
    let Some(mut own_hook) = own_hook else { return ExitCode::SUCCESS };
    eprintln!("lull-hook: can't run the container's own hook: {}", own_hook.exec());
    ExitCode::FAILURE
}

fn usage() -> ExitCode {
    eprintln!("{USAGE}");
    ExitCode::from(2)
}

fn command(words: &[OsString]) -> Option<Command> {
    let (program, arguments) = words.split_first()?;
    let mut command = Command::new(program);
    command.args(arguments);
    Some(command)
}

fn parse_hold(arguments: &[OsString]) -> Option<Hold> {
    let [container, fallback, limit, rest @ ..] = arguments else { return None };
    let millis = |text: &OsString| Some(Duration::from_millis(text.to_str()?.strip_suffix("ms")?.parse().ok()?));
    let (before, after) = match rest {
        [] => (None, None),
        [when, own @ ..] if when == "--before" => (command(own), None),
        [when, own @ ..] if when == "--after" => (None, command(own)),
        _ => return None,
    };
    Some(Hold {
        container: container.to_str()?.into(),
        fallback: millis(fallback)?,
        limit: millis(limit)?,
        before,
        after,
    })
}

/// Returns the container's own hook, if that is still to run.
fn hold(dir: PathBuf, Hold { container, fallback, limit, before, after }: Hold) -> Option<Command> {
    let (done, finished) = mpsc::channel();
    let notify = done.clone();
    // On a thread, so that the limit holds whatever blocks. A container out of threads just waits.
    drop(thread::Builder::new().spawn(move || {
        let agent = announce(&dir, &format!("{} {container}", protocol::HOLD));
        let own_hook = before.and_then(|mut own| {
            in_background(agent.as_ref(), protocol::OWN_HOOK, move || orders::run(&mut own, limit))
        });
        if !agent.is_some_and(|agent| obey(&agent)) {
            drop(own_hook.map(thread::JoinHandle::join));
            thread::sleep(fallback);
        }
        notify.send(())
    }));
    let _ = finished.recv_timeout(limit);
    drop(done);
    after
}

/// It exits when the start's steps are done, because some PID 1s wait for all their children.
fn help_start(dir: &Path) {
    let mut greeting = protocol::START;
    loop {
        match announce(dir, greeting) {
            Some(agent) if obey(&agent) => return,
            Some(_) => greeting = protocol::RESUME,
            None => {}
        }
        thread::sleep(RECONNECT_PAUSE);
    }
}

fn announce(dir: &Path, line: &str) -> Option<UnixStream> {
    let mut agent = UnixStream::connect(dir.join(protocol::SOCKET_FILE)).ok()?;
    agent.write_all(format!("{line}\n").as_bytes()).ok()?;
    Some(agent)
}

/// Carries out orders. Returns true on release, and false if the agent has gone.
fn obey(agent: &UnixStream) -> bool {
    BufReader::new(agent).lines().map_while(Result::ok).any(|line| {
        if let Some((id, limit, order)) = Order::decode(&line) {
            let container = || Scope { main: vec![1], all: processes::descendants(0) };
            in_background(Some(agent), id, move || orders::carry_out(order, limit, container));
        }
        line == protocol::RELEASE
    })
}

/// An outcome that never comes is for the agent's own limit to end.
fn in_background(
    agent: Option<&UnixStream>,
    id: u64,
    work: impl FnOnce() -> Result<(), String> + Send + 'static,
) -> Option<thread::JoinHandle<()>> {
    let agent = agent.and_then(|agent| agent.try_clone().ok());
    let report = move || {
        let outcome = protocol::encode_outcome(id, &work());
        drop(agent.map(|mut agent| agent.write_all(outcome.as_bytes())));
    };
    thread::Builder::new().spawn(report).ok()
}
