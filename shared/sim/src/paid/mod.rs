//! The other ends of a paid task: a chain behind real JSON-RPC, a wallet and a facilitator of x402, and a sample pipeline.

mod chain;
mod node;
mod pipeline;
mod x402;

pub use chain::{Erc20Transfer, SimChain};
pub use pipeline::{SamplePipeline, is_signed};
pub use x402::{Conduct, SimFacilitator, SimWallet, decode_header, encode_header};
