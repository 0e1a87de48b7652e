//! `lull-hook`, the preStop hook. It runs in the app's container, whatever that holds, and uses
//! only `std`. The kubelet sends SIGTERM as soon as it exits, so no failure may end it early.

mod protocol;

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
       lull-hook pod-ending DIR";

struct Hold {
    /// The shared volume, where this binary is.
    dir: PathBuf,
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
    if let [_, verb, dir] = &arguments[..]
        && verb == protocol::POD_ENDING
    {
        // Returns at once, since a Job's pod runs this too. With no agent there is nobody to tell.
        drop(announce(Path::new(dir), protocol::POD_ENDING));
        return ExitCode::SUCCESS;
    }
    let Some(mut hold) = parse(&arguments) else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };

    let (after, limit) = (hold.after.take(), hold.limit);
    let (done, finished) = mpsc::channel();
    // On a thread, so that the limit holds whatever blocks. A container out of threads just waits.
    let keep_open = done.clone();
    drop(thread::Builder::new().spawn(move || {
        wait_for_release(hold);
        done.send(())
    }));
    let _ = finished.recv_timeout(limit);
    drop(keep_open);

    let Some(mut own_hook) = after else { return ExitCode::SUCCESS };
    let error = own_hook.exec();
    eprintln!("lull-hook: can't run the container's own preStop hook: {error}");
    ExitCode::FAILURE
}

fn parse(arguments: &[OsString]) -> Option<Hold> {
    let [program, verb, container, fallback, limit, rest @ ..] = arguments else { return None };
    let millis = |text: &OsString| Some(Duration::from_millis(text.to_str()?.strip_suffix("ms")?.parse().ok()?));
    let (before, after) = match rest {
        [] => (None, None),
        [when, program, arguments @ ..] => {
            let mut command = Command::new(program);
            command.args(arguments);
            match when.to_str()? {
                "--before" => (Some(command), None),
                "--after" => (None, Some(command)),
                _ => return None,
            }
        }
        _ => return None,
    };
    (verb == protocol::HOLD).then_some(Hold {
        dir: Path::new(program).parent()?.into(),
        container: container.to_str()?.into(),
        fallback: millis(fallback)?,
        limit: millis(limit)?,
        before,
        after,
    })
}

fn announce(dir: &Path, line: &str) -> Option<UnixStream> {
    let mut agent = UnixStream::connect(dir.join(protocol::SOCKET_FILE)).ok()?;
    agent.write_all(format!("{line}\n").as_bytes()).ok()?;
    Some(agent)
}

fn wait_for_release(hold: Hold) {
    let agent = announce(&hold.dir, &format!("{} {}", protocol::HOLD, hold.container));
    let own_hook = hold.before.map(|command| {
        let reporter = agent.as_ref().and_then(|agent| agent.try_clone().ok());
        thread::Builder::new().spawn(move || run_before(command, reporter))
    });
    let released = agent
        .is_some_and(|agent| BufReader::new(agent).lines().map_while(Result::ok).any(|line| line == protocol::RELEASE));
    if !released {
        drop(own_hook.and_then(Result::ok).map(thread::JoinHandle::join));
        thread::sleep(hold.fallback);
    }
}

fn run_before(mut command: Command, agent: Option<UnixStream>) {
    // The runtime waits for whatever keeps our output open, and this may outlive us.
    let succeeded = command.stdout(Stdio::null()).stderr(Stdio::null()).status().is_ok_and(|status| status.success());
    if let Some(mut agent) = agent {
        drop(agent.write_all(format!("{}\n", protocol::own_hook_ended(succeeded)).as_bytes()));
    }
}
