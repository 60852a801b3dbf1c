//! Verifying a payment over EVM JSON-RPC.

mod authorization;
mod rpc;

use std::time::Duration;

use effects::{Http, Secret, Time};
use serde::{Deserialize, Serialize};
use settings::SecretSetting;
use utoipa::ToSchema;

pub(crate) use self::authorization::{Authorization, SignedAuthorization, Trace, Trial};
pub(crate) use self::rpc::{Block, NodeFault};
use self::rpc::{Node, Place, Sighting, quantity};
use crate::x402::Facilitator;
use crate::{
    Address, Amount, ChainSettings, LedgerEntry, Pipeline, TaskError, Tasks, TransactionHash,
};

const CHECK_WITHIN: Duration = Duration::from_secs(8);
/// The most FND that one payment may bring. It leaves a balance, which has 38 digits, room for 100,000 more.
pub(crate) const MAX_PAYMENT: u128 = 10u128.pow(15);

/// An ERC-20 token that counts as FND, one for one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = PaymentToken)]
pub struct Token {
    /// Its contract.
    pub address: Address,
    /// How many of its amounts' digits are decimals.
    pub decimals: u32,
}

/// What to pay, and where.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PaymentTerms {
    /// The chain.
    pub chain_id: u64,
    /// Any of these.
    pub tokens: Vec<Token>,
    /// The payer's wallet.
    pub from: Address,
    /// The pipeline's payment address.
    pub to: Address,
    /// The pipeline's price.
    pub price_per_task: Amount,
    /// How many blocks a transfer needs before it is credited.
    pub confirmations: u32,
}

/// Why a task is not paid for. The variant's name is the answer's `cause`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
#[allow(missing_docs, reason = "each message says it")]
pub enum Unpaid {
    #[error(
        "payments count on chain {expected}, but the node is on chain {found}: do not pay again, tell the operator"
    )]
    WrongChain { expected: u64, found: u64 },
    #[error(
        "chain {0} does not know this transaction: if you have just sent it, do not pay again, send this request later"
    )]
    UnknownTransaction(u64),
    #[error("the transaction was reverted, so nothing was paid")]
    Reverted,
    #[error(
        "the transaction has {found} of {needed} confirmations: do not pay again, send this request later"
    )]
    Unconfirmed { found: u64, needed: u32 },
    #[error("the transaction was mined before the pipeline was registered")]
    TooEarly,
    #[error("the transaction transfers none of the accepted tokens")]
    WrongToken,
    #[error("the transaction transfers nothing to the pipeline's payment address, {0}")]
    WrongRecipient(Address),
    #[error("the transfer to the pipeline is not from this account's wallet, {0}")]
    WrongSender(Address),
    #[error(
        "this account's wallet is the pipeline's payment address, and a transfer to oneself pays nothing"
    )]
    SelfPayment,
    #[error("the transfer is more than the {MAX_PAYMENT} FND that one payment may bring")]
    TooLarge,
    #[error(
        "this payment was credited to the balance with {0}, which has the same payment address"
    )]
    CreditedElsewhere(crate::PipelineId),
    #[error("the balance is {available} FND, and the task needs {needed}: cite a new payment")]
    BalanceTooLow { available: Amount, needed: Amount },
}

impl Unpaid {
    /// Whether the payer has paid and need only wait, so that terms would mislead.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Unconfirmed { .. } | Self::WrongChain { .. })
    }
}

/// All that one transaction moved of one token, from the payer to the pipeline.
#[derive(Clone, Debug)]
pub(crate) struct Transfer {
    pub token: Address,
    pub amount: Amount,
    pub log_indexes: Vec<u64>,
    pub block: Block,
}

impl Transfer {
    pub(crate) fn is_empty(&self) -> bool {
        self.amount == Amount::ZERO
    }
}

/// What has become of a credited transfer.
pub(crate) enum Fate {
    Final,
    /// It is in this block, which is not final yet.
    Undecided(Block),
    Dropped,
}

/// The chain on which payers pay.
#[derive(Clone, Debug)]
pub struct Chain {
    node: Node,
    pub(crate) facilitator: Option<Facilitator>,
    pub(crate) settings: ChainSettings,
}

impl Chain {
    /// The chain that `settings` name. `secret` says where the value of a secret setting comes from.
    pub fn new(
        settings: ChainSettings,
        secret: impl Fn(&SecretSetting) -> Secret,
        http: Http,
    ) -> Self {
        let facilitator = settings.x402.as_ref().map(|x402| Facilitator {
            url: x402.facilitator_url.clone(),
            key: x402.facilitator_key.as_ref().map(&secret),
            http: http.clone(),
        });
        Self {
            facilitator,
            node: Node {
                url: secret(&settings.rpc_url),
                http,
            },
            settings,
        }
    }

    pub(crate) fn terms(&self, payer: Address, pipeline: &Pipeline) -> PaymentTerms {
        PaymentTerms {
            chain_id: self.settings.chain_id,
            tokens: self.settings.tokens.clone(),
            from: payer,
            to: pipeline.payment_address,
            price_per_task: pipeline.price_per_task,
            confirmations: self.settings.confirmations,
        }
    }

    /// The chain's verdict on a payment.
    pub(crate) async fn verify(
        &self,
        hash: TransactionHash,
        terms: &PaymentTerms,
        registered_at: Time,
    ) -> Result<Result<Vec<Transfer>, Unpaid>, NodeFault> {
        Ok(judge(self.node.look_up(hash).await?, terms, registered_at))
    }

