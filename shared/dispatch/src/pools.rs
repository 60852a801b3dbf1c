//! The second half of a board's read: the agents of the cards that are due, and the runs of those claimed.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use itertools::Itertools;
use placement::{AgentId, BoardId, CardId, CardRef, Eligibility, NotReady, Pool, Signals, Stage};
use store::StoreError;
use store::notes::BoardCache;
use suite::SuiteError;

use crate::fetch::Fetcher;
use crate::pass::Mode;
use crate::read::Reading;
use crate::signals::HISTORY_MAX_AGE;

/// The roster's probe can take 5 s. A hold that is about to end moves on the cached roster instead.
const MOVE_PATIENCE: Duration = Duration::from_millis(1500);
/// A pool's eligibility is asked through its next card when one fails, but only this often.
const FAILED_READS_A_POOL: usize = 2;
/// `activeAt` is rewritten at most this often.
const ACTIVITY_NOTED_EVERY: Duration = Duration::from_mins(2);

/// Cards with one stage and grant, which one eligibility answer serves.
struct Group {
    stage: Stage,
    cards: Vec<CardId>,
    answers: BTreeMap<CardId, Result<Eligibility, SuiteError>>,
}

impl Group {
    /// An answer that holds for the whole group.
    fn eligibility(&self) -> Option<&Eligibility> {
        let answers = self
            .cards
            .iter()
            .filter_map(|card| self.answers.get(card)?.as_ref().ok());
        answers
            .into_iter()
            .find(|answer| answer.reasons.is_empty() && answer.stage == self.stage.key)
    }

    /// Asks card by card until an answer holds for the rest, or shows that none will.
    async fn ask(&mut self, fetcher: &Fetcher<'_>, board: &BoardId) {
        for card in self.cards.clone() {
            let failures = self
                .answers
                .values()
                .filter(|answer| answer.as_ref().is_err_and(|error| !error.is_gone()));
            if self.eligibility().is_some()
                || self.obstacle().is_some()
                || failures.count() >= FAILED_READS_A_POOL
            {
                return;
            }
            if let Entry::Vacant(unasked) = self.answers.entry(card) {
                let card = CardRef::new(board, unasked.key());
                unasked.insert(
                    fetcher
                        .ask(fetcher.dispatcher.suite.eligibility(&card))
                        .await
                        .0,
                );
            }
        }
    }

    /// What keeps every card of the group from being claimed.
    fn obstacle(&self) -> Option<NotReady> {
        let answers = self
            .answers
            .values()
            .flatten()
            .filter(|answer| answer.stage == self.stage.key);
        answers
            .filter_map(not_ready)
            .find(|why| matches!(why, NotReady::OverBudget | NotReady::NotALane))
    }
}

fn not_ready(answer: &Eligibility) -> Option<NotReady> {
    Some(match answer.reasons.first()?.as_str() {
        "board_over_budget" => NotReady::OverBudget,
        "stage_not_agent_claimable" => NotReady::NotALane,
        "card_held_back" => NotReady::HeldBack,
        // This includes `card_not_ready`: a claim since the card was read, which the next read will show.
        _ => NotReady::NotClaimable,
    })
}

