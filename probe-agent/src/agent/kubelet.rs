//! The kubelet's readiness probe of the agent, which also shows the kubelet's address.

use crate::{
    Time,
    inbox::{Answer, Asker},
};
use lull_plan::names::KUBELET_TIMEOUT;
use std::time::Duration;
use tokio::sync::oneshot;

/// A question is held until shortly before the probe would time out.
const LONGEST_HOLD: Duration = KUBELET_TIMEOUT.saturating_sub(Duration::from_secs(5));
/// The kubelet asks each second, so an asker that has been silent for this long is not the kubelet.
const SILENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Kubelet {
    /// Who is taken for the kubelet, and when that asker was last answered.
    known: Option<(Asker, Time)>,
    held: Vec<Question>,
}

struct Question {
    asker: Asker,
    asked: Time,
    reply: oneshot::Sender<Answer>,
}

impl Kubelet {
    /// Takes a question, and returns whether its asker is the kubelet. Anyone may ask, but the kubelet does so from the
    /// agent's first second, and so is the oldest prober that still asks. A mesh may have dropped its headers.
    pub fn ask(&mut self, asker: Asker, reply: oneshot::Sender<Answer>, now: Time) -> bool {
        let gives_way = |(known, answered): (Asker, Time)| {
            let has_left = now >= answered + SILENCE && self.held.iter().all(|question| question.asker != known);
            known == asker || (asker.is_prober && !known.is_prober) || (has_left && asker.is_prober == known.is_prober)
        };
        let is_kubelet = self.known.is_none_or(gives_way);
        if is_kubelet {
            self.known = Some((asker, now));
        }
        self.held.push(Question { asker, asked: now, reply });
        is_kubelet
    }

    /// A pod that has yet to serve is unready until the kubelet hears otherwise. So its no is held back, and the kubelet
    /// hears the yes at once and not a period later.
    pub fn answer(&mut self, verdict: impl FnOnce() -> Answer, has_served: bool, now: Time) {
        self.held.retain(|question| !question.reply.is_closed());
        if self.held.is_empty() {
            return;
        }
        let verdict = verdict();
        let is_due = |question: &mut Question| verdict.is_ok() || has_served || now >= question.asked + LONGEST_HOLD;
        for Question { asker, reply, .. } in self.held.extract_if(.., is_due) {
            drop(reply.send(verdict.clone()));
            if let Some((_, answered)) = self.known.as_mut().filter(|(known, _)| *known == asker) {
                *answered = now;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KUBELET: &str = "kube-probe/1.34";

    fn asker(host: u8, user_agent: &str) -> Asker {
        Asker::new([10, 0, 0, host].into(), user_agent.as_bytes())
    }

    #[test]
    fn only_the_no_of_a_pod_that_has_never_served_is_held_and_only_until_it_changes_or_would_time_out() {
        let no = || Err("a stage".to_owned());
        for (verdict, has_served, after_seconds, is_answered) in
            [(no(), false, 24, false), (no(), false, 25, true), (Ok(()), false, 3, true), (no(), true, 0, true)]
        {
            let mut kubelet = Kubelet::default();
            let (reply, mut answer) = oneshot::channel();
            kubelet.ask(asker(1, KUBELET), reply, Time::ZERO);
            kubelet.answer(|| verdict.clone(), has_served, Time::from_secs(after_seconds));
            assert_eq!(answer.try_recv().ok(), is_answered.then_some(verdict));
        }
    }

    #[test]
    fn only_the_oldest_prober_that_still_asks_is_taken_for_the_kubelet() {
        let mut kubelet = Kubelet::default();
        for (second, asker, is_kubelet) in [
            // No prober has come yet, so this may be one that has lost its headers.
            (0, asker(6, "Go-http-client/1.1"), true),
            (0, asker(1, KUBELET), true),
            (0, asker(6, "Go-http-client/1.1"), false),
            (0, asker(7, "kube-probe/lull"), false),
            (0, asker(2, KUBELET), false),
            (1, asker(1, KUBELET), true),
            (7, asker(3, "curl/8"), false),
            (7, asker(2, KUBELET), true),
        ] {
            let (now, (reply, _answer)) = (Time::from_secs(second), oneshot::channel());
            assert_eq!(kubelet.ask(asker, reply, now), is_kubelet, "{asker:?} at {now:?}");
            kubelet.answer(|| Ok(()), true, now);
        }
    }
}
