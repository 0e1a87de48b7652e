//! The files under formats/ are what running pods hold. They never change; a new format adds one.

use lull_plan::{Plan, Report, WaitEnd};
use serde_json::{Value, from_str, to_value};

const PLAN: &str = include_str!("formats/plan-1.json");
/// A report of release 0.1.0.
const REPORT_1: &str = include_str!("formats/report-1.json");
/// The same stop in both formats, with every field that release 0.2.0 writes.
const FULL_REPORT_1: &str = include_str!("formats/report-1-full.json");
const REPORT_2: &str = include_str!("formats/report-2.json");

#[test]
fn stored_documents_open_whole() {
    for plan in [PLAN, include_str!("formats/plan-1-steps.json"), include_str!("formats/plan-1-order.json")] {
        assert_eq!(to_value(Plan::decode(plan).unwrap()).unwrap(), from_str::<Value>(plan).unwrap());
    }
    for report in [REPORT_1, FULL_REPORT_1, REPORT_2] {
        assert_eq!(to_value(Report::decode(report).unwrap()).unwrap(), from_str::<Value>(report).unwrap());
    }
}

#[test]
fn a_new_plan_has_format_1_and_a_new_report_format_2() {
    assert_eq!(to_value(Plan::default()).unwrap()["version"], 1);
    assert_eq!(to_value(Report::default()).unwrap()["version"], 2);
}

#[test]
fn a_report_gives_the_same_words_in_either_format() {
    for json in [FULL_REPORT_1, REPORT_2] {
        let report = Report::decode(json).unwrap();
        for (words, expected) in [
            (report.silence.unwrap().caller.unwrap().to_string(), "10.0.0.7"),
            (report.cut_off.to_string(), "10.0.0.7:41000 to :8080, [fd00::8]:41001 to :8080"),
            (report.stayed_busy.to_string(), "10.0.0.9:41002 to :8080 and 3 more"),
            (report.failed_hooks.to_string(), "app"),
            (
                report.failed_steps.to_string(),
                "deregistration: no answer, onStop[0]: exit status: 1, until: it ran out of time and 1 more",
            ),
            (report.passed_over.to_string(), "in-pod caller 127.0.0.1 on port 9090, monitor 10.0.0.10 on port 8080"),
            (report.taken_for_idle.to_string(), "10.0.0.11:41003 to :8080"),
            (report.handed_over.to_string(), "10.0.0.12:41004 to :8080"),
        ] {
            assert_eq!(words, expected);
        }
    }
}

#[test]
fn the_caller_that_held_a_wait_is_named_only_if_it_is_outside_the_pod() {
    let mut report = Report::decode(REPORT_2).unwrap();
    assert_eq!(report.holder_outside_the_pod(), "10.0.0.6".parse().ok());
    report.held_by.as_mut().unwrap().address = "::ffff:127.0.0.6".parse().unwrap();
    assert_eq!(report.holder_outside_the_pod(), None);
}

#[test]
fn an_encoded_plan_gives_the_kubelet_nothing_to_expand() {
    let plan = Plan::decode(PLAN).unwrap();
    let encoded = plan.encode().unwrap();
    assert!(!encoded.contains('$'));
    assert_eq!(Plan::decode(&encoded).unwrap(), plan);
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let error = Plan::decode(r#"{"version": 2, "ports": "all"}"#).unwrap_err();
    assert_eq!(error.to_string(), "it has format 2, which needs a newer release of Lull");
    let error = Report::decode(r#"{"version": 3, "cutOff": "all"}"#).unwrap_err();
    assert_eq!(error.to_string(), "it has format 3, which needs a newer release of Lull");
}

#[test]
fn a_report_from_a_newer_agent_opens() {
    let report = Report::decode(r#"{"version": 1, "waitEnded": "Tide", "moon": 1}"#).unwrap();
    assert_eq!(report.wait_ended, Some(WaitEnd::Other));
}
