//! What a payment must be, and the ways in which one falls short.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Address, Amount};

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
