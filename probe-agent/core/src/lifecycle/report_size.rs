//! Keeps a report small, because the kubelet shares 12 KiB of termination messages among a pod's containers.

use lull_plan::{FailedStep, Party, Report, Sample, StepFailure};
use serde::Serialize;

const LARGEST_REPORT: usize = 2047;

/// The kinds of traffic, and the ports, that a report has room for in each of its sets.
const LARGEST_SET: usize = 4;
/// Shorter words than these would not tell what failed.
const SHORTEST_TEXT: usize = 60;

/// Takes from the longest list until the report fits. Each list keeps its count, and its first member if there is room.
pub fn fit(mut report: Report) -> Report {
    report.waited_in_vain_for = report.waited_in_vain_for.into_iter().take(LARGEST_SET).collect();
    report.shortcuts = report.shortcuts.into_iter().take(LARGEST_SET).collect();
    report.unused_ports = report.unused_ports.into_iter().take(LARGEST_SET).collect();
    while encoded_size(&report) > LARGEST_REPORT {
        let mut lists = lists(&mut report);
        lists.sort_by_key(|list| list.size());
        if !lists.into_iter().rev().any(|list| list.shrink()) && !drop_a_detail(&mut report) {
            break;
        }
    }
    report
}

/// Takes the last member of the least important list that has one. Returns false if none has.
fn drop_a_detail(report: &mut Report) -> bool {
    let Report { taken_for_idle, handed_over, passed_over, stayed_busy, cut_off, .. } = report;
    [taken_for_idle, handed_over, passed_over, stayed_busy, cut_off].into_iter().any(|list| list.first.pop().is_some())
        || report.silence.take().is_some()
        || report.waited_in_vain_for.pop_last().is_some()
        || report.unused_ports.pop_last().is_some()
        || report.dropped.pop_last().is_some()
        || report.held_by.take().is_some()
}

fn lists(report: &mut Report) -> [&mut dyn List; 8] {
    [
        &mut report.cut_off,
        &mut report.stayed_busy,
        &mut report.failed_hooks,
        &mut report.killed,
        &mut report.failed_steps,
        &mut report.passed_over,
        &mut report.taken_for_idle,
        &mut report.handed_over,
    ]
}

/// One of a report's samples, whatever the type of its members.
trait List {
    fn size(&self) -> usize;
    /// Drops the last member, or shortens the text of the only one. Returns false if neither can be done.
    fn shrink(&mut self) -> bool;
}

trait Member: Serialize {
    /// The part that is only words for people, and so may be cut.
    fn free_text(&mut self) -> Option<&mut String>;
}

impl<T: Member> List for Sample<T> {
    fn size(&self) -> usize {
        encoded_size(&self.first)
    }

    fn shrink(&mut self) -> bool {
        if self.first.len() > 1 {
            self.first.pop();
            return true;
        }
        match self.first.first_mut().and_then(T::free_text) {
            Some(text) if text.len() > SHORTEST_TEXT => {
                text.truncate(text.floor_char_boundary(text.len() * 3 / 4));
                true
            }
            Some(_) | None => false,
        }
    }
}

impl Member for String {
    fn free_text(&mut self) -> Option<&mut String> {
        Some(self)
    }
}

impl Member for Party {
    fn free_text(&mut self) -> Option<&mut String> {
        match self {
            Self::Words(words) => Some(words),
            Self::Caller(_) | Self::Connection(_) | Self::Host { .. } => None,
        }
    }
}

impl Member for FailedStep {
    fn free_text(&mut self) -> Option<&mut String> {
        match self {
            Self::Words(text) | Self::Step { reason: StepFailure::Error(text), .. } => Some(text),
            Self::Step { reason: StepFailure::OutOfTime | StepFailure::NoAnswer, .. } => None,
        }
    }
}

