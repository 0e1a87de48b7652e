//! Lull with what real pods have: monitors, event streams, helpers, hooks of their own, and no successor.
//! Each scenario stands beside a control that loses work, or that has the inference off and waits needlessly.

#![cfg(test)]

mod answers;
mod arrivals;
mod helpers;
mod monitors;
mod never_worse;
mod stop;
mod successor;
