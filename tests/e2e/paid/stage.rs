//! A stage on which a test plays Lambda itself: it calls `tasks` directly, kills it at a chosen call, and delivers
//! its messages.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use axum::Router;
use effects::{Chance, Clock, Effects, Request, Response, Transport, TransportError};
use futures::future::BoxFuture;
use http_body_util::BodyExt;
use serde_json::{Value, json};
use settings::{Environment, Metrics};
use sim::paid::{SimChain, SimFacilitator};
use tasks::{Chain, ChainSettings, Message, PipelineId, PushSettings, Task, Tasks, Viewer};
use tokio::sync::watch;
use tower::ServiceExt;

use super::pipeline::Scripted;
use super::{CHAIN_ID, OWNER, PAYER, chain_settings, loopback_effects, text, x402_settings};
use crate::rig::{AwsCall, AwsFault, Cloud};

const DEADLINE_SECONDS: u32 = 400;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    DieBefore,
    DieAfter,
    Survive(AwsFault),
}

pub type Plan = Box<dyn FnMut() -> Option<Mishap> + Send>;

pub struct Stage {
    pub tasks: Tasks,
    has_struck: Arc<AtomicBool>,
    pub node: SimChain,
    pub facilitator: SimFacilitator,
    pub script: Scripted,
    pub payer: Viewer,
    /// One that refunds in full, and one that does not.
    pub pipelines: Vec<PipelineId>,
    pub chance: Chance,
    /// Decides which messages and callbacks come twice.
    pub repeats: Chance,
    /// Asked about each call to AWS or to the facilitator.
    plan: Arc<Mutex<Plan>>,
    pub queue: Arc<Mutex<Vec<Message>>>,
    deaths: watch::Receiver<()>,
    /// Each task as it was when it was first seen to have ended.
    pub ended: Vec<Task>,
}

fn messages_in(call: &AwsCall) -> Vec<Message> {
    let entries = call.body.parse::<Value>().unwrap()["Entries"].take();
    entries
        .as_array()
        .unwrap()
        .iter()
        .map(|it| serde_json::from_str(&text(&it["MessageBody"])).unwrap())
        .collect()
}

pub fn parsed<T: serde::de::DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap()
}

impl Stage {
    pub async fn set(seed: u64) -> Self {
        Self::set_with(seed, &[]).await
    }

    /// A stage that takes x402, with two confirmations.
    pub async fn selling(seed: u64) -> Self {
        let confirmations = [("SUPERDISPATCH_TASKS_CONFIRMATIONS", "2")];
        Self::set_with(
            seed,
            &[
                &x402_settings("http://facilitator.invalid")[..],
                &confirmations,
            ]
            .concat(),
        )
        .await
    }

    async fn set_with(seed: u64, changed: &[(&str, &str)]) -> Self {
        let (cloud, script) = (Cloud::new(), Scripted::start().await);
        let effects = Effects {
            chance: Chance::seeded(seed),
            clock: Clock::starting_at(Clock::System.now()),
            ..loopback_effects()
        };
        let aws = embedded::aws_over(Arc::new(cloud.clone()), &effects).await;
        aws.table("tasks")
            .create_if_absent(tasks::SCHEMA)
            .await
            .unwrap();
        let node = SimChain::new(CHAIN_ID, effects.clock);
        let settings = Environment::from_iter(chain_settings("http://node.invalid/"));
        let settings = settings.with("SUPERDISPATCH_TASKS_ALLOW_LOOPBACK", "on");
        let settings = changed.iter().fold(settings, |settings, (name, value)| {
            settings.with(name, *value)
        });
        let plan: Arc<Mutex<Plan>> = Arc::new(Mutex::new(Box::new(|| None)));
        let (die, deaths) = watch::channel(());
        let facilitator = SimFacilitator::new(&node);
        let outside = InProcess {
            routes: node.router().merge(facilitator.router()),
            plan: plan.clone(),
            die: die.clone(),
        };
        let (push, chain) = settings
            .read(|reader| (PushSettings::read(reader), ChainSettings::read(reader)))
            .unwrap();
        let chain = Chain::new(chain, |setting| aws.secret(setting), Arc::new(outside));
        let tasks = Tasks::new(
            push,
            chain,
            aws.table("tasks"),
            aws.queue("tasks"),
            &effects,
            Metrics::default(),
        )
        .unwrap();

        let account = async |wallet: &str| {
            let new = parsed(json!({"name": "Someone", "walletAddress": wallet}));
            Viewer::Account(
                tasks
                    .create_account(&Viewer::Operator, new)
                    .await
                    .unwrap()
                    .account,
            )
        };
        let (payer, owner, mut pipelines) =
            (account(PAYER).await, account(OWNER).await, Vec::new());
        for policy in ["full", "none"] {
            let new = json!({"name": policy, "roles": ["auditor"], "endpoint": script.url, "paymentAddress": OWNER,
                "pricePerTask": 1, "isPublished": true, "refundPolicy": policy, "deadlineSeconds": DEADLINE_SECONDS});
            pipelines.push(
                tasks
                    .register(&owner, parsed(new))
                    .await
                    .unwrap()
                    .pipeline
                    .id,
            );
        }

        let queue = Arc::<Mutex<Vec<_>>>::default();
        let (asked, queued) = (plan.clone(), queue.clone());
        cloud.set_faults(move |call| {
            let mishap = asked.lock().unwrap()();
            if matches!(mishap, Some(Mishap::DieBefore | Mishap::DieAfter)) {
                die.send_replace(());
            }
            match mishap {
                Some(Mishap::DieBefore) => Some(AwsFault::DropRequest),
                _ if call.sends_messages() => {
                    queued.lock().unwrap().extend(messages_in(call));
                    Some(AwsFault::Lose)
                }
                Some(Mishap::Survive(fault)) if call.writes_table() => Some(fault),
                _ => None,
            }
        });
        let (chance, repeats) = (Chance::seeded(!seed), Chance::seeded(seed + 1));
        Self {
            tasks,
            has_struck: Arc::default(),
            node,
            facilitator,
            script,
            payer,
            pipelines,
            chance,
            repeats,
            plan,
            queue,
            deaths,
            ended: Vec::new(),
        }
    }

