//! The Event that tells how a pod's warm-up went.

use crate::{Notice, Reason};
use lull_plan::{Latency, WarmupEnd, WarmupResult};

pub fn notice(result: &WarmupResult) -> Notice {
    let mut note = format!("The warm-up sent {} requests in {:.1}s.", result.requests, result.took.as_secs_f64());
    if let Some((before, after)) = result.before.zip(result.after) {
        note += &format!(" Latency went from {} to {}.", describe(before), describe(after));
    }
    note += match result.ended {
        WarmupEnd::Warm => return Notice { warning: false, reason: Reason::WarmedUp, note },
        WarmupEnd::Unsettled => " It was still falling at the limit: raise startup.warmup.timeout.",
        WarmupEnd::TooFewRequests => " That is fewer than minRequests: raise startup.warmup.timeout or concurrency.",
        WarmupEnd::Failing => " A request still failed at the limit: the agent's /status names it.",
    };
    Notice { warning: true, reason: Reason::WarmupCutShort, note }
}

fn describe(latency: Latency) -> String {
    let millis = |micros: u64| micros as f64 / 1000.0;
    format!("a median of {:.2}ms (p99 {:.2}ms)", millis(latency.median_micros), millis(latency.p99_micros))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn it_gives_the_count_and_both_latencies_and_warns_unless_the_app_is_warm() {
        let warm = WarmupResult {
            ended: WarmupEnd::Warm,
            requests: 20_100,
            took: Duration::from_millis(9340),
            before: Some(Latency { median_micros: 401_000, p99_micros: 950_500 }),
            after: Some(Latency { median_micros: 210, p99_micros: 1300 }),
        };
        let note = "The warm-up sent 20100 requests in 9.3s. Latency went from a median of 401.00ms (p99 950.50ms) \
                    to a median of 0.21ms (p99 1.30ms).";
        assert_eq!(notice(&warm), Notice { warning: false, reason: Reason::WarmedUp, note: note.into() });

        let failing =
            notice(&WarmupResult { ended: WarmupEnd::Failing, requests: 0, before: None, after: None, ..warm });
        assert!(failing.warning && failing.reason == Reason::WarmupCutShort && !failing.note.contains("Latency"));
    }
}
