//! The dispatcher: what a pass runs with, and the ways to start one.

use std::time::Duration;

use aws::{Aws, Queue};
use effects::{Effects, Secret};
use futures::future::BoxFuture;
use placement::{Action, Board, BoardId, CardRef, Observation, StageKey, Tier, Why};
use settings::{BadSettings, Environment, Metrics, Reader, ServiceSetting, SuiteSettings};
use store::{Store, StoreError};
use suite::{Addresses, Service, Suite};
use wire::queue::{Message, Work};

use crate::PassSettings;
use crate::learned::{LearnedSettings, Routing};
use crate::pass::{Mode, Pass, Report, Scope};

/// The settings of everything that runs passes.
#[derive(Clone, Debug)]
pub struct DispatchSettings {
    /// Where the suite is.
    pub suite: SuiteSettings,
    /// How cards are placed.
    pub pass: PassSettings,
    /// Whether and how a model takes part.
    pub learned: LearnedSettings,
    /// How long decisions are kept, if not for ever.
    pub retention: Option<Duration>,
    /// The name of the release that is running.
    pub release: String,
}

impl DispatchSettings {
    /// Reads the settings.
    pub fn read(reader: &mut Reader) -> Self {
        let (suite, pass) = (SuiteSettings::read(reader), PassSettings::read(reader));
        let days = reader.number("SUPERDISPATCH_RETENTION_DAYS", 1..=3650, 0);
        Self {
            suite,
            pass,
            learned: LearnedSettings::read(reader),
            retention: (days > 0).then(|| Duration::from_hours(24 * u64::from(days))),
            release: reader
                .text("SUPERDISPATCH_RELEASE")
                .unwrap_or(settings::VERSION)
                .to_owned(),
        }
    }
}

/// The client of the suite that `settings` describe.
pub fn suite(settings: &SuiteSettings, credential: Secret, effects: &Effects) -> Suite {
    let service = |at: &ServiceSetting| Service {
        url: at.url.clone(),
        audience: at.audience.clone(),
    };
    let addresses = Addresses {
        pipeline: service(&settings.pipeline),
        hub: service(&settings.hub),
        witness: settings.witness.as_ref().map(service),
        accounts_url: settings.accounts_url.clone(),
    };
    Suite::new(addresses, credential, effects)
}