fn encoded_size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use lull_plan::{
        Caller, CallerClass, ClientConnection, Harm, HoldReason, PortTraffic, ReportVersion, Silence, StopStep,
        ThinEvidence, Verdict, WaitEnd,
    };
    use std::{net::IpAddr, time::Duration};

    const LONGEST_ADDRESS: &str = "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff";

    fn sample<T: Clone>(member: T) -> Sample<T> {
        Sample { count: usize::MAX, first: vec![member; 3] }
    }

    /// The report is written out whole, so that a new field must be added here. `peer` is the address in its lists.
    fn fullest(text: &str, peer: &str) -> Report {
        let address: IpAddr = LONGEST_ADDRESS.parse().unwrap();
        let peer: IpAddr = peer.parse().unwrap();
        let connections = || sample(ClientConnection { peer: (peer, u16::MAX).into(), port: u16::MAX }.into());
        let day = Duration::from_secs(86_400);
        let traffic =
            || (60_000..60_064).map(|port| PortTraffic { port, reason: HoldReason::RegularCallers }).collect();
        Report {
            lag: Some(day),
            version: ReportVersion::default(),
            restart: false,
            finished: false,
            observed: true,
            coarse: true,
            leaving: day,
            waiting: day,
            draining: day,
            finishing: day,
            wait_ended: Some(WaitEnd::TooManyConnections),
            silence: Some(Silence { caller: Some(Party::Host { address }), seen: day, needed: Duration::MAX }),
            cut_off: connections(),
            stayed_busy: connections(),
            failed_hooks: sample(text.into()),
            killed: sample("c".repeat(63)),
            failed_steps: sample(FailedStep::new(StopStep::BeforeExit(99), StepFailure::Error(text.into()))),
            shortened: true,
            unheld: Some("c".repeat(63)),
            held_by: Some(Caller { class: CallerClass::Monitor, address, port: u16::MAX }),
            backlog: Some(u16::MAX),
            thin_evidence: Some(ThinEvidence::CallerPassedOver),
            in_vain: day,
            passed_over: sample(Caller { class: CallerClass::Monitor, address: peer, port: u16::MAX }.into()),
            taken_for_idle: connections(),
            handed_over: connections(),
            dropped: Harm::OnlyPod.dropped().collect(),
            no_successor: true,
            short_grace: true,
            waited_in_vain_for: traffic(),
            shortcuts: traffic(),
            unused_ports: (60_000..60_064).collect(),
            verdict: Some(Verdict {
                cut: u32::MAX,
                refused: u32::MAX,
                unclear: u32::MAX,
                closed_streams: u32::MAX,
                cut_streams: u32::MAX,
                still_connecting: true,
                listened: day,
                exit: day,
            }),
        }
    }

    #[test]
    fn the_fullest_report_is_cut_to_under_2_kib_and_keeps_its_verdict_its_counts_and_its_errors() {
        for letter in ["x", "é", "\u{1}"] {
            let full = fullest(&letter.repeat(500), LONGEST_ADDRESS);
            assert!(encoded_size(&full) > 2048);
            let fitted = fit(full.clone());
            assert!(encoded_size(&fitted) < 2048);
            let parties = |report: &Report| {
                let Report { cut_off, stayed_busy, passed_over, taken_for_idle, handed_over, .. } = report;
                [cut_off, stayed_busy, passed_over, taken_for_idle, handed_over].map(|list| list.count)
            };
            assert_eq!((parties(&fitted), fitted.verdict), (parties(&full), full.verdict));
            let Report { failed_hooks, failed_steps, .. } = fitted;
            assert_eq!([failed_hooks.count, failed_steps.count], [usize::MAX; 2]);
            assert!(failed_hooks.first[0].starts_with(&letter.repeat(10)), "{failed_hooks:?}");
            assert!(
                failed_steps.words()[0].starts_with(&format!("beforeExit[99]: {}", letter.repeat(10))),
                "{failed_steps:?}"
            );
        }
    }

    #[test]
    fn a_report_that_fits_is_left_whole() {
        let full = fullest("exit status: 1", "10.0.0.7");
        let report = Report {
            cut_off: full.cut_off,
            failed_steps: full.failed_steps,
            verdict: full.verdict,
            ..Report::default()
        };
        assert_eq!(fit(report.clone()), report);
    }
}
