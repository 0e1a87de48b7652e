//! The account of one stop, which the agent leaves in its termination message.

use crate::{
    Caller, DecodeError, Dropped, FailedStep, Party, PortTraffic, Sample, ThinEvidence, Verdict, Version, is_default,
    millis,
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, net::IpAddr, time::Duration};

/// Format 1 names callers, connections and steps only in words. Format 2 gives each its own fields.
pub type ReportVersion = Version<2>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Report {
    pub version: ReportVersion,
    /// The app was restarted and the pod lives on. It is false until there is evidence of that.
    pub restart: bool,
    /// False in the report that is written early, in case the agent dies.
    pub finished: bool,
    /// Lull held nothing, as the pod is observed or Lull was switched off. Any wait was the app's own sleep.
    #[serde(skip_serializing_if = "is_default")]
    pub observed: bool,
    /// The kernel refused `sock_diag`, so the stop went by `/proc/net`.
    #[serde(skip_serializing_if = "is_default")]
    pub coarse: bool,
    #[serde(with = "millis", rename = "leavingMs")]
    pub leaving: Duration,
    #[serde(with = "millis", rename = "waitingMs")]
    pub waiting: Duration,
    #[serde(with = "millis", rename = "drainingMs")]
    pub draining: Duration,
    #[serde(with = "millis", rename = "finishingMs", skip_serializing_if = "is_default")]
    pub finishing: Duration,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_ended: Option<WaitEnd>,
    /// The caller that held the wait the longest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub silence: Option<Silence>,
    /// Connections whose work outlasted `timeout`.
    #[serde(skip_serializing_if = "Sample::is_empty")]
    pub cut_off: Sample<Party>,
    /// Connections that took a new request after the wait had ended.
    #[serde(skip_serializing_if = "Sample::is_empty")]
    pub stayed_busy: Sample<Party>,
    /// Containers whose own hook failed or ran out of time.
    #[serde(skip_serializing_if = "Sample::is_empty")]
    pub failed_hooks: Sample,
    /// Steps of the policy that failed or ran out of time, each with the reason.
    #[serde(skip_serializing_if = "Sample::is_empty")]
    pub failed_steps: Sample<FailedStep>,
    /// The agent's own hook had not come, so the drain had shorter limits than a deletion's.
    #[serde(skip_serializing_if = "is_default")]
    pub shortened: bool,
    /// The app's container, if its hook never reached the agent while a helper's did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unheld: Option<String>,
    /// The caller whose silence the wait last had to await. It is the latest caller if `silence` names none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_by: Option<Caller>,
    /// The port whose listener had a full queue or an unfinished handshake, if that was what the wait last awaited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backlog: Option<u16>,
    /// Why the wait had the longer floor, if that floor was what ended it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thin_evidence: Option<ThinEvidence>,
    /// How much of the wait came after both its floor and the last client's request.
    #[serde(with = "millis", rename = "inVainMs", skip_serializing_if = "is_default")]
    pub in_vain: Duration,
    /// Callers that were not waited for because of their class.
    #[serde(skip_serializing_if = "Sample::is_empty")]
    pub passed_over: Sample<Party>,
    /// Clients' connections that were open and quiet when the drain ended.
    #[serde(skip_serializing_if = "Sample::is_empty")]
    pub taken_for_idle: Sample<Party>,
    /// Subscriptions, which were left for the app's or the proxy's shutdown to end.
    #[serde(skip_serializing_if = "Sample::is_empty")]
    pub handed_over: Sample<Party>,
    /// The containers whose app the hook has killed, since their shell kept SIGTERM from it.
    #[serde(skip_serializing_if = "Sample::is_empty")]
    pub killed: Sample,
    /// What the stop did not wait for, and why.
    #[serde(skip_serializing_if = "is_default")]
    pub dropped: BTreeSet<Dropped>,
    /// The pod was deleted with a shorter grace period than its own, which set the limits.
    #[serde(skip_serializing_if = "is_default")]
    pub short_grace: bool,
    /// The pod was irreplaceable, so its successor waited for all the time that it was held.
    #[serde(skip_serializing_if = "is_default")]
    pub no_successor: bool,
    /// From the start of the stop to the last request of a client that left, or that still opened connections at the
    /// limit. It is zero if that came just before the stop, and `None` if there was no such client.
    #[serde(with = "millis::optional", rename = "lagMs", skip_serializing_if = "Option::is_none")]
    pub lag: Option<Duration>,
    /// The traffic that held the stop although waiting did not end it, and callers whose silence was slow to prove.
    #[serde(skip_serializing_if = "is_default")]
    pub waited_in_vain_for: BTreeSet<PortTraffic>,
    /// The traffic that was not waited for in full, because of what earlier stops had shown.
    #[serde(skip_serializing_if = "is_default")]
    pub shortcuts: BTreeSet<PortTraffic>,
    /// The declared ports that the pod's start would wait for, if nothing ever listened on any.
    #[serde(skip_serializing_if = "is_default")]
    pub unused_ports: BTreeSet<u16>,
    /// `None` until the app has ended, and where the agent could not watch that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WaitEnd {
    /// The pod was never ready.
    NeverServed,
    NoTraffic,
    /// Traffic stopped.
    Lull,
    /// `minWait` equals `maxWait`.
    FixedDelay,
    /// Traffic went on, or was too sparse for its end to be told.
    MaxWait,
    /// The agent had not watched for long enough, so it waited `maxWait`.
    AgentRestarted,
    /// The agent could not watch sockets, so it waited `maxWait`.
    NoSockDiag,
    /// The pod had more connections than the agent follows, so it waited `maxWait`.
    TooManyConnections,
    /// The wrapped app serves only on a unix socket, whose traffic can't be seen, so it waited `maxWait`.
    UnixSocket,
    /// Traffic went on, but only for reasons that were dropped.
    Dropped,
    /// Earlier stops have shown that a longer wait would not help.
    History,
    /// The deletion's grace period left no more time to wait.
    Deadline,
    /// The container's own hook ended the app.
    AppEnded,
    /// `lull-agent run` had a second signal.
    Skipped,
    /// A reason that a later release added.
    #[serde(other)]
    Other,
}

/// How long a caller has been silent, and how long it takes to be sure that it has gone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Silence {
    /// `None` stands for all callers together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller: Option<Party>,
    #[serde(with = "millis", rename = "seenMs")]
    pub seen: Duration,
    #[serde(with = "millis", rename = "neededMs")]
    pub needed: Duration,
}

impl Report {
    pub fn decode(json: &str) -> Result<Self, DecodeError> {
        ReportVersion::decode(json)
    }

    pub fn phases(&self) -> [(&'static str, Duration); 4] {
        [
            ("Leaving", self.leaving),
            ("Waiting", self.waiting),
            ("Draining", self.draining),
            ("Finishing", self.finishing),
        ]
    }

    /// The address of the caller that held the wait, unless that names nobody outside the pod.
    pub fn holder_outside_the_pod(&self) -> Option<IpAddr> {
        let address = self.held_by?.address.to_canonical();
        (!address.is_loopback() && !address.is_unspecified()).then_some(address)
    }

    pub fn held(&self) -> Duration {
        self.leaving + self.waiting + self.draining + self.finishing
    }
}
