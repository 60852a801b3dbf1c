//! Verifying a payment over EVM JSON-RPC.

mod rpc;

use std::time::Duration;

use effects::{Http, Secret, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use self::rpc::{Node, Sighting};
use crate::{Address, Amount, ChainSettings, Pipeline, TransactionHash};

const CHECK_WITHIN: Duration = Duration::from_secs(8);
/// The most FND that one payment may bring. It leaves a balance, which has 38 digits, room for 100,000 more.
const MAX_PAYMENT: u128 = 10u128.pow(15);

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
    /// How many blocks make a transfer final.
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
    #[error("chain {0} has no such transaction: it is not mined yet, or it is on another chain")]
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

/// All that one transaction moved of one token, from the payer to the pipeline.
#[derive(Clone, Debug)]
pub(crate) struct Transfer {
    pub token: Address,
    pub amount: Amount,
    pub log_indexes: Vec<u64>,
}

/// The chain on which payers pay.
#[derive(Clone, Debug)]
pub struct Chain {
    node: Node,
    pub(crate) settings: ChainSettings,
}

impl Chain {
    /// The chain behind the node at `rpc_url`.
    pub fn new(settings: ChainSettings, rpc_url: Secret, http: Http) -> Self {
        Self {
            node: Node { url: rpc_url, http },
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

    /// The chain's verdict on a payment. The outer error is the node's fault, and says nothing of the payment.
    pub(crate) async fn verify(
        &self,
        hash: TransactionHash,
        terms: &PaymentTerms,
        registered_at: Time,
    ) -> Result<Result<Vec<Transfer>, Unpaid>, String> {
        let late = |_| format!("it gave no answer within {} s", CHECK_WITHIN.as_secs());
        let sighting = tokio::time::timeout(CHECK_WITHIN, self.node.look_up(hash))
            .await
            .map_err(late)??;
        Ok(judge(sighting, terms, registered_at))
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
    let mined = sighting
        .mined
        .ok_or(Unpaid::UnknownTransaction(terms.chain_id))?;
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
        mined.at.as_seconds() >= registered_at.as_seconds(),
        Unpaid::TooEarly,
    )?;
    // Last, so that nobody is told to wait for a payment that will never count.
    let (found, needed) = (mined.confirmations, terms.confirmations);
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
        })
    };
    terms.tokens.iter().map(in_token).collect()
}
