//! Paying for a task by x402: version 2, the `exact` scheme on EVM, with EIP-3009 authorisations.
//!
//! ```text
//! accept:   terms (402) ─▶ our node tries the authorisation ─▶ store ─▶ the facilitator settles ─▶ 202
//! confirm:  from the queue, until the chain shows it confirmed, or expired ─▶ fund
//! ```
//!
//! The facilitator is trusted with nothing. It first sees an authorisation once that is stored with its order, and
//! only the chain says whether it was settled.

mod accept;
mod confirm;
mod facilitator;
mod pass;
mod payment;
mod protocol;
mod refund;

pub use accept::{Purchase, X402Request};
pub(crate) use facilitator::Facilitator;
pub use pass::{Pass, TaskToken, WalletProof};
pub(crate) use payment::task_of;
pub use protocol::{PaymentReceipt, PaymentRequired};
