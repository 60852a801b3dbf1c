//! Paid tasks, with their own table: accounts, pipelines, payment checks, the ledger and routing logs.
//!
//! Money moves in three places only, each a single transaction: `fund` credits and debits a balance as it writes a
//! task, `advance` refunds one as it ends the task, and `finality` reverses a credit that the chain has dropped.
//! `life` decides, without I/O, what becomes of a task. `docs/paid-tasks.md` lists the routes, keys and limits.

mod account;
mod advance;
mod amount;
mod chain;
mod cite;
mod courier;
mod credit;
mod debt;
mod deployed;
mod endpoint;
mod error;
mod evm;
mod finality;
mod fund;
mod ids;
mod insights;
mod ledger;
mod life;
mod list;
mod message;
mod order;
mod pipeline;
mod registry;
mod settings;
mod stored;
mod table;
mod task;
mod text;
mod token;
mod x402;

use ::settings::Metrics;
use aws::{AwsError, Key, Queue, Table};
use effects::{Chance, Clock, Effects, TransportError};
use serde::de::DeserializeOwned;

pub use account::{Account, AccountWithToken, NewAccount, Viewer};
pub use advance::ResultReceipt;
pub use amount::{Amount, BadAmount};
pub use chain::{Chain, PaymentTerms, Token, Unpaid};
pub use deployed::DeployedSettings;
pub use endpoint::{Endpoint, Reach};
pub use error::TaskError;
pub use evm::{Address, TransactionHash};
pub use finality::Reversals;
pub use ids::{AccountId, PipelineId, TaskId};
pub use insights::{Durations, Insights, RoleInsights};
pub use ledger::{Balance, EntryKind, LedgerEntry};
pub use list::{Cursor, Listing, LogFilter, Page};
pub use message::Message;
pub use order::Order;
pub use pipeline::{NewPipeline, Pipeline, PipelineChange, RefundPolicy, RegisteredPipeline, Role};
pub use settings::{ChainSettings, PUBLIC_URL, PushSettings};
pub use table::SCHEMA;
pub use task::{
    Direction, Dispatch, Json, PaymentState, Report, RoutingLog, Status, Task, TaskVerdict,
};
pub use x402::{
    Pass, PaymentReceipt, PaymentRequired, Purchase, TaskToken, WalletProof, X402Request,
};

use courier::Courier;

/// Everything that can be done with paid tasks.
#[derive(Clone, Debug)]
pub struct Tasks {
    table: Table,
    queue: Queue<Message>,
    courier: Courier,
    chain: Chain,
    chance: Chance,
    pub clock: Clock,
    /// What this invocation has counted.
    pub metrics: Metrics,
}

impl Tasks {
    /// The paid tasks in `table`, whose work waits in `queue`.
    pub fn new(
        settings: PushSettings,
        chain: Chain,
        table: Table,
        queue: Queue<Message>,
        effects: &Effects,
        metrics: Metrics,
    ) -> Result<Self, TransportError> {
        let courier = Courier::new(settings, effects.clock)?;
        Ok(Self {
            // Every task of one payer and pipeline writes the same balance.
            table: table.patient(),
            chain,
            queue,
            courier,
            chance: effects.chance.clone(),
            clock: effects.clock,
            metrics,
        })
    }

    /// The record at `key`, read consistently.
    pub(crate) async fn record<T: DeserializeOwned>(
        &self,
        key: &Key,
    ) -> Result<Option<T>, AwsError> {
        self.table
            .get(key)
            .await?
            .map(|item| item.json(table::BODY))
            .transpose()
    }
}