    pub fn follow(&self, plan: Plan) -> Plan {
        std::mem::replace(&mut self.plan.lock().unwrap(), plan)
    }

    /// From now on, `mishap` befalls the call with this number, and no other.
    pub fn plan_mishap(&self, step: usize, mishap: Mishap) {
        let has_struck = self.has_struck.clone();
        let mut fates = std::iter::repeat_n(None, step).chain([Some(mishap)]);
        let plan = move || {
            fates
                .next()
                .flatten()
                .inspect(|_| has_struck.store(true, Ordering::Relaxed))
        };
        drop(self.follow(Box::new(plan)));
    }

    /// From now on, each of five mishaps befalls one call in `odds`.
    pub fn plan_chaos(&self, odds: usize) {
        let luck = self.chance.clone();
        let survivable = [
            AwsFault::DropReply,
            AwsFault::DropRequest,
            AwsFault::Conflict,
        ]
        .map(Mishap::Survive);
        let mishaps = [&[Mishap::DieBefore, Mishap::DieAfter], &survivable[..]].concat();
        drop(self.follow(Box::new(move || {
            mishaps.get(luck.draw::<u32>() as usize % odds).copied()
        })));
    }

    /// Lets every call through again, and says whether a planned mishap came to pass.
    pub fn end_mishaps(&self) -> bool {
        drop(self.follow(Box::new(|| None)));
        self.has_struck.swap(false, Ordering::Relaxed)
    }

    /// What `work` gives, unless it fails or the process dies first.
    pub async fn mortal<T, E>(&self, work: impl Future<Output = Result<T, E>>) -> Option<T> {
        let mut deaths = self.deaths.clone();
        deaths.mark_unchanged();
        tokio::select! { biased; _ = deaths.changed() => None, outcome = work => outcome.ok() }
    }
}

/// Reaches the node and the facilitator without a socket, so that virtual time cannot pass while an answer is on its way.
struct InProcess {
    routes: Router,
    plan: Arc<Mutex<Plan>>,
    die: watch::Sender<()>,
}

impl Transport for InProcess {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        Box::pin(async move {
            // Asking the node changes nothing, so dying there is the same as dying before the next call.
            let mishap = if request.uri().path() == "/settle" {
                self.plan.lock().unwrap()()
            } else {
                None
            };
            let answer = self
                .routes
                .clone()
                .oneshot(request.map(axum::body::Body::from));
            if matches!(mishap, Some(Mishap::DieBefore | Mishap::DieAfter)) {
                if mishap == Some(Mishap::DieAfter) {
                    tokio::spawn(answer);
                }
                self.die.send_replace(());
                return std::future::pending().await;
            }
            let (head, body) = answer.await.unwrap().into_parts();
            Ok(Response::from_parts(
                head,
                body.collect().await.unwrap().to_bytes(),
            ))
        })
    }
}

impl std::fmt::Debug for InProcess {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("InProcess").finish_non_exhaustive()
    }
}
