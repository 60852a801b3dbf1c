//! An x402 payment while functions die at every step and the facilitator fails, hangs and lies, in virtual time.
//!
//! Every payment that the chain shows as settled must end as exactly one task, and no other may fund anything.

use std::time::Duration;

use futures::future::join_all;
use itertools::Itertools;
use serde_json::{Value, json};
use sim::paid::{Conduct, SimWallet, encode_header};
use strum::VariantArray;
use tasks::{EntryKind, Listing, PaymentState, Purchase, Status, TaskError, Viewer, X402Request};
use tokio::time;

use super::PAYER;
use super::stage::{Mishap, Stage, parsed};

const ROUND: Duration = Duration::from_secs(35);
/// Longer than an authorisation is valid, and than recovering from several deaths takes.
const MAX_ROUNDS: usize = 60;
const URL: &str = "http://127.0.0.1";

/// What a payer does when its request gets no answer.
#[derive(Clone, Copy, Debug)]
enum Payer {
    GivesUp,
    Repeats,
    /// It signs a new authorisation, under the same key, as a stock client does.
    SignsAnew,
}

impl Stage {
    async fn request(&self, payment: Option<&Value>, key: &str) -> Result<Purchase, TaskError> {
        let header = payment.map(encode_header);
        let request = X402Request {
            account: None,
            order: parsed(
                json!({"pipelineId": self.pipelines[0], "role": "auditor", "title": "complete"}),
            ),
            payment: header.as_deref(),
            idempotency_key: Some(key),
            public_url: URL,
        };
        self.tasks.purchase(request).await
    }

    /// Asks for terms and pays, until the payer has an answer or gives up.
    async fn buy(&self, payer: Payer) {
        let key = self.chance.hex(16);
        let mut payment = None;
        for _ in 0..100 {
            let answer = self
                .mortal(async { Ok::<_, ()>(self.request(payment.as_ref(), &key).await) })
                .await;
            match (answer, payer) {
                (Some(Ok(purchase)), _) => {
                    assert!(purchase.opened.is_some(), "the key opens its task");
                    return;
                }
                (Some(Err(TaskError::PaymentRequired(terms))), _) => {
                    assert!(
                        payment.is_none(),
                        "a good payment was answered with terms: {terms:?}"
                    );
                    payment =
                        SimWallet(PAYER).pay(&json!(terms), self.tasks.clock.now(), &self.chance);
                }
                (_, Payer::GivesUp) if payment.is_some() => return,
                (_, Payer::SignsAnew) => payment = None,
                _ => {}
            }
        }
        panic!("a repeated request never gets through")
    }

    /// The wallet's payments that have not ended, and its funded tasks that have not. No mishap befalls these reads.
    async fn open_work(&self, since: effects::Time) -> (usize, usize) {
        let plan = self.follow(Box::new(|| None));
        let at = self.tasks.clock.now().as_seconds();
        let signature = SimWallet(PAYER).sign(&format!("Show my tasks at {URL} as of {at}"));
        let proof = parsed(json!({"walletAddress": PAYER, "signedAt": at, "signature": signature}));
        let (mut payments, mut tasks) = (0, 0);
        for listed in self.tasks.task_tokens(&proof, URL).await.unwrap() {
            let task = self
                .tasks
                .task(&Viewer::Operator, listed.task_id)
                .await
                .unwrap();
            match task.payment {
                _ if task.created_at < since => break,
                Some(PaymentState::Settling | PaymentState::Confirming) => payments += 1,
                None if task.completed_at.is_none() => tasks += 1,
                _ => {}
            }
        }
        drop(self.follow(plan));
        (payments, tasks)
    }

    /// One purchase, to its end. The facilitator's `conduct` lasts until `mends_after` rounds have passed.
    async fn trade(&self, payer: Payer, conduct: Conduct, mends_after: usize) {
        let began = self.tasks.clock.now();
        let settled_before = self.node.settlements().len();
        self.facilitator.behave(conduct);
        self.buy(payer).await;
        for round in 0.. {
            assert!(round < MAX_ROUNDS, "{payer:?} {conduct:?} does not end");
            if round == mends_after {
                self.facilitator.behave(Conduct::Honest);
            }
            time::sleep(ROUND).await;
            self.node.grow(2);
            let (payments, tasks) = self.open_work(began).await;
            if payments + tasks == 0 {
                break;
            }
            // A push goes over a socket, and virtual time would run out while it is on its way.
            if tasks > 0 {
                time::resume();
            }
            let messages = std::mem::take(&mut *self.queue.lock().unwrap());
            if messages.is_empty() {
                self.mortal(self.tasks.requeue_overdue()).await;
            }
            let copies = 1 + usize::from(self.repeats.draw::<bool>());
            let messages = messages
                .into_iter()
                .unique()
                .flat_map(|message| vec![message; copies]);
            join_all(messages.map(|message| self.mortal(self.tasks.handle(message, URL)))).await;
            if tasks > 0 {
                time::pause();
            }
        }
        let settled = self.node.settlements().len() - settled_before;
        assert!(settled <= 1, "{payer:?} paid twice");
    }

