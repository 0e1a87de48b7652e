//! The memory that all connections share. The container's limit counts the kernel's socket buffers too.
//!
//! The budget is two thirds of the limit. Up to half of it is promised to connections, as buffers that they may fill, and
//! what they hold beyond those counts too. The last third is for the agent itself, and for what a connection costs
//! while it is idle.

use lull_framing::LARGEST_HEAD;
use std::{cell::Cell, rc::Rc};

/// Every connection may have buffers of this size, however many there are.
pub const SMALLEST_BUFFER: usize = 2 * 1024;
pub const LARGEST_BUFFER: usize = 128 * 1024;
/// With this much room in both sockets, a large body passes in a few wake-ups, and not a window at a time.
const WIDE_BUFFER: usize = 512 * 1024;
/// Linux doubles the receive buffer that it is asked for, and the socket to the client holds one more.
const COST_OF_WIDENING: usize = 3 * WIDE_BUFFER;
/// Bytes wait in the socket that they came by, in the proxy, and in the socket that they leave by.
const BUFFERS_IN_A_LANE: usize = 3;
/// A connection is promised this share of what is left, so the promises never add up to more than there is.
const SHARES: usize = 256;
/// Most servers refuse a larger head.
const USUAL_HEAD: usize = 16 * 1024;

pub struct Budget {
    promised: Rc<Account>,
    held: Rc<Account>,
    /// The permits that say how many unfinished heads may grow. Their bytes count as held.
    usual_heads: Rc<Account>,
    large_heads: Rc<Account>,
}

struct Account {
    used: Cell<usize>,
    size: usize,
}

/// Counts against the budget until it is dropped.
pub struct Charge {
    account: Rc<Account>,
    bytes: usize,
}

/// The size of a connection's buffers.
pub struct Allowance {
    pub buffer: usize,
    /// The size of the kernel's buffers on the way from the app to the client.
    pub for_responses: usize,
    promise: Charge,
}

impl Budget {
    pub fn new(memory_limit: usize) -> Self {
        let part = |divisor: usize| Rc::new(Account { used: Cell::new(0), size: memory_limit / divisor });
        Self { promised: part(3), held: part(3), usual_heads: part(8), large_heads: part(16) }
    }

    pub fn allow(&self) -> Allowance {
        let share = self.promised.size.saturating_sub(self.promised.used.get()).min(self.left()) / SHARES;
        let buffer = (share / BUFFERS_IN_A_LANE).clamp(SMALLEST_BUFFER, LARGEST_BUFFER);
        let mut promise = Charge { account: self.promised.clone(), bytes: 0 };
        promise.set((buffer - SMALLEST_BUFFER) * BUFFERS_IN_A_LANE);
        Allowance { buffer, for_responses: buffer, promise }
    }

    /// Like `allow`, with wide buffers for responses while memory is ample.
    pub fn allow_wide(&self) -> Allowance {
        let mut allowance = self.allow();
        if self.promised.used.get() + COST_OF_WIDENING <= self.promised.size / 2 && !self.is_short() {
            allowance.for_responses = WIDE_BUFFER;
            allowance.promise.set(allowance.promise.bytes + COST_OF_WIDENING);
        }
        allowance
    }

    /// A charge of nothing, for bytes that may come to be held.
    pub fn charge(&self) -> Charge {
        Charge { account: self.held.clone(), bytes: 0 }
    }

    /// Room for an unfinished head of this size to grow to the end of its class. Heads that each had a part of what
    /// they need could wait for each other.
    pub fn room_for_head(&self, size: usize) -> Option<Charge> {
        let (account, room) =
            if size < USUAL_HEAD { (&self.usual_heads, USUAL_HEAD) } else { (&self.large_heads, 2 * LARGEST_HEAD) };
        let mut charge = Charge { account: account.clone(), bytes: 0 };
        charge.set(room);
        (account.used.get() <= account.size).then_some(charge)
    }

    /// What can do with less must. This comes long before `is_spent`, so that requests still pass.
    pub fn is_short(&self) -> bool {
        self.held.used.get() >= self.held.size / 4
    }

    /// No new connection may be taken.
    pub fn is_spent(&self) -> bool {
        self.left() == 0
    }

    fn left(&self) -> usize {
        (self.promised.size + self.held.size).saturating_sub(self.promised.used.get() + self.held.used.get())
    }
}

impl Charge {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn set(&mut self, bytes: usize) {
        self.account.used.update(|used| used - self.bytes + bytes);
        self.bytes = bytes;
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: usize = 256 << 20;

    #[test]
    fn buffers_shrink_as_connections_come_and_grow_again_when_they_go() {
        let budget = Budget::new(LIMIT);
        let allowances: Vec<Allowance> = (0..20_000).map(|_| budget.allow()).collect();
        let beyond_the_smallest: usize = allowances.iter().map(|it| it.buffer - SMALLEST_BUFFER).sum();
        assert!(beyond_the_smallest * BUFFERS_IN_A_LANE <= LIMIT / 3);
        let kibibytes = [0, 64, 2000].map(|open| allowances[open].buffer / 1024);
        assert_eq!(kibibytes, [113, 89, 2]);
        let first = allowances[0].buffer;
        drop(allowances);
        assert_eq!(budget.allow().buffer, first);
    }

    #[test]
    fn wide_buffers_go_to_the_first_few_and_come_out_of_the_same_third() {
        let budget = Budget::new(LIMIT);
        let allowances: Vec<Allowance> = (0..20_000).map(|_| budget.allow_wide()).collect();
        let wide = allowances.iter().filter(|it| it.for_responses == WIDE_BUFFER).count();
        let beyond_the_smallest: usize = allowances.iter().map(|it| it.buffer - SMALLEST_BUFFER).sum();
        assert_eq!(wide, 24);
        assert!(beyond_the_smallest * BUFFERS_IN_A_LANE + wide * COST_OF_WIDENING <= LIMIT / 3);
        drop(allowances);
        assert_eq!(budget.allow_wide().for_responses, WIDE_BUFFER);
    }

    #[test]
    fn no_buffer_is_wide_once_memory_is_short() {
        let budget = Budget::new(LIMIT);
        let mut charge = budget.charge();
        charge.set(LIMIT / 10);
        let allowance = budget.allow_wide();
        assert_eq!(allowance.for_responses, allowance.buffer);
    }

    #[test]
    fn what_is_held_makes_it_short_and_then_spent_until_that_is_let_go() {
        let budget = Budget::new(LIMIT);
        let mut charge = budget.charge();
        for (held, expected) in [(LIMIT / 20, (false, false)), (LIMIT / 2, (true, false)), (LIMIT, (true, true))] {
            charge.set(held);
            assert_eq!((budget.is_short(), budget.is_spent()), expected);
        }
        assert_eq!(budget.allow().buffer, SMALLEST_BUFFER);
        drop(charge);
        assert!(!budget.is_short());
    }
}
