//! Recognises the kubelet's probes, by their source, their size and their period.
//!
//! Real traffic is often masqueraded to the kubelet's address, so the address alone settles nothing. Only about one
//! connection in each period is taken for a probe. Since a probe does come once in each period, the count is right even
//! if the pick is wrong. The pick is right once a size has been seen to recur at that period.

use crate::{
    Time,
    traffic::input::{arrival::CallerId, shape::Shape, socket::Socket},
};
use lull_plan::{Plan, Probe};
use std::{collections::BTreeSet, net::IpAddr, time::Duration};

/// A schedule keeps its smallest sizes, since a probe is about the smallest request there is.
const SIZES_KEPT: usize = 8;
/// A container has at most three probes, and all may be alike.
const TIMES_KEPT: usize = 3;
/// A probe comes within a tenth of its period, and within this long, of when it is due.
const MOST_JITTER: Duration = Duration::from_millis(300);
/// The probes of a stall this long can come in one bunch.
const LONGEST_STALL: Duration = Duration::from_secs(5);
/// Probes are allowed for a tenth more often than they come, so that the room for a bunch grows back.
const ALLOWED_PERIOD_SHARE: f64 = 0.9;
/// The kubelet's startup probe passes within this many periods of the agent's copy.
const STARTUP_PERIODS: u32 = 3;
/// A probe has sent all that it will this soon after its last segment.
const PROBE_PAUSE: Duration = Duration::from_millis(250);
/// A probe with a handshake, over TLS or gRPC, varies by a control frame or two.
const HANDSHAKE_SLACK: u32 = 64;

#[derive(Debug)]
pub struct KubeletProbes {
    pub kubelet: Option<IpAddr>,
    /// Where the kubelet may be, for an agent that it never probes.
    pub guesses: Vec<IpAddr>,
    schedules: Vec<Schedule>,
    /// A call in a stop had a probe's sizes and was no probe, so those sizes prove nothing.
    has_lookalike: bool,
}

/// A connection or a request that may be a probe.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub caller: CallerId,
    pub at: Time,
    pub shape: Shape,
    pub has_handshake: bool,
    /// The caller may not have sent all of its request yet.
    pub may_be_partial: bool,
    pub is_proxied: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Readiness,
    Liveness,
    Startup,
}

#[derive(Debug)]
struct Schedule {
    kind: Kind,
    port: u16,
    period: Duration,
    /// The probe names a host, which under `hostNetwork` is usually the loopback address.
    names_host: bool,
    /// The time and the shape of the last call that was taken for this probe.
    last_pick: Option<(Time, Shape)>,
    /// That call came through the proxy, whose connections are not among those that the pod is counted to accept.
    is_proxied: bool,
    /// When the calls that have been picked would all have been due.
    next_due: Time,
    /// The app's ports, if this is a helper's probe. A reverse proxy passes its probes on to one of those.
    passed_on_to: BTreeSet<u16>,
    last_passed_on: Option<Time>,
    sizes: Vec<Size>,
}

/// The calls of one size from the kubelet's address.
#[derive(Debug)]
struct Size {
    shape: Shape,
    latest: [Option<Time>; TIMES_KEPT],
    /// Two of these calls have come one period apart, with few between.
    recurs: bool,
}

impl KubeletProbes {
    pub fn new(plan: &Plan) -> Self {
        let mut schedules = Vec::new();
        let app_ports = plan.container(&plan.app).map(|app| app.ports.clone()).unwrap_or_default();
        for container in &plan.containers {
            // A delegated probe comes to the agent, and not to the app.
            let readiness = container.readiness.as_ref().filter(|_| !container.delegated);
            let passed_on_to = if container.name == plan.app { BTreeSet::new() } else { app_ports.clone() };
            let readiness = readiness.and_then(|probe| Schedule::of(Kind::Readiness, probe));
            schedules.extend(readiness.map(|schedule| Schedule { passed_on_to, ..schedule }));
            schedules.extend(container.liveness.map(|probe| Schedule::new(Kind::Liveness, probe.port, probe.period)));
            schedules.extend(container.startup.as_ref().and_then(|probe| Schedule::of(Kind::Startup, probe)));
        }
        Self { kubelet: None, guesses: Vec::new(), schedules, has_lookalike: false }
    }

