//! A chain of ERC-20 transfers, which mines a block when it is told to.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use effects::{Clock, Time};
use itertools::Itertools;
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

/// A transfer that its sender has signed for anyone to submit (EIP-3009). Its text is in lower case.
#[derive(Clone, Debug)]
pub(super) struct Authorization {
    pub transfer: Erc20Transfer,
    pub valid_before: i64,
    pub nonce: String,
}

impl Authorization {
    /// What stands for each half of its signature.
    pub(super) fn seal(&self) -> String {
        hex::encode(Sha256::digest(format!("{self:?}")))
    }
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
    /// The nonce of the authorisation that made its first transfer.
    pub nonce: Option<String>,
    pub is_pending: bool,
}

#[derive(Debug, Default)]
pub(super) struct State {
    pub blocks: Vec<Block>,
    pub transactions: HashMap<String, Transaction>,
    /// Every other wallet has all that it needs.
    pub empty_wallets: Vec<String>,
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

    /// Each mined settlement of an authorisation: its block's number, its hash, its signer and its nonce.
    pub(super) fn settlements(&self) -> impl Iterator<Item = (usize, &str, &str, &str)> {
        self.blocks
            .iter()
            .enumerate()
            .filter_map(|(number, block)| {
                let hash = block.transaction.as_deref()?;
                let transaction = &self.transactions[hash];
                Some((
                    number,
                    hash,
                    transaction.transfers.first()?.from.as_str(),
                    transaction.nonce.as_deref()?,
                ))
            })
    }

    /// The number of the block and the hash of the transaction that used this nonce.
    pub(super) fn spending(&self, signer: &str, nonce: &str) -> Option<(usize, &str)> {
        let found = self
            .settlements()
            .find(|&(_, _, from, used)| (from, used) == (signer, nonce));
        found.map(|(number, hash, ..)| (number, hash))
    }

    /// Whether the token would settle `authorization`, if its signature is right.
    pub(super) fn allows(&self, authorization: &Authorization, now: Time) -> bool {
        let from = &authorization.transfer.from;
        now.as_seconds() < authorization.valid_before
            && !self.empty_wallets.contains(from)
            && self.spending(from, &authorization.nonce).is_none()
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
                nonce: None,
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

    /// Mines the settlement of `authorization` and gives its hash, unless the token refuses it.
    pub(super) fn submit(&self, authorization: &Authorization) -> Option<String> {
        if !self.state().allows(authorization, self.clock.now()) {
            return None;
        }
        let hash = self.broadcast(vec![authorization.transfer.clone()]);
        self.state().transactions.get_mut(&hash)?.nonce = Some(authorization.nonce.clone());
        self.include(&hash);
        Some(hash)
    }

    /// The hashes of the transactions that have settled an authorisation, sorted.
    pub fn settlements(&self) -> Vec<String> {
        self.state()
            .settlements()
            .map(|(_, hash, ..)| hash.to_owned())
            .sorted()
            .collect()
    }

    /// Leaves `wallet` with no tokens.
    pub fn empty_wallet(&self, wallet: &str) {
        self.state().empty_wallets.push(wallet.into());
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
