//! The other ends of a paid task: a chain behind real JSON-RPC, and a sample pipeline.

mod chain;
mod node;
mod pipeline;

pub use chain::{Erc20Transfer, SimChain};
pub use pipeline::{SamplePipeline, is_signed};
