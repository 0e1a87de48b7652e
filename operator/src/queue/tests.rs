use super::*;
use std::time::Duration;

const MINUTE: Duration = Duration::from_secs(60);

impl Work for Vec<u32> {
    fn absorb(&mut self, earlier: Self) {
        self.splice(..0, earlier);
    }
}

type Numbers = Queue<Vec<u32>>;

fn key(kind: Kind, namespace: &str, name: impl ToString) -> Key {
    Key { kind, namespace: namespace.into(), name: name.to_string() }
}

fn busy() -> Failure {
    Failure { is_refusal: false, message: String::new() }
}

fn start_all(queue: &mut Numbers, now: Instant) -> Vec<Attempt<Vec<u32>>> {
    std::iter::from_fn(|| queue.start_next(now)).collect()
}

fn fill(queue: &mut Numbers, kind: Kind, namespace: &str, count: usize, now: Instant) -> usize {
    (0..count).filter_map(|name| queue.submit(key(kind, namespace, name), Vec::new(), now)).count()
}

fn assert_empty(queue: &Numbers) {
    assert!(queue.entries.is_empty() && queue.lanes.is_empty());
    assert!(queue.held.values().chain(queue.running.values()).all(|count| *count == 0));
}

#[test]
fn a_key_has_one_try_at_a_time_and_a_failed_job_joins_the_one_that_came_meanwhile() {
    let (mut queue, now) = (Numbers::default(), Instant::now());
    let web = key(Kind::Status, "shop", "web");
    for number in [1, 2] {
        assert_eq!(queue.submit(web.clone(), vec![number], now), None);
    }
    let first = queue.start_next(now).unwrap();
    assert_eq!(queue.submit(web.clone(), vec![3], now), None);
    assert!(queue.start_next(now).is_none());

    assert_eq!(queue.finish(first, Some(&busy()), now), None);
    assert_eq!(queue.submit(web.clone(), vec![4], now), None);
    assert!(queue.start_next(now).is_none(), "a new job escaped its key's backoff");
    let second = queue.start_next(queue.next_due().unwrap()).unwrap();
    assert_eq!(second.job, [1, 2, 3, 4]);

    assert_eq!(queue.submit(web, vec![5], now), None);
    assert_eq!(queue.finish(second, None, now), None);
    let third = queue.start_next(now).unwrap();
    assert_eq!(third.job, [5]);
    assert_eq!(queue.finish(third, None, now), None);
    assert_empty(&queue);
}

#[test]
fn a_cancelled_job_is_not_tried_again_whether_it_waited_or_was_under_way() {
    let (mut queue, now) = (Numbers::default(), Instant::now());
    fill(&mut queue, Kind::Gate, "shop", 2, now);
    let under_way = queue.start_next(now).unwrap();
    queue.retain(Kind::Gate, |_| false);
    assert_eq!(queue.count_waiting_since(Kind::Gate, now), 0);
    assert_eq!(queue.finish(under_way, Some(&busy()), now), None);
    assert_empty(&queue);
}

#[test]
fn tries_that_hang_in_ninety_namespaces_leave_room_for_another_and_for_every_other_kind() {
    let (mut queue, now) = (Numbers::default(), Instant::now());
    let mut hung = Vec::new();
    for namespace in 0..90 {
        fill(&mut queue, Kind::Event, &namespace.to_string(), 40, now);
        hung.extend(start_all(&mut queue, now));
    }
    fill(&mut queue, Kind::Event, "other", 1, now);
    fill(&mut queue, Kind::Gate, "0", 1, now);
    assert_eq!(start_all(&mut queue, now).len(), 2);

    for namespace in 90..1000 {
        fill(&mut queue, Kind::Event, &namespace.to_string(), 1, now);
    }
    assert_eq!(hung.len() + 1 + start_all(&mut queue, now).len(), 128);
    assert_eq!(queue.next_due(), None);
}

#[test]
fn a_full_queue_drops_jobs_of_the_longest_backlog_and_never_a_gate() {
    let (mut queue, now) = (Numbers::default(), Instant::now());
    fill(&mut queue, Kind::Event, "quiet", 10, now);
    assert_eq!(fill(&mut queue, Kind::Event, "noisy", 2 * MOST_HELD, now), MOST_HELD + 10);
    assert_eq!(fill(&mut queue, Kind::Event, "late", 10, now), 10);
    assert_eq!(queue.entries.len(), MOST_HELD);
    assert_eq!(queue.entries.keys().filter(|key| key.namespace != "noisy").count(), 20);
    assert_eq!(fill(&mut queue, Kind::Gate, "noisy", 2 * MOST_HELD, now), 0);
}

#[test]
fn a_backlog_that_keeps_failing_is_tried_at_a_bounded_rate_and_then_given_up_unless_it_is_of_gates() {
    for (kind, expected_given_up) in [(Kind::Event, 500), (Kind::Gate, 0)] {
        let (mut queue, began) = (Numbers::default(), Instant::now());
        fill(&mut queue, kind, "shop", 500, began);
        let (mut tries, mut given_up) = (0, 0);
        while let Some(now) = queue.next_due().filter(|due| *due < began + 12 * MINUTE) {
            for attempt in start_all(&mut queue, now) {
                tries += 1;
                given_up += queue.finish(attempt, Some(&busy()), now).iter().count();
            }
        }
        assert_eq!(given_up, expected_given_up);
        assert!(tries <= 500 + 16 * 12 * 60, "{tries} tries");
        assert_eq!(queue.count_waiting_since(kind, began), 500 - expected_given_up);
    }
}
