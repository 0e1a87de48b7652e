//! The rhythm of all traffic together, and of each regular caller, so that a busy one can't mask
//! a sparse one.

use super::{recent::MEMORY, rhythm::Rhythm};
use crate::Time;
use lull_plan::Silence;
use std::{collections::HashMap, net::IpAddr};

const MOST_CALLERS: usize = 256;
const OCCASIONS_OF_A_REGULAR: u32 = 3;

#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub at: Time,
    pub caller: IpAddr,
    /// Only the close of its connection showed it.
    pub brief: bool,
}

#[derive(Debug, Default)]
pub struct Callers {
    all: Option<Rhythm>,
    each: HashMap<IpAddr, Rhythm>,
}

impl Callers {
    /// Arrivals must come in order of time; one that is late is left out, which errs toward waiting.
    pub fn arrive(&mut self, Arrival { at, caller, brief }: Arrival, listening: Option<Time>) {
        match &mut self.all {
            Some(all) => all.arrive(at, brief, listening),
            None => self.all = Some(Rhythm::new(at, brief)),
        }
        if let Some(rhythm) = self.each.get_mut(&caller) {
            return rhythm.arrive(at, brief, listening);
        }
        if self.each.len() == MOST_CALLERS
            && let Some((&least, _)) =
                self.each.iter().min_by_key(|(_, rhythm)| (rhythm.occasions.min(OCCASIONS_OF_A_REGULAR), rhythm.last))
        {
            self.each.remove(&least);
        }
        self.each.insert(caller, Rhythm::new(at, brief));
    }

    pub fn knows(&self, caller: IpAddr) -> bool {
        self.each.contains_key(&caller)
    }

    pub fn forget(&mut self, now: Time) {
        self.all.take_if(|all| now > all.last + MEMORY);
        self.each.retain(|_, rhythm| now <= rhythm.last + MEMORY);
    }

    /// Of those who have sent anything, the one whose silence has the longest still to run.
    pub fn slowest(&self, listening: Option<Time>, now: Time) -> Option<Silence> {
        let regulars = self.each.iter().filter(|(_, rhythm)| rhythm.occasions >= OCCASIONS_OF_A_REGULAR);
        let judged =
            self.all.iter().map(|all| (None, all)).chain(regulars.map(|(caller, rhythm)| (Some(caller), rhythm)));
        let silences =
            judged.map(|(caller, rhythm)| (caller, rhythm.silence_seen(listening, now), rhythm.silence_needed()));
        let (caller, seen, needed) = silences.max_by_key(|&(_, seen, needed)| (needed.saturating_sub(seen), needed))?;
        Some(Silence { caller: caller.map(IpAddr::to_string), seen, needed })
    }
}
