//! The league, and how far into the decisions its evidence reaches.
//!
//! Both change in one transaction, on the condition that nobody else has changed them. So each decision is counted
//! exactly once, however trainers crash or overlap.

use aws::{Attribute, Consistency, Key, Tried, Write};
use learning::{Contender, League, LearnedRules, Lesson, Model, Pin, Report, Seats, Standing};
use placement::Time;
use serde::{Deserialize, Serialize};

use super::{item, new_model, padded};
use crate::decisions::Position;
use crate::{BODY, Store, StoreError, contended};

const LEARNING: &str = "learning";
const REVISION: &str = "revision";

fn state_key() -> Key {
    Key::new(LEARNING, "state")
}

/// Apart from the state, so that an operator never loses a race with a trainer.
fn pin_key() -> Key {
    Key::new(LEARNING, "pin")
}

/// How far `train` has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// When the newest decision that has been counted was made.
    pub as_of: Option<Time>,
    /// How many examples the lessons hold.
    pub examples: usize,
    /// When a model was last tried for, and how many examples there were then.
    pub last_training: Option<(Time, usize)>,
    /// Since when SuperPipeline has not said how the next runs ended.
    pub stalled_since: Option<Time>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct State {
    generation: u32,
    through: Option<String>,
    progress: Progress,
    seats: Seats,
}

/// The league as it was read, to be changed and saved.
#[derive(Clone, Debug, Default)]
pub struct Ledger {
    /// The seats, the pin, and the contenders that have been read.
    pub league: League,
    /// How far `train` has come.
    pub progress: Progress,
    pub(super) through: Option<Position>,
    /// Starting afresh raises it, which leaves all evidence and lessons behind in one write.
    pub(super) generation: u32,
    revision: u64,
}

impl Ledger {
    /// The newest decision that has been counted.
    pub fn through(&self) -> Option<Position> {
        self.through
    }

    pub(super) fn lessons_partition(&self) -> String {
        format!("lessons#{}", self.generation)
    }

    /// Where the lessons up to decision `last` are.
    fn lessons_key(&self, last: Position) -> Key {
        Key::new(self.lessons_partition(), last.to_string())
    }

    fn contender_key(&self, version: u32) -> Key {
        Key::new(
            LEARNING,
            format!("contender#{}#{}", self.generation, padded(version)),
        )
    }
}

impl Store {
    /// The ledger, with the contenders of its seats and its pin.
    pub async fn ledger(&self) -> Result<Ledger, StoreError> {
        let mut items = self
            .table
            .get_many([state_key(), pin_key()], Consistency::Strong)
            .await?;
        let [state, pin] =
            [state_key(), pin_key()].map(|key| items.remove(&key).unwrap_or_default());
        let State {
            generation,
            through,
            progress,
            seats,
        } = state.optional_json(BODY)?.unwrap_or_default();
        let through = through.map(|text| text.parse()).transpose();
        let pin: Option<Pin> = pin.optional_json(BODY)?;
        let mut ledger = Ledger {
            league: League {
                seats,
                pin,
                ..League::default()
            },
            progress,
            through: through
                .map_err(|error| StoreError::new(format!("read item {}", state_key()), error))?,
            generation,
            revision: state.number(REVISION).unwrap_or_default(),
        };
        self.add_contenders(
            &mut ledger,
            seats.versions().chain(pin.and_then(Pin::version)).collect(),
        )
        .await?;
        Ok(ledger)
    }

    /// Reads those of `versions` that the ledger lacks. A version with no model is passed over.
    pub async fn add_contenders(
        &self,
        ledger: &mut Ledger,
        mut versions: Vec<u32>,
    ) -> Result<(), StoreError> {
        versions.retain(|version| !ledger.league.contenders.contains_key(version));
        versions.sort_unstable();
        versions.dedup();
        let keys: Vec<_> = versions
            .iter()
            .map(|version| ledger.contender_key(*version))
            .collect();
        let items = self
            .table
            .get_many(keys.clone(), Consistency::Strong)
            .await?;
        for (version, key) in versions.into_iter().zip(keys) {
            let is_challenger = ledger.league.seats.challenger == Some(version);
            let standing = if is_challenger {
                Standing::Challenger
            } else {
                Standing::Retired
            };
            let contender = match items.get(&key) {
                Some(item) => Some(item.json(BODY)?),
                None => self
                    .model(version)
                    .await?
                    .map(|model| Contender::new(&model, standing)),
            };
            ledger
                .league
                .contenders
                .extend(contender.map(|contender| (version, contender)));
        }
        Ok(())
    }

