//! The Event of a finished stop follows its verdict, is short, and offers one cure.
#![cfg(test)]

use k8s_openapi::api::core::v1::ContainerStatus;
use lull_events::{LONGEST_DRAIN_NOTE, Reason, detail, drain};
use lull_plan::Report;
use serde_json::{Value, json};

fn report(parts: &[&Value]) -> Report {
    let mut fields = json!({"version": 2, "finished": true, "waitingMs": 30_000, "drainingMs": 1200});
    parts.iter().for_each(|part| json_patch::merge(&mut fields, part));
    Report::decode(&fields.to_string()).unwrap()
}

fn at_max_wait(class: &str, reason: &str) -> Value {
    json!({
        "waitEnded": "MaxWait",
        "heldBy": {"class": class, "address": "10.0.0.7", "port": 8080},
        "silence": {"seenMs": 5, "neededMs": 1000},
        "waitedInVainFor": [{"port": 8080, "reason": reason}],
    })
}

fn sample() -> Value {
    json!({"count": 3, "first": [{"peer": "10.0.0.7:41000", "port": 8080}]})
}

#[track_caller]
fn assert_says(parts: &[&Value], reason: Reason, words: &[&str]) {
    let notice = drain::notice(&report(parts));
    assert_eq!((notice.reason, notice.warning), (reason, reason != Reason::Drained), "{}", notice.note);
    assert!(words.iter().all(|words| notice.note.contains(words)), "{}", notice.note);
    assert!(notice.note.len() <= LONGEST_DRAIN_NOTE && notice.note.ends_with('.'), "{}", notice.note);
    let settings = ["shutdown.", "spec."].map(|prefix| notice.note.matches(prefix).count());
    assert!(settings.iter().sum::<usize>() <= usize::from(notice.warning), "{}", notice.note);
}

#[test]
fn a_limit_that_was_reached_with_nothing_lost_is_no_warning() {
    let clean = json!({"verdict": {"exitMs": 85_000}, "stayedBusy": sample(), "cutOff": sample()});
    let time = "Held SIGTERM for 31.2s (30.0s for traffic, 1.2s for open requests); the app took 85.0s to exit.";
    assert_says(&[&at_max_wait("Pinned", "OldConnections"), &clean], Reason::Drained, &[time, "No request was lost"]);
}

#[test]
fn a_loss_is_a_warning_though_no_limit_was_reached() {
    let lull = json!({"waitEnded": "Lull"});
    for (verdict, words) in [
        (json!({"cut": 1}), ["Lost at least 1 request.", "finish its requests on SIGTERM"]),
        (json!({"unclear": 1}), ["May have lost requests.", "finish its requests on SIGTERM"]),
        (json!({"refused": 2}), ["Lost at least 2 requests.", "shutdown.minWait"]),
    ] {
        assert_says(&[&lull, &json!({"verdict": verdict})], Reason::DrainCutShort, &words);
    }
}

#[test]
fn the_cure_fits_what_was_lost() {
    let [pool, fresh] = [at_max_wait("Pinned", "OldConnections"), at_max_wait("Client", "NewConnections")];
    let shortcut = json!({"waitEnded": "History", "shortcuts": [{"port": 8080, "reason": "OldConnections"}]});
    let lone = json!({"noSuccessor": true, "dropped": [{"reason": "LongWork", "because": "OnlyPod"}]});
    for (stop, verdict, cure) in [
        (&pool, json!({"cut": 2}), "list port 8080 under spec.proxy"),
        (&pool, json!({"unclear": 1}), "finish its requests on SIGTERM"),
        (&pool, json!({"cut": 2, "refused": 9}), "raise shutdown.maxWait"),
        (&fresh, json!({"stillConnecting": true}), "10.0.0.7 to port 8080 was still arriving: raise shutdown.maxWait"),
        (&shortcut, json!({"refused": 1}), "the next one will wait in full"),
        (&shortcut, json!({"cut": 1}), "spec.proxy"),
        (&json!({"cutOff": sample()}), json!({"cut": 3}), "raise shutdown.timeout"),
        (&json!({"cutOff": sample(), "shortGrace": true}), json!({"cut": 3}), "too short a grace period"),
        (&json!({"cutOff": sample(), "shortened": true}), json!({"cut": 3}), "short of CPU"),
        (&json!({"waitEnded": "MaxWait", "backlog": 8080}), json!({"refused": 3}), "queuing to connect to port 8080"),
        (&lone, json!({"cut": 3}), "because its Services have no other pod"),
    ] {
        assert_says(&[stop, &json!({"verdict": verdict})], Reason::DrainCutShort, &[cure]);
    }
}

