//! Limits on how many tokens and opted-in boards there are, which hold when requests race.
//!
//! There is no counter, since an import or an earlier release would not keep one. Instead a request writes a ticket,
//! counts the tickets and then the members, and deletes its ticket only after its own write. Of two requests that
//! race, at least one thus counts the other, as a ticket or as a member.

use std::collections::HashSet;
use std::time::Duration;

use aws::{Item, Key, Query, Write};
use effects::Clock;

use crate::{Store, StoreError};

/// Longer than any request lasts, so only the ticket of one that has died runs out.
const TICKET_LIFE: Duration = Duration::from_secs(35);
const TRIES: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const MEMBER: &str = "member";
const UNTIL: &str = "until";

/// Something of which there may only be so many.
#[derive(Clone, Copy, Debug)]
pub enum Quota {
    /// Named tokens. Checking one reads them all.
    Tokens,
    /// Boards that are opted in.
    Boards,
}

impl Quota {
    /// How many there may be.
    pub const fn limit(self) -> usize {
        match self {
            Self::Tokens => 100,
            Self::Boards => 1_000,
        }
    }

    fn partition(self) -> &'static str {
        match self {
            Self::Tokens => "tickets#tokens",
            Self::Boards => "tickets#boards",
        }
    }
}

enum Room {
    Enough,
    /// There is some, but others are after it too.
    Contested,
    None,
}

impl Store {
    /// Runs `add`, which may make `member` one of those that `quota` counts. If there is no room for it, gives `None`.
    pub async fn within_quota<T>(
        &self,
        quota: Quota,
        member: &str,
        clock: Clock,
        add: impl Future<Output = T>,
    ) -> Result<Option<T>, StoreError> {
        for attempt in 0..TRIES {
            // A key of its own, so that a late delete from an earlier try cannot take this ticket away.
            let key = Key::new(quota.partition(), self.chance.hex(8));
            let until = clock.now() + TICKET_LIFE;
            let ticket = Item::at(&key)
                .with(MEMBER, member)
                .with(UNTIL, until)
                .expiring(until);
            self.table.write(Write::put(ticket)).await?;
            let room = self.room_for(quota, member, clock).await;
            if let Ok(Room::Enough) = room {
                let added = add.await;
                self.return_ticket(&key).await;
                return Ok(Some(added));
            }
            self.return_ticket(&key).await;
            if let Room::None = room? {
                return Ok(None);
            }
            tokio::time::sleep((FIRST_PAUSE * (1 << attempt)).mul_f64(self.chance.draw())).await;
        }
        Err(StoreError::new(
            format!("add {member}"),
            "other requests are after the last free places",
        ))
    }

    async fn room_for(&self, quota: Quota, member: &str, clock: Clock) -> Result<Room, StoreError> {
        let now = clock.now().as_millis();
        let tickets = self
            .table
            .query(&Query::partition(quota.partition()))
            .await?;
        let mut counted = self.members(quota).await?;
        if counted.contains(member) {
            return Ok(Room::Enough);
        }
        if counted.len() >= quota.limit() {
            return Ok(Room::None);
        }
        let live = tickets
            .iter()
            .filter(|ticket| ticket.number(UNTIL) > Some(now));
        counted.extend(live.filter_map(|ticket| ticket.text(MEMBER).map(str::to_owned)));
        Ok(if counted.len() <= quota.limit() {
            Room::Enough
        } else {
            Room::Contested
        })
    }

    async fn members(&self, quota: Quota) -> Result<HashSet<String>, StoreError> {
        Ok(match quota {
            Quota::Tokens => self
                .tokens()
                .await?
                .into_iter()
                .map(|(token, _)| token.name)
                .collect(),
            Quota::Boards => {
                let opted_in = self
                    .boards()
                    .await?
                    .into_iter()
                    .filter(|board| board.enabled);
                opted_in.map(|board| board.board_id.to_string()).collect()
            }
        })
    }

    /// A ticket that stays only takes up a place until it runs out, so this failure is not the request's.
    async fn return_ticket(&self, key: &Key) {
        if let Err(error) = self.table.write(Write::delete(key)).await {
            tracing::warn!("store: a ticket is left to run out: {error}");
        }
    }
}