    /// Saves the ledger. `false` means that another writer came first, and that it must be read again.
    pub async fn save_ledger(&self, ledger: &mut Ledger) -> Result<bool, StoreError> {
        self.save_ledger_with(ledger, Vec::new()).await
    }

    /// Saves the ledger, which has now counted every decision up to `through`, and their lessons.
    pub async fn save_lessons(
        &self,
        ledger: &mut Ledger,
        through: Position,
        lessons: &[Lesson],
    ) -> Result<bool, StoreError> {
        ledger.through = Some(through);
        ledger.progress.examples += lessons
            .iter()
            .filter(|lesson| lesson.example.is_some())
            .count();
        let chunk =
            (!lessons.is_empty()).then(|| Write::put(item(&ledger.lessons_key(through), &lessons)));
        self.save_ledger_with(ledger, Vec::from_iter(chunk)).await
    }

    /// Saves the ledger with `model` as its challenger.
    pub async fn save_model(&self, ledger: &mut Ledger, model: &Model) -> Result<bool, StoreError> {
        ledger.league.admit(model);
        self.save_ledger_with(ledger, new_model(model)).await
    }

    async fn save_ledger_with(
        &self,
        ledger: &mut Ledger,
        mut writes: Vec<Write>,
    ) -> Result<bool, StoreError> {
        let state = State {
            generation: ledger.generation,
            through: ledger.through.map(|position| position.to_string()),
            progress: ledger.progress,
            seats: ledger.league.seats,
        };
        let read = (ledger.revision > 0).then(|| Attribute::number(ledger.revision));
        let next =
            item(&state_key(), &state).with(REVISION, Attribute::number(ledger.revision + 1));
        writes.push(Write::put(next).only_if_unchanged(REVISION, read));
        let contenders = ledger.league.contenders.values();
        writes.extend(contenders.map(|contender| {
            Write::put(item(&ledger.contender_key(contender.version), contender))
        }));
        let saved = self.table.transact(writes).await?.is_applied();
        ledger.revision += u64::from(saved);
        Ok(saved)
    }

    /// Has `train` read all decisions again, as it must after an import. The newest model is the challenger again.
    pub async fn relearn(&self) -> Result<(), StoreError> {
        let attempt = |()| async {
            let Ledger {
                generation,
                revision,
                ..
            } = self.ledger().await?;
            let newest = self
                .models(None, 1)
                .await?
                .first()
                .map(|model| model.version);
            let league = League {
                seats: Seats {
                    champion: None,
                    challenger: newest,
                    newest,
                },
                ..League::default()
            };
            let mut fresh = Ledger {
                league,
                generation: generation + 1,
                revision,
                ..Ledger::default()
            };
            if self.save_ledger(&mut fresh).await? {
                Ok(Tried::Done(()))
            } else {
                Ok(Tried::Again(()))
            }
        };
        let saved = self.table.retry_races((), attempt).await?;
        saved.ok_or_else(|| contended("start learning afresh"))
    }

    /// Sets the operator's pin, or clears it.
    pub async fn set_pin(&self, pin: Option<Pin>) -> Result<(), StoreError> {
        let write = pin.map_or_else(
            || Write::delete(&pin_key()),
            |pin| Write::put(item(&pin_key(), &pin)),
        );
        self.table.write(write).await.map(drop)
    }

    /// All that is known of how `model` does. It reads sums, and no decision.
    pub async fn model_report(
        &self,
        model: &Model,
        rules: &LearnedRules,
    ) -> Result<Report, StoreError> {
        let mut ledger = self.ledger().await?;
        self.add_contenders(&mut ledger, vec![model.version])
            .await?;
        Ok(ledger.league.report(model, ledger.progress.as_of, rules))
    }
}
