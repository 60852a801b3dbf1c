//! `superdispatch balance` and `ledger`.

use anyhow::Result;
use tasks::{Amount, Balance, EntryKind, LedgerEntry};

use super::listing::Scope;
use crate::client::Remote;
use crate::paging::{self, Limit};
use crate::{output, when};

const NOTHING_YET: &str = "Nothing yet. A payment is credited when a task first cites it.";

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    remote: Remote,
}

pub async fn balances(args: Args) -> Result<()> {
    let client = args.remote.client()?;
    paging::rows(
        || args.scope.get(&client, "/v1/balances"),
        "balances",
        args.limit,
    )
    .await?
    .show(&client, balance_table)
}

pub async fn entries(args: Args) -> Result<()> {
    let client = args.remote.client()?;
    paging::rows(
        || args.scope.get(&client, "/v1/ledger"),
        "entries",
        args.limit,
    )
    .await?
    .show(&client, entry_table)
}

pub fn balance_table(balances: Vec<Balance>) -> String {
    let row = |held: &Balance| {
        let left = if held.debt_fnd > Amount::ZERO {
            format!("-{}", held.debt_fnd)
        } else {
            held.balance_fnd.to_string()
        };
        [
            held.payer_id.to_string(),
            held.pipeline_id.to_string(),
            left,
        ]
    };
    output::table(
        ["payer", "pipeline", "fnd left"],
        balances.iter().map(row),
        NOTHING_YET,
    )
}

pub fn entry_table(entries: Vec<LedgerEntry>) -> String {
    let row = |entry: &LedgerEntry| {
        let sign = if entry.kind == EntryKind::Debit {
            '-'
        } else {
            '+'
        };
        let cause = entry
            .task_id
            .map_or_else(|| entry.transaction_hash.to_string(), String::from);
        [
            when::exact(entry.created_at),
            if entry.reverses.is_some() {
                "reversal".into()
            } else {
                entry.kind.to_string()
            },
            format!("{sign}{}", entry.amount_fnd),
            cause,
        ]
    };
    output::table(
        ["time", "entry", "fnd", "for"],
        entries.iter().map(row),
        NOTHING_YET,
    )
}
