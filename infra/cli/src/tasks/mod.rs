//! The commands of paid tasks. All but `accounts` take an account's token.

mod accounts;
mod funded;
mod ledger;
mod listing;
mod logs;
mod pipelines;

use anyhow::Result;

pub use self::funded::{OneTask, describe, until_ended};
pub use self::ledger::{balance_table, entry_table};
pub use self::pipelines::insight_table;
use crate::failure::Failure;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Paid tasks: make and list the accounts of payers and owners. Needs the root token
    Accounts(accounts::Args),
    /// Paid tasks: register, list, change and probe pipelines
    Pipelines(pipelines::Args),
    /// Paid tasks: fund one, list them, or show a round trip
    Tasks(funded::Args),
    /// Paid tasks: list or export routing logs
    Logs(logs::Args),
    /// Paid tasks: show what is left to spend with each pipeline
    Balance(ledger::Args),
    /// Paid tasks: list credits, debits and refunds
    Ledger(ledger::Args),
    /// Paid tasks: sum up how a pipeline has done in each role
    Insights(pipelines::InsightsArgs),
}

pub async fn run(command: Command) -> Result<()> {
    let outcome = match command {
        Command::Accounts(args) => accounts::run(args).await,
        Command::Pipelines(args) => pipelines::run(args).await,
        Command::Tasks(args) => funded::run(args).await,
        Command::Logs(args) => logs::run(args).await,
        Command::Balance(args) => ledger::balances(args).await,
        Command::Ledger(args) => ledger::entries(args).await,
        Command::Insights(args) => pipelines::insights(args).await,
    };
    outcome.map_err(|error| match error.downcast_ref() {
        Some(Failure::Refused { status: 404, .. }) => {
            let cure = "not found: check the id, that it is this account's, and that paid tasks are on \
                        (SUPERDISPATCH_TASKS_RPC_URL)";
            Failure::NotFound(cure.into()).into()
        }
        _ => error,
    })
}
