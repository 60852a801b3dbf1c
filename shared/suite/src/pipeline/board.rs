//! Reading a board. Its snapshot holds every card that it ever had, so only those that matter are kept.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use placement::{BoardId, BoardSnapshot, Card, CardId, NotReady, Stage, Time};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::snapshot::{CardRow, StageRow};
use crate::call::Call;
use crate::json_stream::{JsonStream, Mismatch};
use crate::lenient::warn_of_skipped;
use crate::{MAX_SNAPSHOT_BYTES, Suite, SuiteError};

/// Which cards of a snapshot to keep. The default keeps none.
#[derive(Clone, Debug, Default)]
pub struct Keep {
    /// Those that are ready or held.
    pub live: bool,
    /// These, whatever their state.
    pub named: HashSet<CardId>,
    /// So many of the newest that have had a run, as [`BoardSnapshot::past`].
    pub past: usize,
}

impl Keep {
    /// The cards that are ready or held.
    pub fn live() -> Self {
        Self {
            live: true,
            ..Self::default()
        }
    }

    fn wants(&self, card: &Card, is_ready: bool) -> bool {
        self.live && (is_ready || card.hold.is_some()) || self.named.contains(&card.id)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Usage {
    over_budget: bool,
}

/// The cards that have been kept so far.
#[derive(Default)]
struct Kept {
    cards: Vec<Card>,
    past: BTreeMap<Reverse<(Option<Time>, CardId)>, Card>,
    unreadable: Vec<CardId>,
}

impl Kept {
    fn offer(&mut self, card: Card, keep: &Keep) {
        if keep.past > 0 && card.attempt_count > 0 {
            let newest_first = Reverse((card.ready_since(), card.id.clone()));
            self.past.insert(newest_first, card.clone());
            if self.past.len() > keep.past {
                self.past.pop_last();
            }
        }
        // The stages may come after the cards, so a card that only its stage could rule out stays for now.
        let may_be_ready = card.not_ready(None) == Some(NotReady::NotALane);
        if keep.wants(&card, may_be_ready) {
            self.cards.push(card);
        }
    }

    fn note_unreadable(&mut self, row: &Mismatch) {
        #[derive(Deserialize)]
        struct Identified {
            id: CardId,
        }
        if let Ok(Identified { id }) = serde_json::from_slice(&row.text) {
            self.unreadable.push(id);
        }
    }
}

impl Suite {
    /// A board, with the cards that `keep` asks for.
    pub async fn board(&self, board: &BoardId, keep: &Keep) -> Result<BoardSnapshot, SuiteError> {
        let call = Call::get("read the board", format!("/v1/boards/{board}"));
        let reply = self.pipeline.open(call, MAX_SNAPSHOT_BYTES).await?;
        read_snapshot(&mut JsonStream::new(reply), keep).await
    }
}

async fn read_snapshot(json: &mut JsonStream, keep: &Keep) -> Result<BoardSnapshot, SuiteError> {
    let mut name = None;
    let mut usage: Option<Usage> = None;
    let mut stages = None;
    let mut kept = None;
    let mut members = json.enter_object().await?;
    while let Some(key) = json.next_key(&mut members).await? {
        match key.as_str() {
            "name" => name = json.value().await?.ok(),
            "usage" => usage = json.value().await?.ok(),
            "stages" => stages = Some(read_stages(json).await?),
            "cards" => kept = Some(read_cards(json, keep).await?),
            _ => json.skip().await?,
        }
    }
    let bytes = json.finish().await?;
    let stages = stages.ok_or_else(|| json.malformed("missing field `stages`"))?;
    let mut kept = kept.ok_or_else(|| json.malformed("missing field `cards`"))?;
    kept.cards.retain(|card| {
        let stage = stages.iter().find(|stage| stage.key == card.stage);
        keep.wants(card, card.not_ready(stage).is_none())
    });
    Ok(BoardSnapshot {
        name,
        stages,
        cards: kept.cards,
        past: kept.past.into_values().collect(),
        unreadable: kept.unreadable,
        over_budget: usage.is_some_and(|usage| usage.over_budget),
        bytes,
    })
}

async fn read_stages(json: &mut JsonStream) -> Result<Vec<Stage>, SuiteError> {
    let mut stages = Vec::new();
    each_row::<StageRow>(json, |row| stages.extend(row.ok().map(Stage::from))).await?;
    Ok(stages)
}

async fn read_cards(json: &mut JsonStream, keep: &Keep) -> Result<Kept, SuiteError> {
    let mut kept = Kept::default();
    each_row::<CardRow>(json, |row| match row {
        Ok(row) => kept.offer(row.into(), keep),
        Err(row) => kept.note_unreadable(row),
    })
    .await?;
    Ok(kept)
}

async fn each_row<T: DeserializeOwned>(
    json: &mut JsonStream,
    mut take: impl FnMut(Result<T, &Mismatch>),
) -> Result<(), SuiteError> {
    let mut skipped = 0;
    let mut first_fault = None;
    let mut rows = json.enter_array().await?;
    while json.has_next(&mut rows).await? {
        match json.value().await? {
            Ok(row) => take(Ok(row)),
            Err(mismatch) => {
                take(Err(&mismatch));
                skipped += 1;
                first_fault.get_or_insert(mismatch.fault);
            }
        }
    }
    warn_of_skipped::<T>(skipped, first_fault);
    Ok(())
}
