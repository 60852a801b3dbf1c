//! The list of all agents that a decision saw. Many see the same, so it is stored once, by its content.

use std::sync::Arc;

use placement::Listed;

use super::blobs;
use super::packing;
use crate::{Store, StoreError};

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
                    .put_many(blobs::parts(&partition(&hash), &packing::pack(workspace))),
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
