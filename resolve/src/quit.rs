//! Tells a preStop hook that begins by ending its app. Such a hook is the app's SIGTERM by another name, so it gains
//! nothing by running early, and would cut off a balancer that lags on its old connections.

use crate::sleep;
use lull_plan::OwnHook;

pub fn ends_the_app(hook: &OwnHook) -> bool {
    match hook {
        OwnHook::Exec(command) => {
            let script = sleep::script_of(command).map_or_else(|| command.join(" "), str::to_owned);
            let commands =
                script.split([';', '&', '\n']).map(|line| Vec::from_iter(line.split_whitespace().map(file_name)));
            let mut doing = commands
                .filter(|words| !matches!(words[..], [] | ["sleep" | "echo" | "printf" | "set" | "date" | "true", ..]));
            doing.next().is_some_and(|words| is_quit(words.strip_prefix(&["exec"]).unwrap_or(&words)))
        }
        OwnHook::HttpGet(get) => get.path == "/quitquitquit",
        OwnHook::Sleep(_) => false,
    }
}

fn file_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

fn is_quit(words: &[&str]) -> bool {
    // A user's signal may mean anything, such as to hand over or to fail a health check.
    let is_users_signal =
        |word: &&str| word.contains("USR") || word.contains("HUP") || ["-1", "-10", "-12"].contains(word);
    match words {
        ["nginx" | "openresty", options @ ..] => options.windows(2).any(|pair| matches!(pair, ["-s", "quit" | "stop"])),
        ["apachectl" | "apache2ctl" | "httpd", .., "graceful-stop" | "stop"] | ["wait-shutdown"] => true,
        ["kill" | "pkill" | "killall", options @ ..] => !options.iter().any(is_users_signal),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_hook_whose_first_act_is_to_end_the_app_counts() {
        for (command, expected) in [
            (&["/usr/sbin/nginx", "-s", "quit"][..], true),
            (&["sh", "-c", "sleep 5 && nginx -c /etc/nginx.conf -s quit; while pgrep nginx; do sleep 1; done"], true),
            (&["/bin/bash", "-c", "exec kill -QUIT 1"], true),
            (&["apachectl", "-k", "graceful-stop"], true),
            (&["bash", "-c", "set -e; echo bye; nginx -s quit"], true),
            (&["sh", "-c", "echo drain > /tmp/state"], false),
            (&["kill", "-10", "1"], false),
            (&["nginx", "-s", "reload"], false),
            (&["kill", "-USR1", "1"], false),
            (&["sh", "-c", "redis-cli sentinel failover main; kill 1"], false),
            (&["/scripts/pre-stop.sh"], false),
            (&[], false),
        ] {
            let hook = OwnHook::Exec(command.iter().map(ToString::to_string).collect());
            assert_eq!(ends_the_app(&hook), expected, "{command:?}");
        }
    }
}
