//! Describes the callers of a serving pod, for advice.

use crate::traffic::{
    arrivals::{audience::Audience, judgement::Judgement},
    classes::series::Kind,
    input::arrival::{CallerId, Route},
};
use lull_plan::{Caller, CallerClass, ObservedCaller};

const SHOWN_OF_EACH_CLASS: usize = 16;

/// Every caller, by class and then with the busiest first.
pub fn describe_callers(judgement: &Judgement, audience: &Audience) -> Vec<ObservedCaller> {
    let awaited = judgement.awaited.iter().map(|&caller| describe(caller, true, audience));
    let passed_over = judgement.passed_over.iter().map(|&caller| describe(caller, false, audience));
    let mut callers: Vec<ObservedCaller> = awaited.chain(passed_over).collect();
    callers.sort_by(|one, other| {
        let by_rate = other.per_second.unwrap_or(0.0).total_cmp(&one.per_second.unwrap_or(0.0));
        let id = |it: &ObservedCaller| (it.caller.address, it.caller.port);
        one.caller.class.cmp(&other.caller.class).then(by_rate).then(id(one).cmp(&id(other)))
    });
    // A caller that comes by two routes is judged on each.
    callers.dedup_by_key(|observed| observed.caller);
    callers
}

/// The first of each class, from what `describe_callers` gave.
pub fn keep_busiest(callers: &[ObservedCaller]) -> Vec<ObservedCaller> {
    let classes = callers.chunk_by(|one, other| one.caller.class == other.caller.class);
    classes.flat_map(|class| class.iter().take(SHOWN_OF_EACH_CLASS)).copied().collect()
}

fn describe(caller: Caller, awaited: bool, audience: &Audience) -> ObservedCaller {
    let id = CallerId { address: caller.address, port: caller.port };
    if caller.class == CallerClass::Monitor {
        let per_second = audience.monitors.recognised().find_map(|(known, _, series)| match series.kind {
            Kind::Monitor { gap } if known == id => Some(1.0 / gap.as_secs_f64()),
            Kind::Monitor { .. } | Kind::ExecProbe | Kind::Client => None,
        });
        return ObservedCaller { caller, awaited, per_second, keeps_alive: false };
    }
    let client = audience.clients.get(id);
    let rates = Route::ALL.into_iter().filter_map(|route| client?.per_second(route));
    let is_client = matches!(caller.class, CallerClass::Client | CallerClass::Pinned);
    ObservedCaller {
        caller,
        awaited,
        per_second: rates.reduce(|one, other| one + other),
        keeps_alive: is_client && client.is_some_and(|client| client.keeps_alive()),
    }
}
