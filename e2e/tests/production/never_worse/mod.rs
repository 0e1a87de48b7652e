//! Pods that opting in could make worse, each timed beside the same pod without Lull.

mod hooks;
mod irreplaceable;
mod starts;
mod stops;
