//! The kubelet's readiness probes, which the agent may hold open.
//!
//! A no that the kubelet has already heard is held back until it changes. So a yes is heard at
//! once and not a period later, and a slow start doesn't use up the pod's allowance of Events.

use crate::Time;
use lull_plan::names::KUBELET_TIMEOUT;
use std::{collections::HashMap, time::Duration};
use tokio::sync::oneshot;

/// An agent's first no is held this long, for an app that is quick to start.
const FIRST_HOLD: Duration = Duration::from_secs(2);
/// A container's turn to no is held this long, for one that has only opened its port anew.
const BLIP: Duration = Duration::from_millis(700);
const MARGIN: Duration = Duration::from_secs(5);

/// Ready, or why not.
pub type Answer = Result<(), String>;
/// A container's name, or `None` for the agent.
pub type Subject = Option<String>;

#[derive(Default)]
pub struct Questions {
    open: Vec<(Subject, Time, oneshot::Sender<Answer>)>,
    heard: HashMap<Subject, Answer>,
}

impl Questions {
    pub fn ask(&mut self, subject: Subject, answer: oneshot::Sender<Answer>, now: Time) {
        self.open.retain(|(_, _, answer)| !answer.is_closed());
        self.open.push((subject, now, answer));
    }

    /// Returns the containers that were answered for.
    pub fn answer(&mut self, verdict: impl Fn(Option<&str>) -> Answer, has_served: bool, now: Time) -> Vec<String> {
        let mut answered = Vec::new();
        for (subject, asked, answer) in std::mem::take(&mut self.open) {
            let verdict = verdict(subject.as_deref());
            let hold = match self.heard.get(&subject) {
                Some(heard) if *heard == verdict => KUBELET_TIMEOUT - MARGIN,
                Some(Ok(())) if subject.is_some() => BLIP,
                None if !has_served => FIRST_HOLD,
                _ => Duration::ZERO,
            };
            if verdict.is_err() && now < asked + hold {
                self.open.push((subject, asked, answer));
            } else if answer.send(verdict.clone()).is_ok() {
                answered.extend(subject.clone());
                self.heard.insert(subject, verdict);
            }
        }
        answered
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn news_is_told_at_once_and_an_old_no_just_before_the_probe_would_time_out() {
        let no = |why: &str| Err(why.to_owned());
        let mut questions = Questions::default();
        let mut seconds_held = |verdict: Answer| {
            let (answer, mut answered) = oneshot::channel();
            questions.ask(None, answer, Time::ZERO);
            (0..60).find(|&second| {
                questions.answer(|_| verdict.clone(), false, Duration::from_secs(second));
                answered.try_recv().is_ok()
            })
        };
        let held = [no("a"), no("a"), no("b"), Ok(()), Ok(()), no("b")].map(&mut seconds_held);
        assert_eq!(held, [2, 25, 0, 0, 0, 0].map(Some));
    }
}