    /// Whether this call is a probe. Call it once for each, since that probe is then not due again for a period.
    /// `learning_since` is when the pod began to serve, and `None` in a stop, in which only readiness probes go on.
    pub fn claim(&mut self, call: Candidate, learning_since: Option<Time>) -> bool {
        // The app's first probes can come before the agent's own, which shows the kubelet's address.
        let may_be_anywhere = self.kubelet.is_none() && self.guesses.is_empty() && learning_since.is_some();
        let is_from_kubelet = may_be_anywhere || self.may_come_from(call.caller.address);
        let mut is_claimed = false;
        for schedule in self.schedules.iter_mut().filter(|schedule| schedule.port == call.caller.port) {
            let is_from_named_host = schedule.names_host && call.caller.address.is_loopback();
            if !is_from_kubelet && !is_from_named_host {
                continue;
            }
            let runs = match schedule.kind {
                Kind::Readiness => true,
                Kind::Liveness => learning_since.is_some(),
                Kind::Startup => {
                    learning_since.is_some_and(|since| call.at <= since + STARTUP_PERIODS * schedule.period)
                }
            };
            if runs {
                let is_known_size = schedule.note_size(call);
                is_claimed = is_claimed || schedule.claim(call, is_known_size, learning_since.is_none());
            }
        }
        is_claimed = is_claimed || self.schedules.iter_mut().any(|schedule| schedule.claim_passed_on(call));
        self.has_lookalike |= !is_claimed && learning_since.is_none() && self.are_probe_calls(call.caller, call.shape);
        is_claimed
    }

    /// Whether a caller's calls of this shape are probes, which were counted because other calls were picked for them.
    pub(crate) fn are_probe_calls(&self, caller: CallerId, shape: Shape) -> bool {
        !self.has_lookalike && self.has_probe_sizes(caller, shape)
    }

    pub(crate) fn has_probe_sizes(&self, caller: CallerId, shape: Shape) -> bool {
        let on_its_port = self.schedules.iter().filter(|schedule| schedule.port == caller.port);
        let mut picked = on_its_port.filter_map(|schedule| schedule.last_pick.filter(|_| schedule.knows_its_size()));
        self.may_come_from(caller.address) && picked.any(|(_, picked)| picked.is_twin_of(shape))
    }

    /// Whether this is a probe that the kubelet gave up on. A client that has closed its half may still await its answer.
    pub(crate) fn is_abandoned(&self, socket: &Socket) -> bool {
        let on_its_port = self.schedules.iter().filter(|schedule| schedule.port == socket.local.port());
        let mut sizes = on_its_port.flat_map(|schedule| &schedule.sizes);
        socket.peer_has_closed
            && socket.segments_out == 0
            && self.may_come_from(socket.peer.ip())
            && sizes.any(|size| size.recurs && size.shape.asks_like(Shape::of(socket)))
    }

    pub(crate) fn sends_readiness_probes(&self, caller: CallerId) -> bool {
        let is_probed = |schedule: &Schedule| schedule.kind == Kind::Readiness && schedule.port == caller.port;
        self.may_come_from(caller.address) && self.schedules.iter().any(is_probed)
    }

    /// How many readiness probes were due after `from` and until `to`, going by the last that were seen.
    pub fn readiness_probes_between(&self, from: Time, to: Time) -> u64 {
        let due_between = |schedule: &Schedule| {
            let (last, _) = schedule.last_pick.filter(|_| !schedule.is_proxied)?;
            // A probe that is just one period before the last must count too, as the kernel has counted that one.
            let periods =
                |time: Time| (time.as_secs_f64() - last.as_secs_f64()).div_euclid(schedule.period.as_secs_f64());
            Some((periods(to) - periods(from)) as u64)
        };
        self.schedules.iter().filter(|schedule| schedule.kind == Kind::Readiness).filter_map(due_between).sum()
    }

    /// When each readiness probe was last seen, and its period.
    pub(crate) fn readiness_schedules(&self) -> impl Iterator<Item = (Option<Time>, Duration)> {
        let readiness = self.schedules.iter().filter(|schedule| schedule.kind == Kind::Readiness);
        readiness.map(|schedule| (schedule.last_pick.map(|(at, _)| at), schedule.period))
    }

    fn may_come_from(&self, address: IpAddr) -> bool {
        self.kubelet == Some(address) || self.guesses.contains(&address)
    }
}

impl Schedule {
    fn new(kind: Kind, port: u16, period: Duration) -> Self {
        Self {
            kind,
            port,
            period,
            names_host: false,
            last_pick: None,
            is_proxied: false,
            next_due: Time::ZERO,
            passed_on_to: BTreeSet::new(),
            last_passed_on: None,
            sizes: Vec::new(),
        }
    }

