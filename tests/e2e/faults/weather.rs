//! What goes wrong: crashes, clocks that differ, and faults on the way to the suite and to AWS.
//!
//! It stays within the protocol's two assumptions, the landing bound and the clock allowance.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use effects::{Clock, Effects, Http, Request, Response, Transport, TransportError};
use futures::future::BoxFuture;
use placement::rules::{CLOCK_ALLOWANCE, LANDING_BOUND, seconds};
use sim::{Call, Fault, Kind};

use super::Dice;
use crate::rig::{AwsCall, AwsFault, Rig, Workers};

/// How far all our clocks together may be from SuperPipeline's, which nothing may rely on.
const DRIFT: Duration = seconds(20);
/// Leaves room for the request's usual way.
const LATEST_LANDING: Duration = LANDING_BOUND.saturating_sub(Duration::from_millis(50));

/// One seed's mix. Some seeds go without a kind of fault, since a run with all at once makes few holds.
#[derive(Clone, Debug)]
pub struct Weather {
    dice: Dice,
    raging: Arc<AtomicBool>,
    /// For each host, how far its clock is ahead of `DRIFT` ago.
    leads: Vec<Duration>,
    crashes: f64,
    suite_writes: f64,
    suite_reads: f64,
    table: f64,
    messages: f64,
}

impl Weather {
    pub fn new(dice: &Dice) -> Self {
        let together = dice.up_to(2 * DRIFT);
        let lead = |_| {
            together + *dice.pick(&[Duration::ZERO, CLOCK_ALLOWANCE, dice.up_to(CLOCK_ALLOWANCE)])
        };
        Self {
            leads: (0..2 + dice.below(2)).map(lead).collect(),
            crashes: *dice.pick(&[0.0, 0.003, 0.01]),
            suite_writes: *dice.pick(&[0.1, 0.3, 0.6]),
            suite_reads: *dice.pick(&[0.0, 0.02, 0.1]),
            table: *dice.pick(&[0.0, 0.03, 0.15]),
            messages: *dice.pick(&[0.0, 0.1, 0.5]),
            dice: dice.clone(),
            raging: Arc::default(),
        }
    }

    pub fn begin(&self, rig: &Rig) {
        self.raging.store(true, Ordering::Relaxed);
        let (over_suite, over_aws) = (self.clone(), self.clone());
        rig.sim
            .set_faults(move |call, _| over_suite.suite_fault(call));
        rig.cloud.set_faults(move |call| over_aws.aws_fault(call));
    }

    pub fn end(&self, rig: &Rig) {
        self.raging.store(false, Ordering::Relaxed);
        rig.sim.clear_faults();
        rig.cloud.clear_faults();
    }

    /// Starts each host that is not running. In a storm that may fail, as a cold start can.
    pub async fn revive_hosts(&self, rig: &Rig) {
        for (slot, lead) in self
            .leads
            .iter()
            .enumerate()
            .filter(|(slot, _)| !rig.workers.is_running(*slot))
        {
            let mortal = |way: Http| -> Http {
                Arc::new(Mortal {
                    way,
                    slot,
                    workers: rig.workers.clone(),
                    weather: self.clone(),
                })
            };
            let clock = Clock::starting_at(rig.effects.clock.now() - DRIFT + *lead);
            let effects = Effects {
                clock,
                http: mortal(rig.sim.transport()),
                ..rig.effects.clone()
            };
            let started = rig
                .launch(slot, effects, mortal(Arc::new(rig.cloud.clone())))
                .await;
            assert!(
                started.is_ok() || self.raging.load(Ordering::Relaxed),
                "{started:?}"
            );
        }
    }

    fn suite_fault(&self, call: &Call) -> Option<Fault> {
        let writes = matches!(call.kind, Kind::Hold | Kind::Release);
        self.dice
            .happens(if writes {
                self.suite_writes
            } else {
                self.suite_reads
            })
            .then(|| {
                let late = *self
                    .dice
                    .pick(&[LATEST_LANDING, self.dice.up_to(LATEST_LANDING)]);
                let faults = [
                    Fault::Fail(500),
                    Fault::Throttle(seconds(2)),
                    Fault::DropRequest,
                    Fault::DropReply,
                    Fault::LandAndFail(502),
                    Fault::LandLate(late),
                    Fault::Delay(late),
                    Fault::SlowReply(late),
                ];
                self.dice.pick(&faults).clone()
            })
    }

    fn aws_fault(&self, call: &AwsCall) -> Option<AwsFault> {
        use AwsFault::*;

        let (short, long) = (self.dice.up_to(seconds(5)), self.dice.up_to(seconds(40)));
        let mut faults = vec![DropRequest, DropReply, SlowReply(short), Throttle];
        let probability = if call.sends_messages() {
            faults.extend([
                Lose,
                Lose,
                Postpone(short),
                Postpone(long),
                Repeat(Duration::ZERO),
                Repeat(long),
            ]);
            self.messages
        } else if call.operation.contains("Message") {
            self.messages / 10.0
        } else {
            faults.extend(
                call.writes_table()
                    .then_some([Conflict, LandLate(short), LandLate(long)])
                    .into_iter()
                    .flatten(),
            );
            faults.extend((call.operation == "BatchGetItem").then_some(Unprocessed));
            faults.extend(call.may_lag().then_some([Lag; 4]).into_iter().flatten());
            self.table
        };
        self.dice
            .happens(probability)
            .then(|| *self.dice.pick(&faults))
    }
}

/// A host's way out, on which it may die: before a request leaves, or before its answer is read.
#[derive(Debug)]
struct Mortal {
    way: Http,
    slot: usize,
    workers: Workers,
    weather: Weather,
}

impl Mortal {
    async fn risk_death(&self) {
        let Weather {
            raging,
            dice,
            crashes,
            ..
        } = &self.weather;
        if raging.load(Ordering::Relaxed)
            && self.workers.is_running(self.slot)
            && dice.happens(*crashes)
        {
            tracing::info!("simulation: host {} dies", self.slot);
            self.workers.crash(self.slot);
            pending().await
        }
    }
}

impl Transport for Mortal {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        Box::pin(async {
            self.risk_death().await;
            let answer = self.way.send(request).await;
            self.risk_death().await;
            answer
        })
    }
}