    /// Holds the books to the chain.
    async fn audit_settlements(&self) {
        self.end_mishaps();
        let all = Listing {
            limit: Some(200),
            ..Listing::default()
        };
        let tasks = self
            .tasks
            .tasks(&self.payer, &all, None)
            .await
            .unwrap()
            .rows;
        let paid_with = tasks
            .iter()
            .map(|task| task.transaction_hash.unwrap().to_string());
        assert_eq!(paid_with.sorted().collect_vec(), self.node.settlements());
        for task in &tasks {
            let was_pushed = !self.script.pushes_of(&task.id.to_string()).is_empty();
            assert!(
                if task.status == Status::Completed {
                    was_pushed
                } else {
                    task.refunded
                },
                "{task:?}"
            );
        }
        let pushes = tasks
            .iter()
            .map(|task| self.script.pushes_of(&task.id.to_string()).len());
        assert_eq!(
            pushes.sum::<usize>(),
            self.script.count(),
            "an unpaid task was pushed"
        );

        let entries = self.tasks.ledger(&self.payer, &all).await.unwrap().rows;
        assert!(
            entries
                .iter()
                .all(|entry| entry.amount_fnd.to_string() == "1")
        );
        let count = |kind| entries.iter().filter(|entry| entry.kind == kind).count();
        let refunded = tasks.iter().filter(|task| task.refunded).count();
        assert_eq!(
            [EntryKind::Credit, EntryKind::Debit, EntryKind::Refund].map(count),
            [tasks.len(), tasks.len(), refunded]
        );
        let balances = self.tasks.balances(&self.payer, &all).await.unwrap().rows;
        assert_eq!(
            balances
                .first()
                .map_or("0".into(), |it| it.balance_fnd.to_string()),
            refunded.to_string()
        );
    }
}

/// One purchase for each call to AWS or to the facilitator, dying before that call, and one dying after it.
async fn die_at_each_step(payer: Payer, conduct: Conduct) {
    for mishap in [Mishap::DieBefore, Mishap::DieAfter] {
        let mut stage = Stage::selling(1).await;
        for step in 0.. {
            // The same repeats in each life, so that its steps are the same and none is skipped.
            stage.repeats = effects::Chance::seeded(2);
            stage.queue.lock().unwrap().clear();
            stage.plan_mishap(step, mishap);
            stage.trade(payer, conduct, 0).await;
            if !stage.end_mishaps() {
                assert!(step >= 15, "a purchase has more steps than {step}");
                break;
            }
        }
        stage.audit_settlements().await;
        assert!(
            stage.node.settlements().len() >= 12,
            "most lives get as far as a settlement"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_payer_who_gets_no_answer_and_gives_up_has_a_task_for_whatever_was_settled() {
    die_at_each_step(Payer::GivesUp, Conduct::Honest).await;
}

#[tokio::test(start_paused = true)]
async fn a_payer_who_signs_anew_after_each_death_pays_once() {
    die_at_each_step(Payer::SignsAnew, Conduct::SettlesAndHangs).await;
}

#[tokio::test(start_paused = true)]
async fn only_what_the_chain_shows_funds_a_task_whatever_the_facilitator_does() {
    let stage = Stage::selling(1).await;
    for &conduct in Conduct::VARIANTS {
        for mends_after in [1, usize::MAX] {
            stage.trade(Payer::Repeats, conduct, mends_after).await;
        }
    }
    stage.audit_settlements().await;
    // Four of the eight never settle, unless they mend.
    assert_eq!(stage.node.settlements().len(), 12);
}

#[tokio::test(start_paused = true)]
async fn a_key_whose_payment_expired_can_pay_again() {
    let stage = Stage::selling(1).await;
    let key = stage.chance.hex(16);
    let pay = async || {
        let Err(TaskError::PaymentRequired(terms)) = stage.request(None, &key).await else {
            panic!("no terms")
        };
        let payment = SimWallet(PAYER).pay(&json!(terms), stage.tasks.clock.now(), &stage.chance);
        stage.request(payment.as_ref(), &key).await.unwrap()
    };
    stage.facilitator.behave(Conduct::Pretends);
    let first = pay().await.id;
    time::sleep(4 * ROUND).await;
    stage.node.grow(2);
    stage
        .tasks
        .handle(tasks::Message::Advance(first), URL)
        .await
        .unwrap();
    let task = stage.tasks.task(&stage.payer, first).await.unwrap();
    assert_eq!(
        (task.status, task.payment, task.transaction_hash),
        (Status::Failed, Some(PaymentState::Unpaid), None)
    );

    stage.facilitator.behave(Conduct::Honest);
    let second = pay().await.id;
    assert!(second != first && pay().await.id == second);
    assert_eq!(stage.node.settlements().len(), 1);
}

async fn chaos(seed: u64) {
    println!("seed {seed}");
    let stage = Stage::selling(seed).await;
    stage.plan_chaos(30);
    let below = |bound: usize| stage.chance.draw::<u32>() as usize % bound;
    for &conduct in Conduct::VARIANTS {
        let payer = [Payer::GivesUp, Payer::Repeats, Payer::SignsAnew][below(3)];
        stage.trade(payer, conduct, below(8)).await;
    }
    stage.audit_settlements().await;
}

#[tokio::test(start_paused = true)]
async fn the_books_match_the_chain_when_calls_and_the_facilitator_go_wrong_together() {
    chaos(7).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "takes a while; .ci/checks/anvil.sh runs it"]
async fn the_books_match_the_chain_under_many_more_seeds() {
    for seed in 100..120 {
        chaos(seed).await;
    }
}