    fn of(kind: Kind, probe: &Probe) -> Option<Self> {
        let address = probe.check.address()?;
        Some(Self { names_host: address.host.is_some(), ..Self::new(kind, address.port, probe.period) })
    }

    fn knows_its_size(&self) -> bool {
        self.sizes.iter().any(|size| size.recurs)
    }

    fn jitter(&self) -> Duration {
        MOST_JITTER.min(self.period / 10)
    }

    /// A helper may pass real requests on too, so only one call in the very moment of a probe is taken for it.
    fn claim_passed_on(&mut self, call: Candidate) -> bool {
        let Some((probed, _)) = self.last_pick else { return false };
        let is_at_a_probe = [probed, probed + self.period].iter().any(|at| at.abs_diff(call.at) <= self.jitter());
        let is_first = self.last_passed_on.is_none_or(|before| call.at >= before + self.period / 2);
        let is_to_the_app = call.caller.address.is_loopback() && self.passed_on_to.contains(&call.caller.port);
        let is_claimed = is_to_the_app && is_at_a_probe && is_first;
        if is_claimed {
            self.last_passed_on = Some(call.at);
        }
        is_claimed
    }

    /// Returns whether a call of this size has been seen before.
    fn note_size(&mut self, call: Candidate) -> bool {
        let jitter = self.jitter();
        if let Some(size) = self.sizes.iter_mut().find(|size| call.is_sized_like(size.shape)) {
            size.recurs |=
                size.latest.iter().flatten().any(|&before| (before + self.period).abs_diff(call.at) <= jitter);
            size.latest.rotate_right(1);
            size.latest[0] = Some(call.at);
            return true;
        }
        if !call.may_be_partial {
            self.sizes.push(Size { shape: call.shape, latest: [Some(call.at), None, None], recurs: false });
            self.sizes.sort_by_key(|size| (!size.recurs, size.shape.request));
            self.sizes.truncate(SIZES_KEPT);
        }
        false
    }

    fn claim(&mut self, call: Candidate, is_known_size: bool, is_stopping: bool) -> bool {
        let fits = if self.knows_its_size() {
            self.sizes.iter().any(|size| size.recurs && call.may_be(size.shape))
        } else {
            // In a stop a wrong guess could lose a request, so a size that is new there is a client's.
            !is_stopping || is_known_size || self.last_pick.is_none_or(|(_, picked)| call.may_be(picked))
        };
        // A probe may seem half a period early, because the one before it may have been late.
        if !fits || call.at + self.period / 2 < self.next_due {
            return false;
        }
        // The kubelet adds a readiness probe whenever it goes over a pod that is not ready.
        let room = LONGEST_STALL + if self.kind == Kind::Readiness { 2 * self.period } else { Duration::ZERO };
        self.next_due = self.next_due.max(call.at.saturating_sub(room)) + self.period.mul_f64(ALLOWED_PERIOD_SHARE);
        let shape = self.last_pick.filter(|_| call.may_be_partial).map_or(call.shape, |(_, picked)| picked);
        self.last_pick = Some((call.at, shape));
        self.is_proxied = call.is_proxied;
        true
    }
}

impl Candidate {
    pub fn of(socket: &Socket, at: Time, closed: bool) -> Self {
        // One segment holds a whole request, but a handshake takes several.
        let has_one_request = socket.segments_in == 1 && socket.segments_out == 0;
        let may_be_partial =
            !closed && (socket.segments_in == 0 || (socket.since_in < PROBE_PAUSE && !has_one_request));
        Self {
            caller: CallerId::of(socket),
            at,
            shape: Shape::of(socket),
            has_handshake: socket.segments_in > 1,
            may_be_partial,
            is_proxied: false,
        }
    }

    /// A request that has been seen whole.
    pub fn of_request(caller: CallerId, shape: Shape, at: Time) -> Self {
        Self { caller, at, shape, has_handshake: false, may_be_partial: false, is_proxied: false }
    }

    fn is_sized_like(self, shape: Shape) -> bool {
        self.shape.asks_like(shape)
            || (self.has_handshake && self.shape.request.abs_diff(shape.request) <= HANDSHAKE_SLACK)
    }

    fn may_be(self, probe: Shape) -> bool {
        self.is_sized_like(probe) || (self.may_be_partial && self.shape.request < probe.request)
    }
}
