//! What a warm function remembers of a board.

use advice::Digest;
use placement::Time;

/// The decisions of one board that have been read.
#[derive(Debug, Default)]
pub(crate) struct BoardMemory {
    pub(crate) digest: Digest,
    /// Every decision before this is in the digest, or too old for it.
    pub(crate) complete_to: Time,
}
