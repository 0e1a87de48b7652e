//! Keeps a report small, because the kubelet shares 12 KiB of termination messages among a pod's containers.

use lull_plan::{FailedStep, Party, Report, Sample, StepFailure};
use serde::Serialize;

const LARGEST_REPORT: usize = 2047;

/// Takes from the longest list until the report fits. Each list keeps its count and its first member.
pub fn fit(mut report: Report) -> Report {
    while encoded_size(&report) > LARGEST_REPORT {
        let mut lists = lists(&mut report);
        lists.sort_by_key(|list| list.size());
        if !lists.into_iter().rev().any(|list| list.shrink()) {
            break;
        }
    }
    report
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
            Some(text) if !text.is_empty() => {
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
        Caller, CallerClass, ClientConnection, Harm, ReportVersion, Silence, StopStep, ThinEvidence, WaitEnd,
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
        Report {
            lag: Some(day),
            version: ReportVersion::default(),
            restart: false,
            finished: false,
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
        }
    }

    #[test]
    fn the_fullest_report_is_cut_to_under_2_kib_and_keeps_its_counts_and_a_member_in_each_list() {
        for letter in ["x", "é", "\u{1}"] {
            let full = fullest(&letter.repeat(500), LONGEST_ADDRESS);
            assert!(encoded_size(&full) > 2048);
            let fitted = fit(full.clone());
            assert!(encoded_size(&fitted) < 2048);
            let parties = |report: &Report| {
                let Report { cut_off, stayed_busy, passed_over, taken_for_idle, handed_over, .. } = report;
                [cut_off, stayed_busy, passed_over, taken_for_idle, handed_over]
                    .map(|list| (list.count, list.first[0].clone()))
            };
            assert_eq!(parties(&fitted), parties(&full));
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
        let report = Report { killed: Sample::default(), dropped: [].into(), ..fullest("exit status: 1", "10.0.0.7") };
        assert_eq!(fit(report.clone()), report);
    }
}
