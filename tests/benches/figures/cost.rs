//! What placing stores, asks of the suite, and costs on AWS, in virtual time.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use aws::{AttributeValue, Item};
use effects::{Clock, Http};
use embedded::Embedded;
use settings::Environment;
use sim::{Agent, Card};
use store::Store;
use suggest::{AdviceSettings, Adviser};

use crate::fleet::{Fleet, suite};
use crate::meter::{Meter, Usage};

const MINUTES: u32 = 20;
const MINUTES_A_MONTH: f64 = 30.0 * 24.0 * 60.0;
/// Assumed, since computing takes no virtual time.
const COMPUTING_AN_INVOCATION: f64 = 0.005;
/// The sweep, advice and training.
const SCHEDULES: u32 = 3;
/// Lambda's empty polls of the three queues, and the metrics, by the month.
const FIXED_A_MONTH: f64 = 3.0 * 0.26 + 15.0 * 0.30;

/// Assumed: Lambda replaces a busy function's process every few hours, and `suggest` then reads its whole day again.
const COLD_STARTS_A_DAY: f64 = 12.0;

async fn metered_fleet(aws: &Embedded, sweep_seconds: &str) -> (Fleet, Arc<Mutex<Usage>>) {
    let (clock, usage) = (
        Clock::starting_at(sim::EPOCH),
        Arc::<Mutex<Usage>>::default(),
    );
    let metered = |inner: Http| -> Http {
        Arc::new(Meter {
            inner,
            usage: usage.clone(),
        })
    };
    let sim = suite(clock);
    (
        Fleet::start(
            metered(sim.transport()),
            sim,
            metered(Arc::new(aws.clone())),
            clock,
            sweep_seconds,
        )
        .await,
        usage,
    )
}

fn bytes_of(item: &Item) -> usize {
    let size = |value: &AttributeValue| match value {
        AttributeValue::S(text) | AttributeValue::N(text) => text.len(),
        other => other.as_b().map_or(1, |bytes| bytes.as_ref().len()),
    };
    item.0
        .iter()
        .map(|(name, value)| name.len() + size(value))
        .sum()
}

pub async fn sizes() {
    let aws = Embedded::in_memory();
    let (mut fleet, _) = metered_fleet(&aws, "30").await;
    fleet.staff(50, 20, |agent| agent).await;
    fleet.fill(20);
    fleet.sweep().await;
    fleet.claim_all();
    fleet.sweep().await;

    let table = aws
        .aws(&fleet.host.dispatcher.effects)
        .await
        .table(local::TABLE);
    let (mut bytes, mut page) = (0, table.scan_page(None).await.unwrap());
    loop {
        bytes += page.items.iter().map(bytes_of).sum::<usize>();
        let Some(next) = page.next else { break };
        page = table.scan_page(Some(next)).await.unwrap();
    }
    println!(
        "the whole table after 1,000 settled decisions among 1,000 agents: {} bytes a decision",
        bytes / 1000
    );

    fleet.fill(40);
    fleet.sweep().await;
    fleet.sim.take_requests();
    fleet.sweep().await;
    println!(
        "a sweep of 50 boards whose agents are all busy: {:?}",
        fleet.sim.take_requests()
    );
}

/// Dollars, at us-east-1's prices, with the memory that `infra/template.yaml` gives each function.
fn dollars(usage: &Usage, deliveries: usize) -> f64 {
    let gigabytes = |function: &str| match function {
        "relay" => 0.5,
        "sweep" | "train" => 1.73,
        _ => 1.0,
    };
    let invocations = f64::from(usage.batches + SCHEDULES * MINUTES) + deliveries as f64;
    let waiting: f64 = usage
        .waited
        .iter()
        .map(|(function, time)| gigabytes(function) * time.as_secs_f64())
        .sum();
    let gigabyte_seconds = waiting + invocations * COMPUTING_AN_INVOCATION;
    let per_million = 0.625 * usage.write_units
        + 0.125 * usage.read_units
        + 0.40 * f64::from(usage.queue_requests)
        + 1.00 * deliveries as f64
        + 0.20 * invocations
        + 16.6667 * gigabyte_seconds;
    per_million / 1e6
}

/// The read units and the dollars of one run of a `suggest` that remembers nothing.
async fn cold_advice(fleet: &Fleet, aws: &Embedded) -> (f64, f64) {
    let effects = &fleet.host.dispatcher.effects;
    let usage = Arc::<Mutex<Usage>>::default();
    let meter = Arc::new(Meter {
        inner: Arc::new(aws.clone()),
        usage: usage.clone(),
    });
    let table = embedded::aws_over(meter, effects).await.table(local::TABLE);
    let settings = Environment::from_iter(crate::fleet::settings());
    let adviser = Adviser::new(
        settings.read(AdviceSettings::read).unwrap(),
        Store::new(table, effects.chance.clone()),
        fleet.clock,
        fleet.host.dispatcher.metrics.clone(),
    );
    let started = fleet.clock.now();
    adviser
        .advise(started + Duration::from_mins(5))
        .await
        .unwrap();
    let mut usage = usage.lock().unwrap();
    usage
        .waited
        .insert("suggest", fleet.clock.now().since(started));
    (
        usage.read_units,
        dollars(&usage, 0) - dollars(&Usage::default(), 0),
    )
}

pub async fn bill() {
    let aws = Embedded::in_memory();
    let (mut fleet, usage) = metered_fleet(&aws, "30").await;
    fleet
        .staff(10, 20, |agent| Agent {
            run_time: Duration::from_secs(60),
            ..agent.pulling()
        })
        .await;
    let take = || std::mem::take(&mut *usage.lock().unwrap());
    tokio::time::sleep(Duration::from_mins(15)).await;
    take();
    tokio::time::sleep(Duration::from_mins(MINUTES.into())).await;
    let idle = take();
    let idle_month = dollars(&idle, 0) / f64::from(MINUTES) * MINUTES_A_MONTH + FIXED_A_MONTH;
    println!(
        "10 idle boards: ${idle_month:.2} a month, of which ${FIXED_A_MONTH:.2} is polls and metrics"
    );

    let mut deliveries = 0;
    for board in fleet.boards.iter().cycle().take(60 * MINUTES as usize) {
        fleet
            .sim
            .world()
            .add_card(board, Card::titled("Fix the redirect after signing in"));
        deliveries += tokio::join!(fleet.relay(), tokio::time::sleep(Duration::from_secs(1))).0;
    }
    let (busy, holds) = (take(), fleet.sim.world().hold_history().len() as f64);
    println!(
        "a card a second, {holds} holds: ${:.1} a million, with {:.1} write units, {:.1} read units and {:.1} queue requests each",
        dollars(&busy, deliveries) / holds * 1e6,
        busy.write_units / holds,
        busy.read_units / holds,
        f64::from(busy.queue_requests) / holds,
    );
    println!("waiting, by function: {:?}", busy.waited);

    // A decision stays in the window of advice for a day, and each cold start of that day reads it.
    let (units, cold) = cold_advice(&fleet, &aws).await;
    let cold = cold * COLD_STARTS_A_DAY;
    println!(
        "the cold starts of suggest: {:.1} read units more each, ${:.1} a million; ${:.1} in all",
        units * COLD_STARTS_A_DAY / holds,
        cold / holds * 1e6,
        (dollars(&busy, deliveries) + cold) / holds * 1e6,
    );
}
