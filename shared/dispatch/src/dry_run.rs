//! A pass that stops before it applies anything: `plan` and `why`.

use std::time::Duration;

use futures::future::BoxFuture;
use placement::{Action, BoardId, CardRef, Changes, Observation, StageKey, Tier, Time, Why};
use store::StoreError;
use store::health::Dependency;

use crate::budget::RETRY_AFTER;
use crate::pass_state::PassState;
use crate::read::Reader;
use crate::{Dispatcher, PassOutcome, Purpose, Scope};

#[derive(Debug, thiserror::Error)]
pub enum DryRunError {
    /// The card's board was never opted in, or SuperPipeline does not have the card.
    #[error("not found")]
    NotFound,
    /// SuperPipeline does not answer.
    #[error("{0}")]
    Unread(String),
    #[error("too many dry runs, which read from the same services as placing does: try again in {} s", .0.as_secs())]
    OverBudget(Duration),
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Clone, Debug)]
pub struct PlannedCard {
    pub card: CardRef,
    pub title: String,
    pub stage_key: StageKey,
    pub tier: Tier,
    pub action: Action,
}

/// What a sweep would do now.
#[derive(Clone, Debug)]
pub struct PlannedSweep {
    /// The due cards, in their order.
    pub cards: Vec<PlannedCard>,
    /// The boards that could not be read, and why.
    pub unread: Vec<(BoardId, String)>,
    /// When the oldest roster was read that the plan rests on.
    pub roster_read_at: Option<Time>,
}

impl Dispatcher {
    /// What a sweep of one board, or of all, would do now.
    pub fn dry_run(
        &self,
        board: Option<BoardId>,
    ) -> BoxFuture<'_, Result<PlannedSweep, DryRunError>> {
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
            let scope = Scope {
                purpose: Purpose::Plan,
                boards,
                ..Scope::default()
            };
            let (pass, changes) = self.read_and_decide(&scope).await?;
            let planned = |card: &CardRef, tier, action| {
                let seen = pass.snapshot.cards.get(card)?.card()?;
                Some(PlannedCard {
                    card: card.clone(),
                    title: seen.title.clone(),
                    stage_key: seen.stage.clone(),
                    tier,
                    action,
                })
            };
            let steps = changes
                .plan
                .steps
                .iter()
                .filter_map(|step| planned(&step.card, step.tier, step.action.clone()));
            let giving_way = changes.giving_way.iter().filter_map(|card| {
                planned(
                    card,
                    pass.snapshot.cards[card].shown_hold()?.tier,
                    Action::Release,
                )
            });
            let unread = |board: &BoardId| {
                Some((
                    board.clone(),
                    pass.outcomes.of_board(board).cause()?.to_owned(),
                ))
            };
            Ok(PlannedSweep {
                cards: steps.chain(giving_way).collect(),
                unread: scope.boards.iter().filter_map(unread).collect(),
                roster_read_at: oldest_roster(&pass),
            })
        })
    }

    /// Where `card` stands now and why, and when its board's roster was read.
    pub fn why<'a>(
        &'a self,
        card: &'a CardRef,
    ) -> BoxFuture<'a, Result<(Why, Option<Time>), DryRunError>> {
        Box::pin(async move {
            let scope = Scope {
                purpose: Purpose::Why,
                cards: vec![card.clone()],
                ..Scope::default()
            };
            let (pass, changes) = self.read_and_decide(&scope).await?;
            let now = self.now();
            match (pass.snapshot.cards.get(card), pass.outcomes.of_card(card)) {
                (
                    _,
                    PassOutcome::Failed {
                        dependency: Dependency::HubBudget,
                        ..
                    },
                ) => Err(DryRunError::OverBudget(RETRY_AFTER)),
                (None, PassOutcome::Failed { cause, .. }) => {
                    Err(DryRunError::Unread(cause.clone()))
                }
                (Some(seen), _) if seen.observation != Observation::Gone => {
                    let (settled, _) = pass.snapshot.settled(now);
                    let why = settled
                        .why(card, &changes.plan, now)
                        .ok_or(DryRunError::NotFound)?;
                    Ok((why, seen.pool.as_ref().map(|pool| pool.roster_read_at())))
                }
                _ => Err(DryRunError::NotFound),
            }
        })
    }

    /// Only the count of requests is written, so that readers cannot use up what placing needs.
    async fn read_and_decide(&self, scope: &Scope) -> Result<(PassState, Changes), DryRunError> {
        if !self
            .budget
            .allows_reader(scope.boards.len() + scope.cards.len())
            .await
        {
            return Err(DryRunError::OverBudget(RETRY_AFTER));
        }
        let reader = Reader::new(self, scope.purpose);
        let mut pass = PassState::new(self.settings.pass.rules.clone());
        let (read, ranker) = futures::join!(
            reader.read(scope, &mut pass),
            self.routing.ranker(&self.store, &self.effects)
        );
        read?;
        loop {
            let changes = pass.snapshot.decide(&ranker, self.now());
            if changes.to_read.is_empty() {
                return Ok((pass, changes));
            }
            pass.snapshot.note_further_read(&changes);
            reader
                .read_again(&changes.to_read, false, &mut pass)
                .await?;
        }
    }
}

fn oldest_roster(pass: &PassState) -> Option<Time> {
    let pools = pass
        .snapshot
        .cards
        .values()
        .filter_map(|seen| seen.pool.as_ref());
    pools.map(|pool| pool.roster_read_at()).min()
}
