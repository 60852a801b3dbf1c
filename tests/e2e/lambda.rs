//! The binaries that are deployed, under the Lambda runtime API.

use std::process::Stdio;
use std::time::Duration;

use effects::{Clock, Request};
use embedded::Embedded;
use lambda_simulator::Simulator;
use serde_json::{Map, Value, json};
use sim::{Agent, Card, Sim};
use tokio::process::Child;

use crate::events::sample;
use crate::processes::{PATIENCE, aws_settings, command, loopback_effects};
use crate::rig;

pub struct Lambda {
    runtime: Simulator,
    _process: Child,
}

impl Lambda {
    pub async fn start(name: &str, settings: &[(&str, String)]) -> Self {
        let mut command = command(name);
        let runtime = Simulator::builder()
            .function_name(name)
            .invocation_timeout(PATIENCE)
            .build()
            .await
            .unwrap();
        command
            .envs(runtime.lambda_env_vars())
            .envs(settings.iter().cloned())
            .stdout(Stdio::null());
        Self {
            _process: command.spawn().unwrap(),
            runtime,
        }
    }

    pub async fn invoke(&self, event: Value) -> Value {
        let invocation = lambda_simulator::Invocation::new(event, PATIENCE.as_millis() as u64);
        let id = self.runtime.enqueue(invocation).await;
        let state = self
            .runtime
            .wait_for_invocation_complete(&id, PATIENCE)
            .await
            .unwrap();
        state
            .response
            .unwrap_or_else(|| panic!("the invocation failed: {:?}", state.error))
            .payload
    }
}

/// `request` in place of the relay sample's.
fn delivery_event(request: &Request) -> Value {
    let mut event = sample("relay");
    let headers = request
        .headers()
        .iter()
        .map(|(name, value)| (name.to_string(), json!(value.to_str().unwrap())));
    event["headers"] = headers.collect::<Map<_, _>>().into();
    event["body"] = str::from_utf8(request.body()).unwrap().into();
    event
}

#[tokio::test(flavor = "multi_thread")]
async fn a_signed_card_ready_goes_through_the_real_binaries_to_its_hold() {
    let effects = loopback_effects();
    let embedded = Embedded::in_memory();
    let aws = embedded.aws(&effects).await;
    aws.table("placement")
        .create_if_absent(store::SCHEMA)
        .await
        .unwrap();
    let queue = async |name| {
        embedded::make_queue(&aws, name, Duration::from_mins(3))
            .await
            .unwrap()
    };
    let (cards, ticks) = (queue("cards").await, queue("ticks").await);

    let sim = Sim::new(Clock::System, 1);
    let suite = sim.listen(0).unwrap();
    let board = sim.world().add_simple_board("Web");
    let [ada, bob] = ["ada", "bob"].map(|name| sim.world().add_agent(Agent::new(name).on(&board)));

    let mut settings = rig::settings(&suite.url);
    settings.extend(aws_settings(&embedded).await);
    settings.extend([
        ("SUPERDISPATCH_TABLE", "placement".into()),
        ("SUPERDISPATCH_CARD_QUEUE_URL", cards.clone()),
        ("SUPERDISPATCH_TICK_QUEUE_URL", ticks),
        ("SUPERDISPATCH_TRAIN_QUEUE_URL", queue("trainings").await),
    ]);
    let start = async |name| Lambda::start(name, &settings).await;
    let (api, relay, card_ready, sweep) = (
        start("api").await,
        start("relay").await,
        start("card-ready").await,
        start("sweep").await,
    );

    assert_eq!(api.invoke(sample("api")).await["statusCode"], 200);
    let card = sim
        .world()
        .add_card(&board, Card::titled("Fix the login page"));
    let delivery = sim
        .world()
        .event("card.ready", &card)
        .delivery("https://dispatcher.invalid", effects.clock.now());
    assert_eq!(
        relay.invoke(delivery_event(&delivery)).await["statusCode"],
        200
    );

    // The opt-in queued a pass over the board, which would place the card too.
    let queued = aws
        .sqs()
        .receive_message()
        .queue_url(&cards)
        .max_number_of_messages(10)
        .send()
        .await
        .unwrap();
    let ready = queued
        .messages()
        .iter()
        .find(|it| it.body().unwrap().contains(card.card_id.as_str()))
        .unwrap();
    let batch = json!({"Records": [{"messageId": ready.message_id(), "body": ready.body()}]});
    assert_eq!(
        card_ready.invoke(batch).await,
        json!({"batchItemFailures": []})
    );
    assert_eq!(sim.world().holder(&card), Some(ada));

    let unannounced = sim
        .world()
        .add_card(&board, Card::titled("Its event was lost"));
    sweep.invoke(sample("sweep-schedule")).await;
    assert_eq!(sim.world().holder(&unannounced), Some(bob));
    start("suggest")
        .await
        .invoke(sample("suggest-schedule"))
        .await;
}