    /// The number of the newest block.
    async fn head(&self) -> Result<u64, NodeFault> {
        let (found, head) = self.node.head().await?;
        let expected = self.settings.chain_id;
        if found != expected {
            return Err(NodeFault(format!(
                "it is on chain {found}, and not on {expected}"
            )));
        }
        Ok(head)
    }

    async fn block(&self, which: &str) -> Result<Block, NodeFault> {
        let block = self.node.block(which).await?;
        block.ok_or_else(|| NodeFault(format!("it lacks the block {which}")))
    }

    /// The newest block that no reorganisation can undo.
    pub(crate) async fn finalised(&self) -> Result<Block, NodeFault> {
        let (_, block) = futures::try_join!(self.head(), self.block("finalized"))?;
        Ok(block)
    }

    /// What has become of the transfer behind `credit`, which was last seen in the block `seen`.
    pub(crate) async fn fate(
        &self,
        terms: &PaymentTerms,
        credit: &LedgerEntry,
        seen: Block,
        finalised: Block,
    ) -> Result<Fate, NodeFault> {
        if seen.number > finalised.number {
            return Ok(Fate::Undecided(seen));
        }
        // Nodes forget old receipts, so a missing one counts only once its block is known to have been replaced.
        if self.block(&quantity(seen.number)).await?.hash == seen.hash {
            return Ok(Fate::Final);
        }
        let sighting = self.node.look_up(credit.transaction_hash).await?;
        if let Place::Mined(mined) = &sighting.place
            && mined.block.number > finalised.number
        {
            return Ok(Fate::Undecided(mined.block));
        }
        let terms = PaymentTerms {
            confirmations: 0,
            ..terms.clone()
        };
        let transfers = judge(sighting, &terms, Time::default()).unwrap_or_default();
        let covers =
            |paid: &Transfer| Some(paid.token) == credit.token && paid.amount >= credit.amount_fnd;
        Ok(if transfers.iter().any(covers) {
            Fate::Final
        } else {
            Fate::Dropped
        })
    }
}

impl Tasks {
    /// The answer to `question`. If the node gives none in time, that is counted for the alarm, and is a 503.
    pub(crate) async fn ask_node<T>(
        &self,
        question: impl Future<Output = Result<T, NodeFault>>,
    ) -> Result<T, TaskError> {
        let late = |_| {
            Err(NodeFault(format!(
                "it gave no answer within {} s",
                CHECK_WITHIN.as_secs()
            )))
        };
        let answer = tokio::time::timeout(CHECK_WITHIN, question)
            .await
            .unwrap_or_else(late);
        answer.map_err(|fault| {
            self.metrics.count("PaymentChecksFailed");
            tracing::error!("tasks: the chain's node cannot be asked: {fault}");
            let cure =
                "the payment cannot be checked just now: do not pay again, send this request later";
            TaskError::Unavailable(cure.into())
        })
    }
}

fn judge(
    sighting: Sighting,
    terms: &PaymentTerms,
    registered_at: Time,
) -> Result<Vec<Transfer>, Unpaid> {
    let require = |holds: bool, otherwise| if holds { Ok(()) } else { Err(otherwise) };
    require(
        sighting.chain_id == terms.chain_id,
        Unpaid::WrongChain {
            expected: terms.chain_id,
            found: sighting.chain_id,
        },
    )?;
    require(terms.from != terms.to, Unpaid::SelfPayment)?;
    let needed = terms.confirmations;
    let mined = match sighting.place {
        Place::Unknown => return Err(Unpaid::UnknownTransaction(terms.chain_id)),
        Place::Pending => return Err(Unpaid::Unconfirmed { found: 0, needed }),
        Place::Mined(mined) => mined,
    };
    require(mined.succeeded, Unpaid::Reverted)?;

    let mut logs = mined.transfers;
    logs.retain(|log| {
        terms.tokens.iter().any(|token| token.address == log.token) && log.units != Some(0)
    });
    require(!logs.is_empty(), Unpaid::WrongToken)?;
    logs.retain(|log| log.to == terms.to);
    require(!logs.is_empty(), Unpaid::WrongRecipient(terms.to))?;
    // The transaction's own sender may be a relayer, which carries several payers' transfers.
    logs.retain(|log| log.from == terms.from);
    require(!logs.is_empty(), Unpaid::WrongSender(terms.from))?;
    // Blocks are timed in whole seconds.
    require(
        mined.block.at.as_seconds() >= registered_at.as_seconds(),
        Unpaid::TooEarly,
    )?;
    // Last, so that nobody is told to wait for a payment that will never count.
    let found = mined.confirmations;
    require(
        found >= needed.into(),
        Unpaid::Unconfirmed { found, needed },
    )?;

    let in_token = |token: &Token| {
        let own = || logs.iter().filter(|log| log.token == token.address);
        let units = own().try_fold(0u128, |sum, log| sum.checked_add(log.units?));
        let units = units.filter(|&units| units <= MAX_PAYMENT * 10u128.pow(token.decimals));
        let amount = units
            .and_then(|units| Amount::from_token_units(units, token.decimals))
            .ok_or(Unpaid::TooLarge)?;
        Ok(Transfer {
            token: token.address,
            amount,
            log_indexes: own().map(|log| log.index).collect(),
            block: mined.block,
        })
    };
    terms.tokens.iter().map(in_token).collect()
}
