//! Plays the agent's loop and its observer round the real lull rule and lifecycle.

use crate::{
    callers::Script,
    kernel::{Kernel, PORT, Packet},
    mix::Pod,
};
use lull_agent::{
    Time,
    lifecycle::{Effect, Event, Lifecycle},
    traffic::{Traffic, Watch},
};
use lull_plan::{Plan, Report};
use std::{ops::Range, sync::Arc, time::Duration};

const SERVING_TICK: f64 = 0.97;
const STOPPING_TICK: f64 = 0.1;

pub struct Outcome {
    /// Seconds from the deletion until the app has SIGTERM.
    pub held: f64,
    pub report: Report,
    /// The seconds before the deletion in which the agent was subscribed to closes.
    pub subscribed: f64,
}

struct Agent<'a> {
    pod: &'a Pod,
    kernel: Kernel<'a>,
    /// The packets that have yet to come.
    packets: &'a [Packet],
    traffic: Traffic,
    lifecycle: Lifecycle,
    now: f64,
    subscribed: f64,
    report: Report,
    is_released: bool,
}

pub fn play(pod: &Pod, script: &Script, plan: &Arc<Plan>) -> Outcome {
    let mut agent = Agent {
        pod,
        kernel: Kernel::new(&script.peers, pod.jiffy),
        packets: &script.packets,
        traffic: Traffic::new(plan, false),
        lifecycle: Lifecycle::start(plan.clone(), None).0,
        now: 0.0,
        subscribed: 0.0,
        report: Report::default(),
        is_released: false,
    };
    agent.serve();
    let subscribed = agent.subscribed;
    agent.stop(&plan.app);
    let held = agent.time().saturating_sub(Time::from_secs_f64(pod.age)).as_secs_f64();
    Outcome { held, report: agent.report, subscribed }
}

impl Agent<'_> {
    fn serve(&mut self) {
        self.traffic.classifier.pod_listens_on(PORT);
        self.step(Event::Listening(None));
        self.step(Event::Asked("app".into()));
        while self.now + SERVING_TICK < self.pod.age {
            let accepted = self.kernel.accepted;
            self.run_until(self.now + SERVING_TICK);
            let wall_clock = Duration::from_secs_f64(self.pod.wall_clock + self.now);
            self.traffic.counted((self.kernel.accepted - accepted) as f64, wall_clock, self.time());
            self.look();
        }
        self.run_until(self.pod.age);
    }

    fn stop(&mut self, app: &str) {
        self.step(Event::Hook(app.into()));
        self.step(Event::PodEnding);
        let mut due = self.now;
        while !self.is_released {
            self.run_until(
                self.pod.stall.iter().find(|stall| stall.contains(&due)).map_or(due, |Range { end, .. }| *end),
            );
            self.traffic.stalled(Time::from_secs_f64(due), self.time());
            self.look();
            let watch = self.traffic.watch();
            self.step(Event::Findings(self.traffic.findings()));
            self.step(Event::Traffic(self.traffic.snapshot()));
            // A change of watch brings the next tick forward.
            due = self.now + if self.traffic.watch() == watch { STOPPING_TICK } else { 0.001 };
        }
    }

    /// Lets packets come. Closes are heard only while the rule wants them.
    fn run_until(&mut self, end: f64) {
        let is_subscribed = self.traffic.wants_closes();
        if is_subscribed {
            self.subscribed += end - self.now;
        }
        while let Some(packet) = self.packets.first().filter(|packet| packet.at <= end) {
            self.packets = &self.packets[1..];
            if let Some(socket) = self.kernel.take(*packet)
                && is_subscribed
            {
                self.traffic.closed(socket, Time::from_secs_f64(packet.at));
            }
        }
        self.now = end;
    }

    fn look(&mut self) {
        let now = self.time();
        self.traffic.set_subscribed(self.traffic.wants_closes(), now);
        self.traffic.look(self.kernel.list(self.now), now);
    }

    fn step(&mut self, event: Event) {
        let now = self.time();
        for effect in self.lifecycle.step(event, now) {
            match effect {
                Effect::Watch(watch) if watch != Watch::Off => {
                    self.traffic.set_watch(watch, now);
                    self.traffic.set_subscribed(self.traffic.wants_closes(), now);
                }
                Effect::Report(report) => self.report = report,
                Effect::Release(_) => self.is_released = true,
                _ => {}
            }
        }
    }

    fn time(&self) -> Time {
        Time::from_secs_f64(self.now)
    }
}
