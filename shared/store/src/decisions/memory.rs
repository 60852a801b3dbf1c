//! What one process remembers of decisions.

use super::packing::pack;
use placement::Listed;
use sha2::{Digest, Sha256};
use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;
use tokio::sync::OnceCell;

const HASH_BYTES: usize = 16;

/// Work that is done once per hash, however many ask at once. Past `CAPACITY` hashes it starts afresh.
#[derive(Debug, Default)]
pub(super) struct OncePerHash<T, const CAPACITY: usize>(Mutex<HashMap<String, Arc<OnceCell<T>>>>);

impl<T, const CAPACITY: usize> OncePerHash<T, CAPACITY> {
    pub(super) fn cell(&self, hash: &str) -> Arc<OnceCell<T>> {
        let mut cells = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if cells.len() >= CAPACITY && !cells.contains_key(hash) {
            cells.clear();
        }
        cells.entry(hash.to_owned()).or_default().clone()
    }
}

/// The workspaces that this process has hashed, written or read.
#[derive(Debug, Default)]
pub(super) struct Workspaces {
    pub(super) hashed: Mutex<Vec<(Weak<[Listed]>, String)>>,
    pub(super) written: OncePerHash<(), 10_000>,
    pub(super) read: OncePerHash<Arc<[Listed]>, 64>,
}

impl Workspaces {
    /// The decisions of one lane share one allocation, so its address finds the hash.
    pub(super) fn hash(&self, workspace: &Arc<[Listed]>) -> String {
        let address = Arc::downgrade(workspace);
        let mut hashed = self.hashed.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, hash)) = hashed.iter().find(|(known, _)| known.ptr_eq(&address)) {
            return hash.clone();
        }
        // The hash is of the packed bytes, so that two writers of one key always write the same parts.
        let hash = hex::encode(&Sha256::digest(pack(workspace))[..HASH_BYTES]);
        hashed.retain(|(known, _)| known.strong_count() > 0);
        hashed.push((address, hash.clone()));
        hash
    }
}

#[derive(Debug, Default)]
pub(crate) struct Memory {
    /// How many it has recorded, which orders those of one millisecond.
    pub(super) recorded: AtomicU64,
    pub(super) retention: Option<Duration>,
    pub(super) workspaces: Workspaces,
}
