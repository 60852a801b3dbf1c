//! A chain of ERC-20 transfers, which mines a block when it is told to.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use effects::{Clock, Time};
use sha2::{Digest, Sha256};

/// One `Transfer` event. Addresses are `0x` and 40 hex digits.
#[derive(Clone, Debug)]
pub struct Erc20Transfer {
    /// The token's contract.
    pub token: String,
    /// The sender.
    pub from: String,
    /// The recipient.
    pub to: String,
    /// How many of the token's smallest units.
    pub units: u128,
}

#[derive(Debug)]
pub(super) struct Block {
    pub hash: String,
    pub at: Time,
    /// The hash of its one transaction.
    pub transaction: Option<String>,
}

#[derive(Debug, Default)]
pub(super) struct Transaction {
    pub transfers: Vec<Erc20Transfer>,
    pub is_pending: bool,
}

#[derive(Debug, Default)]
pub(super) struct State {
    pub blocks: Vec<Block>,
    pub transactions: HashMap<String, Transaction>,
    hashes_made: u64,
}

impl State {
    fn new_hash(&mut self) -> String {
        self.hashes_made += 1;
        format!(
            "0x{}",
            hex::encode(Sha256::digest(self.hashes_made.to_be_bytes()))
        )
    }

    pub(super) fn block_of(&self, transaction: &str) -> Option<usize> {
        self.blocks
            .iter()
            .position(|block| block.transaction.as_deref() == Some(transaction))
    }
}

/// The chain. Clones share it.
#[derive(Clone, Debug)]
pub struct SimChain {
    pub(super) id: u64,
    pub(super) clock: Clock,
    state: Arc<Mutex<State>>,
}

impl SimChain {
    /// How many blocks must follow one before it is final.
    pub const FINAL_AFTER: usize = 32;

    /// The chain with this id, and only its first block.
    pub fn new(id: u64, clock: Clock) -> Self {
        let chain = Self {
            id,
            clock,
            state: Arc::default(),
        };
        chain.grow(1);
        chain
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add_block(&self, transaction: Option<String>) {
        let mut state = self.state();
        let hash = state.new_hash();
        state.blocks.push(Block {
            hash,
            at: self.clock.now(),
            transaction,
        });
    }

    /// Mines this many empty blocks.
    pub fn grow(&self, blocks: usize) {
        for _ in 0..blocks {
            self.add_block(None);
        }
    }

    /// Makes a pending transaction of `transfers`, and gives its hash.
    pub fn broadcast(&self, transfers: Vec<Erc20Transfer>) -> String {
        let mut state = self.state();
        let hash = state.new_hash();
        state.transactions.insert(
            hash.clone(),
            Transaction {
                transfers,
                is_pending: true,
            },
        );
        hash
    }

    /// Mines a block with a transaction that is pending, or was dropped.
    pub fn include(&self, hash: &str) {
        self.add_block(Some(hash.into()));
    }

    /// Mines a block with one transaction that makes `transfers`, and gives the transaction's hash.
    pub fn mine(&self, transfers: Vec<Erc20Transfer>) -> String {
        let hash = self.broadcast(transfers);
        self.include(&hash);
        hash
    }

    /// Replaces a transaction's block with an empty one, as a reorganisation may, and forgets the transaction.
    pub fn drop_transaction(&self, hash: &str) {
        let mut state = self.state();
        if let Some(number) = state.block_of(hash) {
            state.blocks[number].hash = state.new_hash();
            state.blocks[number].transaction = None;
        }
        if let Some(transaction) = state.transactions.get_mut(hash) {
            transaction.is_pending = false;
        }
    }
}