/// A function cannot start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// Its settings are wrong.
    #[error(transparent)]
    Settings(#[from] BadSettings),
    /// Its table cannot be used.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// A card cannot be explained.
#[derive(Debug, thiserror::Error)]
pub enum WhyError {
    /// Its board was never opted in, or SuperPipeline does not have it.
    #[error("not found")]
    NotFound,
    /// SuperPipeline does not answer.
    #[error("{0}")]
    Unread(String),
    /// The table does not answer.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// One card of a dry run.
#[derive(Clone, Debug)]
pub struct PlannedCard {
    /// The card.
    pub card: CardRef,
    /// Its title.
    pub title: String,
    /// Its stage.
    pub stage_key: StageKey,
    /// Its place on its ladder.
    pub tier: Tier,
    /// What would be done with it.
    pub action: Action,
}

/// What a sweep would do now.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The due cards, in their order.
    pub cards: Vec<PlannedCard>,
    /// The boards that could not be read, and why.
    pub unread: Vec<(BoardId, String)>,
}

/// Runs passes. Clones share connections and tokens.
#[derive(Clone, Debug)]
pub struct Dispatcher {
    /// The placement table.
    pub store: Store,
    /// The other services.
    pub suite: Suite,
    /// The card queue.
    pub queue: Queue<Message>,
    /// The settings.
    pub settings: DispatchSettings,
    /// The clock and new ids.
    pub effects: Effects,
    /// Where counts go.
    pub metrics: Metrics,
    pub(crate) routing: Routing,
}

impl Dispatcher {
    /// A dispatcher on `store` and `queue`.
    pub fn new(
        settings: &DispatchSettings,
        credential: Secret,
        store: Store,
        queue: Queue<Message>,
        effects: Effects,
        metrics: Metrics,
    ) -> Self {
        Self {
            store: store.keeping_decisions_for(settings.retention),
            suite: suite(&settings.suite, credential, &effects),
            queue: queue.grouped_by(Message::group),
            settings: settings.clone(),
            effects,
            metrics,
            routing: Routing::new(settings.learned),
        }
    }

    /// The dispatcher of the deployed environment that `environment` names.
    pub async fn on_aws(
        aws: &Aws,
        effects: &Effects,
        environment: &Environment,
    ) -> Result<Self, StartError> {
        let (settings, table, queue, metrics) = environment.read(|reader| {
            let settings = DispatchSettings::read(reader);
            (
                settings,
                settings::table_name(reader),
                settings::card_queue_url(reader),
                Metrics::read(reader),
            )
        })?;
        let store = Store::new(aws.table(&table), effects.chance.clone());
        store.check_format().await?;
        Ok(Self::new(
            &settings,
            aws.secret(&settings.suite.credential),
            store,
            aws.queue(&queue),
            effects.clone(),
            metrics,
        ))
    }

    /// Runs one pass. It fails only if it cannot start: what goes wrong later is in the report.
    pub fn run(&self, scope: Scope) -> BoxFuture<'_, Result<Report, StoreError>> {
        Box::pin(Pass::new(self, Mode::Live).run(scope))
    }

    /// What a sweep of one board, or of all, would do now. It writes nothing, here or upstream.
    pub fn dry_run(&self, board: Option<BoardId>) -> BoxFuture<'_, Result<Plan, StoreError>> {
        Box::pin(async move {
            let boards = match board {
                Some(board) => vec![board],
                None => self
                    .store
                    .boards()
                    .await?
                    .into_iter()
                    .map(|board| board.board_id)
                    .collect(),
            };
            let mut pass = Pass::new(self, Mode::Dry);
            let plan = pass
                .rehearse(Scope {
                    boards,
                    ..Scope::default()
                })
                .await?;
            let view = pass.view();
            let planned = |step: placement::Step| PlannedCard {
                title: view.cards[&step.card]
                    .card()
                    .map(|card| card.title.clone())
                    .unwrap_or_default(),
                card: step.card,
                stage_key: step.stage,
                tier: step.tier,
                action: step.action,
            };
            Ok(Plan {
                cards: plan.steps.into_iter().map(planned).collect(),
                unread: pass.unread_boards(),
            })
        })
    }

    /// Where `card` stands now, and why. It writes nothing, here or upstream.
    pub fn why<'a>(&'a self, card: &'a CardRef) -> BoxFuture<'a, Result<Why, WhyError>> {
        Box::pin(async move {
            let mut pass = Pass::new(self, Mode::Explain);
            let plan = pass
                .rehearse(Scope {
                    cards: vec![card.clone()],
                    ..Scope::default()
                })
                .await?;
            let view = pass.view();
            match (view.cards.get(card), pass.boards.get(&card.board_id)) {
                (None, Some(board)) => {
                    Err(WhyError::Unread(board.trouble.clone().unwrap_or_default()))
                }
                (Some(seen), _) if seen.observation != Observation::Gone => view
                    .why(card, &plan, self.effects.clock.now())
                    .ok_or(WhyError::NotFound),
                _ => Err(WhyError::NotFound),
            }
        })
    }

    /// Makes an operator's change to `board` felt: sets its window now, and queues a pass over it.
    pub async fn sync_board(&self, board: &Board) -> Result<(), StoreError> {
        let (board_id, now) = (board.board_id.clone(), self.effects.clock.now());
        let placing = board.is_placing(self.store.pause().await?.as_ref(), now);
        if let Err(error) = self
            .suite
            .set_window(&board_id, self.window_of(board, placing))
            .await
        {
            tracing::warn!(board = %board_id, "loop: {board_id} window not set, so the next pass sets it: {error}");
        }
        self.queue
            .send(
                Work::Board {
                    board_id,
                    asked_at: now,
                }
                .into(),
                Duration::ZERO,
            )
            .await
    }

    pub(crate) fn window_of(&self, board: &Board, placing: bool) -> u32 {
        if placing {
            board
                .window_seconds
                .unwrap_or(self.settings.pass.window_seconds)
        } else {
            0
        }
    }
}
