//! `superdispatch demo`: the real dispatcher and a simulated suite, talking over loopback HTTP.

mod story;

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result};
use effects::{Chance, Clock, Effects, Network};
use embedded::Embedded;
use local::{Functions, Host};
use settings::Environment;
use sha2::{Digest, Sha256};
use sim::Sim;
use sim::showcase::{CAST, Showcase};
use std::pin::pin;
use story::Story;
use suggest::{AdviceSettings, Adviser};
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};

use crate::client::{Client, Method};
use crate::demo_tasks::Marketplace;
use crate::output;

const TELL_EVERY: Duration = Duration::from_millis(250);
const PAST_READ_WITHIN: Duration = Duration::from_secs(5);
const ADVISE_EVERY: Duration = Duration::from_secs(5);
/// Holds of 12 s rather than 60, so that one is passed on while a newcomer is still watching.
const QUICK: [(&str, &str); 3] = [
    ("SUPERDISPATCH_RESERVATION_SECONDS", "12"),
    ("SUPERDISPATCH_RUNNER_UP_SECONDS", "12"),
    ("SUPERDISPATCH_SWEEP_SECONDS", "5"),
];

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How long to run. Ctrl-C ends it sooner
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=3600))]
    seconds: u64,
    /// Show paid tasks instead: both ways to pay, five round trips and a refund
    #[arg(long)]
    tasks: bool,
}

pub async fn run(args: Args) -> Result<()> {
    // Nothing here comes from the process's settings, and nothing outlives it.
    let effects = Effects {
        clock: Clock::System,
        chance: Chance::from_os(),
        http: Network::loopback()?.shared(),
    };
    let token = effects.chance.hex(16);
    let sim = Sim::new(effects.clock, effects.chance.draw());
    let showcase = Showcase::stage(&mut sim.world());
    showcase.add_past(&mut sim.world());
    let suite = sim.listen(0).context("cannot listen on 127.0.0.1")?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
        .await
        .context("cannot listen on 127.0.0.1")?;
    let url = format!("http://{}", listener.local_addr()?);

    let settings = (sim::settings(&suite.url).into_iter())
        .fold(Environment::from_iter(QUICK), |settings, (name, value)| {
            settings.with(name, value)
        })
        .with(
            "SUPERDISPATCH_OPERATOR_TOKEN_SHA256",
            hex::encode(Sha256::digest(&token)),
        );
    let market = if args.tasks {
        Some(Marketplace::open(&effects).await?)
    } else {
        None
    };
    let settings = market
        .iter()
        .fold(settings, |settings, market| market.turn_on(settings));
    let backend = Embedded::in_memory().aws(&effects).await.into();
    let host = Host::start(
        settings.read(Functions::read)?,
        backend,
        effects.clone(),
        &url,
    )
    .await?;
    let store = host.dispatcher.store.clone();
    let metrics = host.dispatcher.metrics.clone();
    let adviser = Adviser::new(
        settings.read(AdviceSettings::read)?,
        store.clone(),
        effects.clock,
        metrics,
    );
    tokio::spawn(advise_often(adviser, effects.clock));
    tokio::spawn(host.serve(listener, std::future::pending()));
    if let Some(market) = market {
        market.trade(&url, &token).await?;
        output::print(&format!(
            "The console and the API stay up for {} s. Ctrl-C ends it sooner.",
            args.seconds
        ))?;
        return Ok(
            timeout(Duration::from_secs(args.seconds), tokio::signal::ctrl_c())
                .await
                .unwrap_or(Ok(()))?,
        );
    }
    tokio::spawn(sim.clone().relay(url.clone(), effects.http));

    let client = Client::local(&url, &token)?;
    for board in [&showcase.web, &showcase.data] {
        client
            .request(Method::PUT, "/v1/boards")
            .segment(board)
            .send()
            .await?;
    }
    // The first cards would otherwise come before the board's past has been read, and be placed without it.
    let has_records = async {
        while store.records(&showcase.web).await?.lanes.is_empty() {
            sleep(TELL_EVERY).await;
        }
        anyhow::Ok(())
    };
    timeout(PAST_READ_WITHIN, has_records)
        .await
        .unwrap_or(Ok(()))?;
    let access = output::fields([("Console", format!("{url}/console")), ("Token", token)]);
    output::print(&format!(
        "A real dispatcher, on a simulated suite, for {} s.\n{CAST}\n\n{access}",
        args.seconds
    ))?;
    output::print("")?;

    let mut story = Story::new(sim.clone(), client);
    tokio::spawn(showcase.feed(sim));
    let mut end = pin!(timeout(
        Duration::from_secs(args.seconds),
        tokio::signal::ctrl_c()
    ));
    while timeout(TELL_EVERY, &mut end).await.is_err() {
        story.tell().await?;
    }
    story.tell().await?;
    output::print(&format!("\n{}", story.summary()))
}

/// Its own schedule is once a minute, which is longer than most people watch.
async fn advise_often(adviser: Adviser, clock: Clock) {
    loop {
        sleep(ADVISE_EVERY).await;
        if let Err(error) = adviser.advise(clock.now() + Duration::from_mins(1)).await {
            eprintln!("no advice this time: {error}");
        }
    }
}
