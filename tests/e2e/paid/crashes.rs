//! Crashes at every step, with repeated messages and callbacks: each task ends once, and the books balance.
//!
//! These tests play Lambda themselves. They call `tasks` directly, kill it at a chosen call to AWS, and move
//! its clock past leases and deadlines.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use effects::{Chance, Clock, Effects};
use futures::future::join_all;
use itertools::Itertools;
use serde_json::{Value, json};
use settings::{Environment, Metrics};
use sim::paid::SimChain;
use tasks::{
    Chain, ChainSettings, EntryKind, Listing, Message, PipelineId, PushSettings, Status, Task,
    Tasks, Viewer,
};
use tokio::sync::watch;

use super::pipeline::Scripted;
use super::{
    CHAIN_ID, FND, ONE_FND, OWNER, PAYER, chain_settings, listen, loopback_effects, text, transfer,
};
use crate::rig::{AwsCall, AwsFault, Cloud};

/// Longer than a lease, so that what a dead worker left is taken over.
const ROUND: Duration = Duration::from_secs(50);
const DEADLINE_SECONDS: u32 = 400;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mishap {
    DieBefore,
    DieAfter,
    Survive(AwsFault),
}

type Plan = Box<dyn FnMut() -> Option<Mishap> + Send>;

struct Stage {
    tasks: Tasks,
    chain: Chain,
    node: SimChain,
    script: Scripted,
    payer: Viewer,
    /// One that refunds in full, and one that does not.
    pipelines: Vec<PipelineId>,
    chance: Chance,
    /// Decides which messages and callbacks come twice.
    repeats: Chance,
    /// Asked about each call to AWS.
    plan: Arc<Mutex<Plan>>,
    queue: Arc<Mutex<Vec<Message>>>,
    deaths: watch::Receiver<()>,
    /// Each task as it was when it was first seen to have ended.
    ended: Vec<Task>,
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

fn parsed<T: serde::de::DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap()
}

