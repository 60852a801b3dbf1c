//! A credit is looked at again once its block is final, and reversed if the chain has dropped its transfer.

use std::time::Duration;

use effects::Clock;
use serde_json::json;
use sim::paid::SimChain;
use tasks::{EntryKind, Listing, TaskError, Unpaid};

use super::stage::{Mishap, Stage, parsed};
use super::{FND, ONE_FND, OWNER, PAYER, transfer};

impl Stage {
    fn pay(&self, fnd: u128) -> String {
        self.node
            .mine(vec![transfer(FND, PAYER, OWNER, fnd * ONE_FND)])
    }

    /// Funds a task of 1 FND.
    async fn cite(&self, payment: &str) -> Result<(), Unpaid> {
        let dispatch = json!({"pipelineId": self.pipelines[0], "role": "auditor", "title": "complete", "amountFnd": 1,
            "transactionHash": payment});
        match self.tasks.submit(&self.payer, parsed(dispatch), None).await {
            Ok(_) => Ok(()),
            Err(TaskError::Unpaid(cause, _)) => Err(cause),
            Err(error) => panic!("{error}"),
        }
    }

    async fn finalise(&self) {
        self.node.grow(SimChain::FINAL_AFTER);
        self.tasks.finalise_credits().await.unwrap();
    }

    /// The balance, which is checked against its entries.
    async fn net_balance(&self) -> i64 {
        let all = Listing {
            limit: Some(200),
            ..Listing::default()
        };
        let whole = |amount: tasks::Amount| amount.to_string().parse::<i64>().unwrap();
        let entries = self.tasks.ledger(&self.payer, &all).await.unwrap().rows;
        let signed = |entry: &tasks::LedgerEntry| match entry.kind {
            EntryKind::Debit => -whole(entry.amount_fnd),
            EntryKind::Credit | EntryKind::Refund => whole(entry.amount_fnd),
        };
        let balance = &self.tasks.balances(&self.payer, &all).await.unwrap().rows[0];
        let net = whole(balance.balance_fnd) - whole(balance.debt_fnd);
        assert_eq!(entries.iter().map(signed).sum::<i64>(), net);
        net
    }

    async fn reversals(&self) -> usize {
        let recent = self.tasks.recent_reversals().await.unwrap();
        recent.map_or(0, |recent| recent.count)
    }
}

#[tokio::test(start_paused = true)]
async fn a_dropped_transfer_is_reversed_once_that_is_final_and_its_debt_is_paid_before_any_task() {
    let mut stage = Stage::set(1).await;
    let dropped = stage.pay(5);
    for _ in 0..2 {
        stage.cite(&dropped).await.unwrap();
    }
    stage.node.drop_transaction(&dropped);
    stage.tasks.finalise_credits().await.unwrap();
    assert_eq!(stage.net_balance().await, 3, "it could still come back");

    for _ in 0..2 {
        stage.finalise().await;
        assert_eq!(
            (stage.net_balance().await, stage.reversals().await),
            (-2, 1)
        );
    }
    assert!(matches!(
        stage.cite(&dropped).await,
        Err(Unpaid::UnknownTransaction(_))
    ));
    assert!(matches!(
        stage.cite(&stage.pay(1)).await,
        Err(Unpaid::BalanceTooLow { .. })
    ));
    stage.cite(&stage.pay(3)).await.unwrap();
    stage.finalise().await;
    assert_eq!(stage.net_balance().await, 1);

    stage.tasks.clock = Clock::starting_at(stage.tasks.clock.now() + Duration::from_hours(25));
    assert_eq!(stage.reversals().await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_transfer_that_only_moves_to_another_block_keeps_its_credit() {
    let stage = Stage::set(1).await;
    let moved = stage.pay(5);
    stage.cite(&moved).await.unwrap();
    stage.node.drop_transaction(&moved);
    stage.node.grow(SimChain::FINAL_AFTER);
    stage.node.include(&moved);
    stage.tasks.finalise_credits().await.unwrap();
    stage.finalise().await;
    assert_eq!((stage.net_balance().await, stage.reversals().await), (4, 0));
}

#[tokio::test(start_paused = true)]
async fn a_reversed_transfer_that_is_mined_after_all_is_credited_again_once() {
    let stage = Stage::set(1).await;
    let late = stage.pay(5);
    stage.cite(&late).await.unwrap();
    stage.node.drop_transaction(&late);
    stage.finalise().await;
    stage.node.include(&late);
    for _ in 0..2 {
        stage.cite(&late).await.unwrap();
    }
    stage.finalise().await;
    assert_eq!((stage.net_balance().await, stage.reversals().await), (2, 0));
}

#[tokio::test(start_paused = true)]
async fn a_reversal_is_made_once_wherever_the_check_dies() {
    for mishap in [Mishap::DieBefore, Mishap::DieAfter] {
        for step in 0.. {
            let stage = Stage::set(1).await;
            let dropped = stage.pay(5);
            stage.cite(&dropped).await.unwrap();
            stage.node.drop_transaction(&dropped);
            stage.node.grow(SimChain::FINAL_AFTER);
            stage.plan_mishap(step, mishap);
            stage.mortal(stage.tasks.finalise_credits()).await;
            let has_struck = stage.end_mishaps();
            stage.finalise().await;
            assert!(matches!(
                stage.cite(&stage.pay(1)).await,
                Err(Unpaid::BalanceTooLow { .. })
            ));
            assert_eq!(stage.net_balance().await, 0, "{mishap:?} {step}");
            if !has_struck {
                assert!(step > 6);
                break;
            }
        }
    }
}
