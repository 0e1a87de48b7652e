//! The one step of the policy that runs at a time.

use super::messages::{Effect, Job, Ticket};

#[derive(Clone, Debug, Default)]
pub struct CurrentJob {
    job: Option<Job>,
    ticket: Ticket,
    /// What the job last said was wrong.
    problem: Option<String>,
}

impl CurrentJob {
    /// Drops the job that runs and begins `job`, unless they are the same.
    pub fn change_to(&mut self, job: Option<Job>, effects: &mut Vec<Effect>) {
        if self.job != job {
            *self = Self { job, ticket: self.ticket + 1, problem: None };
            effects.push(Effect::Run(job.map(|job| (self.ticket, job))));
        }
    }

    /// The job that was given this ticket, unless it has been dropped since.
    pub fn with_ticket(&self, ticket: Ticket) -> Option<Job> {
        if ticket == self.ticket { self.job } else { None }
    }

    pub fn note_problem(&mut self, ticket: Ticket, problem: String) {
        if ticket == self.ticket {
            self.problem = Some(problem);
        }
    }

    /// What `job` last said was wrong, if it is the one that runs.
    pub fn problem_of(&self, job: Job) -> Option<&str> {
        if self.job == Some(job) { self.problem.as_deref() } else { None }
    }
}