impl Reading<'_> {
    /// Reads whatever the cards that were seen turn out to need.
    pub async fn complete(&mut self) -> Result<(), StoreError> {
        let mut groups = self.groups();
        self.read_for(&mut groups).await?;
        let (mut members, mut has_pool) = (Vec::new(), false);
        for group in &groups {
            let pool = self.pool_of(group).await;
            members.extend(pool.iter().flat_map(|pool| pool.member_ids().cloned()));
            self.hand_out(group, pool.as_ref());
            has_pool |= pool.is_some();
        }
        if has_pool {
            let (now, notes) = (self.fetcher.now(), &mut self.read.notes);
            notes.members = members.into_iter().sorted().dedup().collect();
            notes.active_at = notes
                .active_at
                .filter(|at| now.since(*at) < ACTIVITY_NOTED_EVERY)
                .or(Some(now));
        }
        let unread = self.unread_agents(has_pool);
        self.agents
            .extend(self.fetcher.dispatcher.store.agents(&unread).await?);
        Ok(())
    }

    fn groups(&mut self) -> Vec<Group> {
        let (now, explaining) = (self.fetcher.now(), self.fetcher.mode == Mode::Explain);
        let mut groups = BTreeMap::new();
        for (id, seen) in self
            .cards
            .iter()
            .filter(|(_, seen)| seen.needs_pool(now) || explaining && seen.not_ready.is_none())
        {
            let Some((card, stage)) = seen
                .card()
                .and_then(|card| Some((card, self.stage_of(card)?)))
            else {
                continue;
            };
            let new = || Group {
                stage: stage.clone(),
                cards: Vec::new(),
                answers: BTreeMap::new(),
            };
            groups
                .entry((&card.stage, &card.grant))
                .or_insert_with(new)
                .cards
                .push(id.clone());
        }
        let mut groups = groups.into_values().collect_vec();
        for group in &mut groups {
            group.answers = group
                .cards
                .iter()
                .filter_map(|card| self.eligibility.remove_entry(card))
                .collect();
        }
        groups
    }

    /// The agents that a change may write, and, if `with_members`, those that may be chosen.
    fn unread_agents(&self, with_members: bool) -> Vec<AgentId> {
        let with_holds = self
            .cards
            .values()
            .filter(|seen| !seen.state.open.is_empty());
        let involved = with_holds.flat_map(|seen| {
            seen.state
                .open
                .iter()
                .map(|open| &open.agent)
                .chain(seen.card().and_then(|card| card.last_agent.as_ref()))
        });
        let members = self.read.notes.members.iter().filter(|_| with_members);
        involved
            .chain(members)
            .filter(|agent| !self.agents.contains_key(*agent))
            .cloned()
            .collect()
    }

    /// One more round trip, for all that is still missing.
    async fn read_for(&mut self, groups: &mut [Group]) -> Result<(), StoreError> {
        let (fetcher, now, unread) = (
            self.fetcher,
            self.fetcher.now(),
            self.unread_agents(!groups.is_empty()),
        );
        let held = groups
            .iter()
            .flat_map(|group| &group.cards)
            .filter_map(|card| self.cards[card].shown_hold())
            .collect_vec();
        // Only a fresh look can tell a no-show from an agent that is busy elsewhere.
        let oldest = if held.is_empty() {
            self.oldest_load()
        } else {
            fetcher.started_at
        };
        let must_move = held.iter().any(|open| open.move_at() <= now);
        let stages = groups.iter().map(|group| group.stage.clone()).collect_vec();
        let (
            id,
            BoardCache {
                roster,
                history,
                eligibility,
                ..
            },
        ) = (&self.id, &mut self.read.notes);

        let roster = async {
            let can_do_without = must_move && roster.since(fetcher.oldest_cache()).is_some();
            let patience = if can_do_without {
                MOVE_PATIENCE
            } else {
                Duration::MAX
            };
            tokio::time::timeout(patience, fetcher.refresh_roster(id, roster, oldest))
                .await
                .ok();
        };
        let signals = async {
            if !stages.is_empty() {
                let history = fetcher.refresh_history(
                    id,
                    history,
                    &stages,
                    fetcher.started_at - HISTORY_MAX_AGE,
                );
                futures::join!(roster, history, fetcher.refresh_workspace(&stages, oldest));
            }
        };
        let may_ask = !fetcher.is_backing_off(eligibility);
        let asks = groups
            .iter_mut()
            .filter(|_| may_ask)
            .map(|group| group.ask(fetcher, id))
            .collect_vec();
        let mut runs = Vec::new();
        for (card, seen) in self.cards.iter_mut().filter(|(_, seen)| seen.needs_runs()) {
            runs.push(async move {
                let (answer, _) =
                    fetcher.ask(fetcher.dispatcher.suite.attempts(&CardRef::new(id, card))).await;
                seen.runs = answer
                    .inspect_err(
                        |error| tracing::warn!(board = %id, %card, "loop: {id} {card} unread: {error}"),
                    )
                    .ok();
                seen.runs.is_none().then(|| card.clone())
            });
        }
        let (agents, unsettled, ..) = futures::join!(
            fetcher.dispatcher.store.agents(&unread),
            join_all(runs),
            join_all(asks),
            signals
        );

        let answers = groups.iter().flat_map(|group| group.answers.values());
        match answers
            .filter(|answer| !answer.as_ref().is_err_and(SuiteError::is_gone))
            .min_by_key(|answer| answer.is_err())
        {
            Some(Err(error)) => fetcher.note_failure(eligibility, id, error),
            Some(Ok(_)) => eligibility.failure = None,
            None => {}
        }
        self.unfinished.extend(unsettled.into_iter().flatten());
        self.agents.extend(agents?);
        Ok(())
    }

    async fn pool_of(&mut self, group: &Group) -> Option<Arc<Pool>> {
        let (fetcher, notes, stage) = (self.fetcher, &mut self.read.notes, &group.stage);
        let (rules, oldest) = (
            &fetcher.dispatcher.settings.pass.rules,
            fetcher.oldest_cache(),
        );
        let history = notes
            .history
            .get(&stage.key)
            .and_then(|cached| cached.since(fetcher.started_at - HISTORY_MAX_AGE));
        let signals = Signals {
            roster: notes
                .roster
                .since(oldest)
                .map(|(rows, at)| (rows.as_slice(), at))?,
            load: fetcher.direct_loads(),
            stations: fetcher.stations(),
            history: history.map(|(history, _)| history),
        };
        let mut pool = Pool::new(stage, group.eligibility()?, signals, rules, fetcher.now());
        pool.share_workspace(&mut fetcher.workspaces());
        if rules.policy {
            let (answers, subjects) = (
                notes.policy.entry(stage.key.clone()).or_default(),
                pool.policy_subjects().cloned().collect(),
            );
            let fresh_from = if self.read.whole {
                fetcher.started_at
            } else {
                oldest
            };
            fetcher
                .refresh_policy(
                    (&self.id, stage, group.cards.first()),
                    answers,
                    subjects,
                    fresh_from,
                )
                .await;
            let answer = |subject: &_| {
                answers
                    .get(subject)?
                    .since(oldest)
                    .map(|(answer, _)| answer.clone())
            };
            pool.apply_policy(answer, fetcher.workspace_cache().has_no_policy);
        }
        Some(Arc::new(pool))
    }

    /// Gives each card of `group` its pool, unless its own answer shows that it has changed since it was read.
    fn hand_out(&mut self, group: &Group, pool: Option<&Arc<Pool>>) {
        let obstacle = group.obstacle();
        for card in &group.cards {
            let Some(seen) = self.cards.get_mut(card) else {
                continue;
            };
            let own = group
                .answers
                .get(card)
                .and_then(|answer| answer.as_ref().ok());
            seen.not_ready = own.and_then(not_ready).or(obstacle);
            let was_held = seen.card().is_some_and(|card| card.hold.is_some());
            let has_changed =
                own.is_some_and(|own| own.stage != group.stage.key || own.reserved && !was_held);
            if seen.not_ready.is_none() && !has_changed {
                seen.pool = pool.cloned();
                self.unfinished.extend(pool.is_none().then(|| card.clone()));
            }
        }
    }
}
