//! Learned routing on the placing path: which models to ask, remembered for a few seconds.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use effects::Effects;
use futures::lock::Mutex;
use learning::{Entrant, LearnedRules, Mode, Router, Scorer};
use placement::{Ranker, Time};
use settings::Reader;
use store::{Store, StoreError};

/// A pin, or a gate that opens or closes, takes effect within this long.
const FRESH_FOR: Duration = Duration::from_secs(5);
/// The formula places rather than have a card wait longer than this for a model.
const TIME_LIMIT: Duration = Duration::from_secs(1);

/// The settings of learned routing.
#[derive(Clone, Copy, Debug, Default)]
pub struct LearnedSettings {
    pub rules: LearnedRules,
}

impl LearnedSettings {
    pub fn read(reader: &mut Reader) -> Self {
        let usual = LearnedRules::default();
        let rules = LearnedRules {
            mode: reader.choice("SUPERDISPATCH_LEARNED", usual.mode),
            min_rows: reader.number(
                "SUPERDISPATCH_LEARNED_MIN_ROWS",
                1..=10_000_000,
                usual.min_rows,
            ),
            min_shadow: reader.number(
                "SUPERDISPATCH_LEARNED_MIN_SHADOW",
                1..=1_000_000,
                usual.min_shadow,
            ),
            margin_pct: reader.number(
                "SUPERDISPATCH_LEARNED_MARGIN_PCT",
                0..=100,
                usual.margin_pct,
            ),
            trial_pct: reader.number("SUPERDISPATCH_LEARNED_TRIAL_PCT", 0..=50, usual.trial_pct),
            control_pct: reader.number(
                "SUPERDISPATCH_LEARNED_CONTROL_PCT",
                1..=40,
                usual.control_pct,
            ),
        };
        Self { rules }
    }
}

/// What was last read.
#[derive(Debug, Default)]
struct Known {
    read_at: Option<Time>,
    entrants: Vec<(Entrant, Arc<Scorer>)>,
    /// The state that was last logged.
    logged: String,
}

/// Gives each pass its ranker. Clones share what they have read.
#[derive(Clone, Debug)]
pub(crate) struct Routing {
    rules: LearnedRules,
    known: Arc<Mutex<Known>>,
}

impl Routing {
    pub(crate) fn new(settings: LearnedSettings) -> Self {
        Self {
            rules: settings.rules,
            known: Arc::default(),
        }
    }

    /// `None` leaves every card to the formula, which is also what any fault comes to.
    pub(crate) async fn ranker(
        &self,
        store: &Store,
        effects: &Effects,
    ) -> Option<impl Ranker + Send + Sync + use<>> {
        if self.rules.mode == Mode::Off {
            return None;
        }
        let mut known = self.known.lock().await;
        if known
            .read_at
            .is_none_or(|read_at| effects.clock.now().since(read_at) >= FRESH_FOR)
        {
            let read =
                tokio::time::timeout(TIME_LIMIT, Box::pin(self.refresh(store, &mut known))).await;
            if let Err(error) =
                read.unwrap_or_else(|late| Err(StoreError::new("read the models", late)))
            {
                known.entrants.clear();
                known.log(
                    format!("{}, formula places (no-model)", self.rules.mode),
                    Some(error.to_string()),
                );
            }
            known.read_at = Some(effects.clock.now());
        }
        let chance = effects.chance.clone();
        Router::new(known.entrants.clone(), move || chance.draw())
    }

    async fn refresh(&self, store: &Store, known: &mut Known) -> Result<(), StoreError> {
        let lineup = store.ledger().await?.league.lineup(&self.rules);
        // A model never changes, so each is read once.
        let mut scorers: HashMap<_, _> = known
            .entrants
            .drain(..)
            .map(|(entrant, scorer)| (entrant.version, scorer))
            .collect();
        for entrant in lineup.entrants {
            let scorer = match scorers.remove(&entrant.version) {
                Some(scorer) => scorer,
                None => Arc::new(store.scorer(entrant.version).await?),
            };
            known.entrants.push((entrant, scorer));
        }
        known.log(lineup.summary, lineup.explanation);
        Ok(())
    }
}

impl Known {
    fn log(&mut self, state: String, explanation: Option<String>) {
        if state != self.logged {
            tracing::info!("learned: {state}");
            if let Some(explanation) = explanation {
                tracing::info!("learned: {explanation}");
            }
            self.logged = state;
        }
    }
}
