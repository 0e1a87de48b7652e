//! The files under formats/ are what running pods hold. They never change; a new format adds one.

use lull_plan::{Plan, Report, WaitEnd};
use serde_json::{Value, from_str, to_value};

const PLAN: &str = include_str!("formats/plan-1.json");
const REPORT: &str = include_str!("formats/report-1.json");

#[test]
fn stored_documents_open_whole() {
    for plan in [PLAN, include_str!("formats/plan-1-steps.json"), include_str!("formats/plan-1-order.json")] {
        assert_eq!(to_value(Plan::decode(plan).unwrap()).unwrap(), from_str::<Value>(plan).unwrap());
    }
    assert_eq!(to_value(Report::decode(REPORT).unwrap()).unwrap(), from_str::<Value>(REPORT).unwrap());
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
}

#[test]
fn a_report_from_a_newer_agent_opens() {
    let report = Report::decode(r#"{"version": 1, "waitEnded": "Tide", "moon": 1}"#).unwrap();
    assert_eq!(report.wait_ended, Some(WaitEnd::Other));
}
