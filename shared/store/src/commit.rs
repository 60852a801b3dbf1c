//! The commit: the one transaction on which one live hold per agent rests.

use aws::{Write, Written};
use placement::{Change, Version};

use crate::states::{agent_key, card_key, if_unchanged, put_state, version_of};
use crate::{Store, StoreError, decisions};

/// What became of a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Committed {
    /// It is stored, and its states now have this version.
    Stored(Version),
    /// Nothing is stored: the card's state had changed since it was read.
    LostCard,
    /// Nothing is stored: an agent's state had changed, though the card's had not.
    LostAgent,
}

impl Store {
    /// Stores all of `change` or none of it. After an error, either may have happened.
    pub async fn commit(&self, change: &Change) -> Result<Committed, StoreError> {
        let number = self.chance.draw();
        let card = card_key(&change.card);
        let mut writes = vec![match change.state.is_empty() {
            true => if_unchanged(Write::delete(&card), change.state.version),
            false => put_state(&card, &change.state, change.state.version, number),
        }];
        writes.extend(
            change
                .agents
                .iter()
                .map(|(id, state)| put_state(&agent_key(id), state, state.version, number)),
        );
        writes.extend(
            change
                .settled
                .iter()
                .map(|(id, settlement)| decisions::settle(id, settlement)),
        );
        let recorded = match &change.decision {
            Some((decision, candidates)) => Some(self.new_decision(decision, candidates).await?),
            None => None,
        };
        writes.extend(recorded.iter().map(|decision| decision.write.clone()));

        let version = Version::Written(number);
        let Written::Refused(refusals) = self.table.transact(writes).await? else {
            return Ok(Committed::Stored(version));
        };
        // A write whose reply was lost is sent again, and then meets itself.
        if refusals
            .iter()
            .filter_map(|(_, met)| met.as_ref())
            .any(|met| version_of(met) == version)
        {
            return Ok(Committed::Stored(version));
        }
        if let Some(decision) = recorded {
            self.abandon(decision).await;
        }
        Ok(if refusals.iter().any(|(position, _)| *position == 0) {
            Committed::LostCard
        } else {
            Committed::LostAgent
        })
    }
}
