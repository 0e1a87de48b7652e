//! How much work a serving pod has in flight, and how long its requests take. No stop depends on it: it is for advice.

use crate::{Time, traffic::visibility::recent::Longest};
use lull_plan::LongestRequest;
use std::{collections::BTreeMap, time::Duration};

/// Each look makes the earlier ones count this much, so that the mean is that of about the last thousand.
const DECAY: f64 = 0.999;

#[derive(Debug, Default)]
pub struct Effort {
    weighted_looks: f64,
    weighted_in_flight: f64,
    longest: BTreeMap<u16, Longest>,
}

impl Effort {
    pub fn note_look(&mut self, in_flight: usize) {
        self.weighted_looks = self.weighted_looks * DECAY + 1.0;
        self.weighted_in_flight = self.weighted_in_flight * DECAY + in_flight as f64;
    }

    /// Takes a request that has lasted at least this long.
    pub fn note_request(&mut self, port: u16, age: Duration, now: Time) {
        self.longest.entry(port).or_default().record(age, now);
    }

    pub fn mean_in_flight(&self) -> f64 {
        self.weighted_in_flight / self.weighted_looks.max(1.0)
    }

    pub fn longest(&self) -> Vec<LongestRequest> {
        let mut longest: Vec<LongestRequest> =
            self.longest.iter().map(|(&port, longest)| LongestRequest { port, took: longest.get() }).collect();
        longest.sort_by_key(|request| std::cmp::Reverse(request.took));
        longest
    }
}
