//! Crashes at every step, with repeated messages and callbacks: each task ends once, and the books balance.

use std::time::Duration;

use effects::{Chance, Clock};
use futures::future::join_all;
use itertools::Itertools;
use serde_json::json;
use tasks::{EntryKind, Listing, Message, Status, Task};

use super::stage::{Mishap, Stage, parsed};
use super::{FND, ONE_FND, OWNER, PAYER, text, transfer};

/// Longer than a lease, so that what a dead worker left is taken over.
const ROUND: Duration = Duration::from_secs(50);

impl Stage {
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
            self.tasks
                .submit(&self.payer, parsed(dispatch.clone()), Some(&payment))
        };
        let mut funded = None;
        for _ in 0..50 {
            funded = self.mortal(submit()).await;
            if funded.is_some() {
                break;
            }
        }
        let mut task = funded.expect("a repeated submission gets through");
        let mut tries = 0..100;
        while task.completed_at.is_none() {
            assert!(tries.next().is_some(), "{task:?} does not end");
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
            stage.plan_mishap(step, mishap);
            // The same repeats in each life, so that its steps are the same and none is skipped.
            stage.repeats = Chance::seeded(2);
            stage.live(title).await;
            if !stage.end_mishaps() {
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
    stage.plan_chaos(20);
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
