//! The list of all agents that a decision saw. Many see the same, so it is stored once, by its content.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use placement::Listed;
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

use super::blobs;
use crate::{Store, StoreError};

const HASH_BYTES: usize = 16;

/// Work that is done once per hash, however many ask at once. Past `CAPACITY` hashes it starts afresh.
#[derive(Debug, Default)]
struct OncePerHash<T, const CAPACITY: usize>(Mutex<HashMap<String, Arc<OnceCell<T>>>>);

impl<T, const CAPACITY: usize> OncePerHash<T, CAPACITY> {
    fn cell(&self, hash: &str) -> Arc<OnceCell<T>> {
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
    hashed: Mutex<Vec<(Weak<[Listed]>, String)>>,
    written: OncePerHash<(), 10_000>,
    read: OncePerHash<Arc<[Listed]>, 64>,
}

impl Workspaces {
    /// The decisions of one lane share one allocation, so its address finds the hash.
    fn hash(&self, workspace: &Arc<[Listed]>) -> String {
        let address = Arc::downgrade(workspace);
        let mut hashed = self.hashed.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, hash)) = hashed.iter().find(|(known, _)| known.ptr_eq(&address)) {
            return hash.clone();
        }
        // The hash is of the packed bytes, so that two writers of one key always write the same parts.
        let hash = hex::encode(&Sha256::digest(blobs::pack(workspace))[..HASH_BYTES]);
        hashed.retain(|(known, _)| known.strong_count() > 0);
        hashed.push((address, hash.clone()));
        hash
    }
}

fn partition(hash: &str) -> String {
    format!("workspace#{hash}")
}

impl Store {
    /// Sees that `workspace` is stored, and returns its hash.
    pub(super) async fn share_workspace(
        &self,
        workspace: &Arc<[Listed]>,
    ) -> Result<String, StoreError> {
        let known = &self.decisions.workspaces;
        let hash = known.hash(workspace);
        let write = || {
            Box::pin(
                self.table
                    .put_many(blobs::parts(&partition(&hash), &blobs::pack(workspace))),
            )
        };
        known.written.cell(&hash).get_or_try_init(write).await?;
        Ok(hash)
    }

    pub(super) async fn workspace(&self, hash: &str) -> Result<Arc<[Listed]>, StoreError> {
        let partition = partition(hash);
        let cell = self.decisions.workspaces.read.cell(hash);
        cell.get_or_try_init(|| self.read_blob(&partition))
            .await
            .cloned()
    }
}
