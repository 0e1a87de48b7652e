//! Plays the agent's loop and its observer round the real lull rule and lifecycle.

use crate::{
    exit,
    kernel::{Kernel, PORT, Packet},
    mix::Pod,
    script::Script,
};
use lull_agent_core::{
    Time,
    lifecycle::{Effect, Event, Lifecycle},
    traffic::{Accepts, Input, Look, Output, Traffic},
};
use lull_plan::{Brief, Lessons, Plan, Report};
use std::{ops::Range, sync::Arc, time::Duration};

const SERVING_TICK: f64 = 0.97;
const STOPPING_TICK: f64 = 0.1;

pub struct Outcome {
    /// Seconds from the deletion until the app has SIGTERM.
    pub held: f64,
    pub report: Report,
    /// The seconds before the deletion in which the close feed was open.
    pub feed_seconds: f64,
}

struct Agent<'a> {
    pod: &'a Pod,
    kernel: Kernel<'a>,
    /// The packets that have yet to come.
    packets: &'a [Packet],
    traffic: Traffic,
    lifecycle: Lifecycle,
    now: f64,
    close_feed_is_open: bool,
    feed_seconds: f64,
    report: Report,
    is_released: bool,
}

pub fn play(pod: &Pod, script: &Script, plan: &Arc<Plan>, history: Lessons) -> Outcome {
    let mut agent = Agent {
        pod,
        kernel: Kernel::new(&script.peers, pod.jiffy),
        packets: &script.packets,
        traffic: Traffic::new(plan, false),
        lifecycle: Lifecycle::start(plan.clone(), None).0,
        now: 0.0,
        close_feed_is_open: false,
        feed_seconds: 0.0,
        report: Report::default(),
        is_released: false,
    };
    agent.tell_lifecycle(Event::Briefed(Brief { history, ..Brief::default() }));
    agent.serve();
    let feed_seconds = agent.feed_seconds;
    agent.stop(&plan.app);
    let held = agent.time().saturating_sub(Time::from_secs_f64(pod.age)).as_secs_f64();
    let verdict = Some(exit::verdict(&script.requests, pod.app, pod.age + held));
    Outcome { held, report: Report { verdict, ..agent.report }, feed_seconds }
}

impl Agent<'_> {
    fn serve(&mut self) {
        self.tell_traffic(Input::PodListensOn(PORT));
        self.tell_lifecycle(Event::Listening(None));
        while self.now + SERVING_TICK < self.pod.age {
            let accepted = self.kernel.accepted;
            self.run_until(self.now + SERVING_TICK);
            let wall_clock = Duration::from_secs_f64(self.pod.wall_clock + self.now);
            self.tick(Some(Accepts { count: (self.kernel.accepted - accepted) as f64, wall_clock }), self.now);
        }
        self.run_until(self.pod.age);
    }

    fn stop(&mut self, app: &str) {
        self.tell_lifecycle(Event::Hook(app.into()));
        self.tell_lifecycle(Event::PodEnding);
        let mut due = self.now;
        while !self.is_released {
            self.run_until(
                self.pod.stall.iter().find(|stall| stall.contains(&due)).map_or(due, |Range { end, .. }| *end),
            );
            let watch = self.traffic.watch();
            self.tick(None, due);
            // A change of watch brings the next tick forward.
            due = self.now + if self.traffic.watch() == watch { STOPPING_TICK } else { 0.001 };
        }
    }

    /// Lets packets come. Closes are heard only while the close feed is open.
    fn run_until(&mut self, end: f64) {
        if self.close_feed_is_open {
            self.feed_seconds += end - self.now;
        }
        while let Some(packet) = self.packets.first().filter(|packet| packet.at <= end) {
            self.packets = &self.packets[1..];
            if let Some(socket) = self.kernel.take(*packet)
                && self.close_feed_is_open
            {
                self.traffic.step(Input::Closed(socket), Time::from_secs_f64(packet.at));
            }
        }
        self.now = end;
    }

    fn tick(&mut self, accepts: Option<Accepts>, due: f64) {
        self.tell_traffic(Input::Tick(accepts));
        let due = Some(Time::from_secs_f64(due));
        self.tell_traffic(Input::Look(Look { due, ..Look::at_sockets(self.kernel.list(self.now)) }));
    }

    fn tell_traffic(&mut self, input: Input) {
        let Output { wants_close_feed, reading, .. } = self.traffic.step(input, self.time());
        if let Some(is_open) = wants_close_feed {
            self.close_feed_is_open = is_open;
            self.tell_traffic(Input::CloseFeed { is_open });
        }
        for event in reading.into_iter().flat_map(Event::from_reading) {
            self.tell_lifecycle(event);
        }
    }

    fn tell_lifecycle(&mut self, event: Event) {
        for effect in self.lifecycle.step(event, self.time()) {
            match effect {
                Effect::Watch(watch) => self.tell_traffic(Input::Watch(watch)),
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