impl Stage {
    async fn set(seed: u64) -> Self {
        let (cloud, script) = (Cloud::new(), Scripted::start().await);
        let effects = Effects {
            chance: Chance::seeded(seed),
            ..loopback_effects()
        };
        let aws = embedded::aws_over(Arc::new(cloud.clone()), &effects).await;
        aws.table("tasks")
            .create_if_absent(tasks::SCHEMA)
            .await
            .unwrap();
        let node = SimChain::new(CHAIN_ID, Clock::System);
        let settings = Environment::from_iter(chain_settings(&listen(node.router()).await));
        let settings = settings.with("SUPERDISPATCH_TASKS_ALLOW_LOOPBACK", "on");
        let (push, chain) = settings
            .read(|reader| (PushSettings::read(reader), ChainSettings::read(reader)))
            .unwrap();
        let tasks = Tasks::new(
            push,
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
                "pricePerTask": 1, "refundPolicy": policy, "deadlineSeconds": DEADLINE_SECONDS});
            pipelines.push(
                tasks
                    .register(&owner, parsed(new))
                    .await
                    .unwrap()
                    .pipeline
                    .id,
            );
        }

        let plan: Arc<Mutex<Plan>> = Arc::new(Mutex::new(Box::new(|| None)));
        let (queue, (die, deaths)) = (Arc::<Mutex<Vec<_>>>::default(), watch::channel(()));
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
        let chain = Chain::new(chain.clone(), aws.secret(&chain.rpc_url), effects.http);
        let (chance, repeats) = (Chance::seeded(!seed), Chance::seeded(seed + 1));
        Self {
            tasks,
            chain,
            node,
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

    fn follow(&self, plan: Plan) -> Plan {
        std::mem::replace(&mut self.plan.lock().unwrap(), plan)
    }

    /// What `work` gives, unless it fails or the process dies first.
    async fn mortal<T, E>(&self, work: impl Future<Output = Result<T, E>>) -> Option<T> {
        let mut deaths = self.deaths.clone();
        deaths.mark_unchanged();
        tokio::select! { biased; _ = deaths.changed() => None, outcome = work => outcome.ok() }
    }

    /// Delivers what is queued, and the callbacks that `task` is owed. Any may be repeated, and all race.
    async fn deliver(&self, task: &Task) {
        let copies = || 1 + usize::from(self.repeats.draw::<bool>());
        let messages = std::mem::take(&mut *self.queue.lock().unwrap());
        let messages = messages
            .into_iter()
            .flat_map(|message| vec![message; copies()]);
        let push = self
            .script
            .pushes_of(&task.id.to_string())
            .pop()
            .filter(|_| task.title == "accept");
        let callbacks = push
            .into_iter()
            .flat_map(|push| vec![push; copies()])
            .map(async |push| {
                let status = if self.chance.draw() {
                    "completed"
                } else {
                    "failed"
                };
                let (token, report) = (
                    text(&push.json["callbackToken"]),
                    parsed(json!({"status": status})),
                );
                self.mortal(self.tasks.report(task.id, &token, &report))
                    .await
            });
        let handled =
            messages.map(|message| self.mortal(self.tasks.handle(message, "http://127.0.0.1")));
        tokio::join!(join_all(handled), join_all(callbacks));
    }

    /// Pays 2 FND, funds a task with 1, and sees it to its end.
    async fn live(&mut self, title: &str) {
        let payment = self
            .node
            .mine(vec![transfer(FND, PAYER, OWNER, 2 * ONE_FND)]);
        let pipeline = self.pipelines[usize::from(self.chance.draw::<bool>())];
        let dispatch = json!({"pipelineId": pipeline, "role": "auditor", "title": title, "amountFnd": 1, "transactionHash": payment});
        let submit = || {
            self.tasks.submit(
                &self.chain,
                &self.payer,
                parsed(dispatch.clone()),
                Some(&payment),
            )
        };
        let mut funded = None;
        for _ in 0..50 {
            funded = self.mortal(submit()).await;
            if funded.is_some() {
                break;
            }
        }
        let mut task = funded.expect("a repeated submission gets through");
        while task.completed_at.is_none() {
            assert!(
                self.tasks.clock.now().since(task.created_at) < 40 * ROUND,
                "{task:?} does not end"
            );
            self.deliver(&task).await;
            let plan = self.follow(Box::new(|| None));
            task = self.tasks.task(&self.payer, task.id).await.unwrap();
            drop(self.follow(plan));
            // Only its deadline ends a forgotten task, and the rounds until then are all alike.
            let rounds = if title == "accept and forget" { 5 } else { 1 };
            self.tasks.clock = Clock::starting_at(self.tasks.clock.now() + rounds * ROUND);
            if task.completed_at.is_none() {
                self.mortal(self.tasks.requeue_overdue()).await;
            }
        }
        self.queue.lock().unwrap().push(Message::Advance(task.id));
        self.deliver(&task).await;
        self.ended.push(task);
    }

    async fn audit(&self) {
        drop(self.follow(Box::new(|| None)));
        for &pipeline in &self.pipelines {
            let all = Listing {
                pipeline_id: Some(pipeline),
                limit: Some(200),
                ..Listing::default()
            };
            let ended = self
                .ended
                .iter()
                .filter(|task| task.agent_id == pipeline)
                .collect_vec();
            let stored = self
                .tasks
                .tasks(&self.payer, &all, None)
                .await
                .unwrap()
                .rows;
            let ending = |task: &Task| (task.id, task.status, task.completed_at, task.refunded);
            assert_eq!(
                stored.iter().rev().map(ending).collect_vec(),
                ended.iter().copied().map(ending).collect_vec()
            );
            for task in &stored {
                let pushes = self.script.pushes_of(&task.id.to_string());
                assert!(
                    pushes
                        .iter()
                        .all(|push| push.headers["idempotency-key"] == task.id.to_string())
                );
                let is_owed = task.status == Status::Failed
                    && (task.agent_name == "full" || pushes.is_empty());
                assert!(
                    if task.refunded {
                        task.status == Status::Failed
                    } else {
                        !is_owed
                    },
                    "{task:?}"
                );
            }
            let completed = stored
                .iter()
                .filter(|task| task.status == Status::Completed)
                .count();
            assert_eq!(
                self.tasks.pipeline(pipeline).await.unwrap().task_count,
                completed as u64
            );

            let whole = |amount: tasks::Amount| amount.to_string().parse::<usize>().unwrap();
            let entries = self.tasks.ledger(&self.payer, &all).await.unwrap().rows;
            let sum = |kind| {
                entries
                    .iter()
                    .filter(|it| it.kind == kind)
                    .map(|it| whole(it.amount_fnd))
                    .sum::<usize>()
            };
            let [credits, debits, refunds] =
                [EntryKind::Credit, EntryKind::Debit, EntryKind::Refund].map(sum);
            let refunded = stored.iter().filter(|task| task.refunded).count();
            assert_eq!(
                [credits, debits, refunds],
                [2 * ended.len(), ended.len(), refunded]
            );
            let balances = self.tasks.balances(&self.payer, &all).await.unwrap().rows;
            assert_eq!(
                balances
                    .iter()
                    .map(|it| whole(it.balance_fnd))
                    .sum::<usize>(),
                credits - debits + refunds
            );
        }
    }
}