#[test]
fn without_a_verdict_the_traffic_at_sigterm_tells_and_nothing_is_said_to_be_saved() {
    let in_vain = json!({"inVainMs": 25_000, "silence": {"seenMs": 25_000}});
    let fresh = at_max_wait("Client", "NewConnections");
    assert_says(&[&fresh], Reason::DrainCutShort, &["May have lost", "raise shutdown.maxWait"]);
    assert_says(&[&json!({"cutOff": sample()})], Reason::DrainCutShort, &["May have lost", "shutdown.timeout"]);
    assert_says(&[&fresh, &in_vain], Reason::Drained, &["too infrequent"]);
    assert_says(&[&at_max_wait("Monitor", "RegularCallers")], Reason::Drained, &[]);
    let blind = drain::notice(&report(&[&json!({"waitEnded": "NoSockDiag"})])).note;
    assert!(blind.contains("can't use sock_diag") && !blind.contains("lost"), "{blind}");
    assert_eq!(drain::notice(&Report::default()).reason, Reason::DrainInterrupted);
}

#[test]
fn a_long_error_is_cut_in_the_event_and_whole_in_the_detail() {
    let error = "é".repeat(400);
    let step = json!({"step": {"onStop": 0}, "reason": {"error": error}});
    let failed =
        report(&[&json!({"failedSteps": {"count": 1, "first": [step]}, "takenForIdle": sample(), "verdict": {}})]);
    let notice = drain::notice(&failed);
    assert!(notice.warning && notice.note.contains("onStop[0]"), "{}", notice.note);
    assert!(notice.note.chars().count() <= LONGEST_DRAIN_NOTE);
    assert!(detail(&failed).contains("é.") && detail(&failed).contains("taken for idle: 10.0.0.7:41000"));
}

#[test]
fn a_kill_has_the_cure_for_its_cause() {
    let ended = json!({"name": "app", "state": {"terminated": {"exitCode": 137, "reason": "Error"}}});
    let containers: [ContainerStatus; 1] = [serde_json::from_value(ended).unwrap()];
    for (fields, words) in [
        (
            json!({"verdict": {"exitMs": 121_000, "listenedMs": 121_000}}),
            ["121.0s after SIGTERM", "shareProcessNamespace"],
        ),
        (json!({"verdict": {"exitMs": 85_000, "listenedMs": 50}}), ["85.0s", "shutdown.exitTimeout"]),
        (json!({"killed": {"count": 1, "first": ["app"]}}), ["shell", "exec the app"]),
    ] {
        let note = drain::killed(&report(&[&fields]), &containers).unwrap().note;
        assert!(words.iter().all(|words| note.contains(words)) && note.len() <= LONGEST_DRAIN_NOTE, "{note}");
    }
}

#[test]
fn an_observed_stop_offers_no_cure_and_says_so_if_it_could_count_nothing() {
    let observed = json!({"observed": true, "waitingMs": 5000, "drainingMs": 0});
    let lossy = json!({"verdict": {"cut": 3, "exitMs": 100}});
    assert_says(&[&observed, &lossy], Reason::DrainCutShort, &["Lost at least 3", "ended 0.1s after a sleep of 5.0s."]);
    let switched = json!({"waitEnded": "Skipped"});
    assert_says(&[&observed, &lossy, &switched], Reason::DrainCutShort, &["Held SIGTERM for 5.0s", "switched off"]);
    assert_says(&[&observed, &json!({"coarse": true})], Reason::DrainCutShort, &["May have lost", "refuses sock_diag"]);
}
