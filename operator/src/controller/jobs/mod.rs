//! The calls that the controllers ask for. Each job makes one try, and the work queue decides whether there is another.

mod brief;
mod caller_names;
mod event;
mod gate;
mod record;
mod status;
mod warmup;

pub use brief::{BriefPost, BriefWrite};
pub use event::{EventWrite, event_name};
pub use gate::GateWrite;
pub use record::RecordWrite;
pub use status::StatusWrite;
pub use warmup::WarmupRead;

use crate::{
    api::Outcome,
    catalog::Catalog,
    queue::{Attempt, Work},
};
use caller_names::CallerNames;
use kube::Client;

pub enum Job {
    Gate(Box<GateWrite>),
    Brief(BriefWrite),
    LastBrief(BriefPost),
    Event(Box<EventWrite>),
    Status(StatusWrite),
    Record(RecordWrite),
    Warmup(Box<WarmupRead>),
}

impl Work for Job {
    /// A job of any other kind than a record's holds all that is to be written.
    fn absorb(&mut self, earlier: Self) {
        if let (Self::Record(record), Self::Record(earlier)) = (self, earlier) {
            record.absorb(earlier);
        }
    }
}

pub struct Worker<'a> {
    client: &'a Client,
    catalog: &'a Catalog,
    caller_names: CallerNames<'a>,
}

impl<'a> Worker<'a> {
    pub fn new(client: &'a Client, catalog: &'a Catalog) -> Self {
        Self { client, catalog, caller_names: CallerNames::new(client, catalog) }
    }

    pub async fn run(&self, mut attempt: Attempt<Job>) -> (Attempt<Job>, Outcome) {
        let outcome = match &mut attempt.job {
            Job::Gate(gate) => gate.attempt(self.client).await,
            Job::Brief(write) => write.attempt(self.client).await,
            Job::LastBrief(post) => post.attempt(&self.catalog.brief_key).await,
            Job::Event(event) => event.attempt(self.client, &self.caller_names).await,
            Job::Status(status) => status.attempt(self.client).await,
            Job::Record(record) => record.attempt(self.client, self.catalog).await,
            Job::Warmup(read) => read.attempt().await,
        };
        let key = &attempt.key;
        tracing::debug!(kind = ?key.kind, namespace = key.namespace, name = key.name, ?outcome, "tried a job");
        (attempt, outcome)
    }
}