/// One life for each call to AWS in the life of a task called `title`, dying before that call, and one after it.
async fn crash_at_each_step(title: &str) {
    let mut stage = Stage::set(1).await;
    for mishap in [Mishap::DieBefore, Mishap::DieAfter] {
        for step in 0.. {
            let mut fates = std::iter::repeat_n(None, step).chain([Some(mishap)]);
            drop(stage.follow(Box::new(move || fates.next().flatten())));
            // The same repeats in each life, so that its steps are the same and none is skipped.
            stage.repeats = Chance::seeded(2);
            stage.live(title).await;
            let mut rest = stage.follow(Box::new(|| None));
            if (0..=step).any(|_| rest().is_some()) {
                assert!(step >= 8, "a life has more steps than {step}");
                break;
            }
        }
    }
    stage.audit().await;
    let was_sent_again = |task: &Task| stage.script.pushes_of(&task.id.to_string()).len() > 1;
    assert!(
        title == "accept" || stage.ended.iter().any(was_sent_again),
        "no worker died after posting"
    );
}

#[tokio::test]
async fn a_task_that_completes_survives_a_crash_at_each_step() {
    crash_at_each_step("complete").await;
}

#[tokio::test]
async fn a_task_that_fails_survives_a_crash_at_each_step() {
    crash_at_each_step("fail").await;
}

#[tokio::test]
async fn a_task_that_is_called_back_survives_a_crash_at_each_step() {
    crash_at_each_step("accept").await;
}

#[tokio::test]
async fn a_task_that_is_retried_survives_a_crash_at_each_step() {
    crash_at_each_step("busy").await;
}

#[tokio::test]
async fn a_task_that_passes_its_deadline_survives_a_crash_at_each_step() {
    crash_at_each_step("accept and forget").await;
}

async fn chaos(seed: u64) {
    println!("seed {seed}");
    let mut stage = Stage::set(seed).await;
    let luck = stage.chance.clone();
    let survivable = [
        AwsFault::DropReply,
        AwsFault::DropRequest,
        AwsFault::Conflict,
    ]
    .map(Mishap::Survive);
    let mishaps = [&[Mishap::DieBefore, Mishap::DieAfter], &survivable[..]].concat();
    drop(stage.follow(Box::new(move || {
        mishaps.get(luck.draw::<u32>() as usize % 20).copied()
    })));
    for title in [
        "complete",
        "fail",
        "accept",
        "busy",
        "unavailable",
        "accept and forget",
    ]
    .repeat(2)
    {
        stage.live(title).await;
    }
    stage.audit().await;
}

#[tokio::test]
async fn every_task_ends_once_and_the_books_balance_when_a_quarter_of_all_calls_go_wrong() {
    chaos(7).await;
}

#[tokio::test]
#[ignore = "takes a minute; .ci/checks/anvil.sh runs it"]
async fn the_books_balance_under_many_more_seeds() {
    for seed in 100..120 {
        chaos(seed).await;
    }
}
