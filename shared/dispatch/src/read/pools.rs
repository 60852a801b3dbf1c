//! The second half of a board's read: the agents of the cards that are due, and the runs of those claimed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{OptionFuture, join_all};
use itertools::Itertools;
use placement::{AgentId, CardRef, CardSnapshot, Pool, Signals, Time};
use store::StoreError;
use store::cache::BoardCache;
use store::health::Dependency;

use super::board::BoardReading;
use super::group::{Group, not_ready};
use super::signals::{HISTORY_MAX_AGE, Need};
use crate::budget::Priority;
use crate::monitor::suite_fault;
use crate::{PassOutcome, Purpose};

/// The roster's probe can take 5 s. A hold that is about to end moves on the cached roster instead.
const MOVE_PATIENCE: Duration = Duration::from_millis(1500);
/// `activeAt` is rewritten at most this often.
const ACTIVITY_NOTED_EVERY: Duration = Duration::from_mins(2);
/// A board that has gone without its roster for this long goes ahead of the other boards of a sweep.
pub(super) const ROSTER_OVERDUE_AFTER: Duration = Duration::from_mins(1);
/// When the budget refuses a person a fresh roster, one of this age is still worth showing.
const OLDEST_ROSTER_SHOWN: Duration = Duration::from_mins(10);

impl BoardReading<'_> {
    /// Reads whatever the cards that were seen turn out to need.
    pub async fn complete(&mut self) -> Result<(), StoreError> {
        let mut groups = self.groups();
        self.read_for(&mut groups).await?;
        // A whole board's roster was left unread if it could not have mattered. Eligibility now tells.
        let lacks_roster = !groups.is_empty() && !self.has_asked_for_roster;
        self.read.is_full = lacks_roster && self.is_full(&groups);
        if lacks_roster && !self.read.is_full {
            let need = Need {
                oldest: self.reader.started_at,
                priority: self.priority(false),
            };
            self.reader
                .refresh_roster(
                    &self.id,
                    &self.read.monitor,
                    &mut self.read.cache.roster,
                    need,
                )
                .await;
        }

        let mut members = Vec::new();
        let mut has_pool = false;
        for group in &groups {
            let pool = self.pool_of(group).await;
            members.extend(pool.iter().flat_map(|pool| pool.member_ids().cloned()));
            has_pool |= pool.is_ok();
            self.hand_out(group, &pool);
        }
        if has_pool {
            let now = self.reader.now();
            let cache = &mut self.read.cache;
            cache.members = members.into_iter().sorted().dedup().collect();
            cache.active_at = cache
                .active_at
                .filter(|at| now.since(*at) < ACTIVITY_NOTED_EVERY)
                .or(Some(now));
        }
        let unread = self.unread_agents(has_pool);
        self.agents
            .extend(self.reader.sources.agents(&unread).await?);
        Ok(())
    }

    /// How pressing this board's requests to AgentPod are.
    pub fn priority(&self, has_new_card: bool) -> Priority {
        let purpose = self.reader.purpose;
        let gathers_events = purpose == Purpose::Message && self.read.board.gather_seconds > 0;
        let recent = self
            .read
            .cache
            .roster
            .since(self.reader.started_at - ROSTER_OVERDUE_AFTER);
        if purpose.is_for_a_person() {
            Priority::Reader
        } else if !self.read.whole || gathers_events && has_new_card {
            Priority::Due
        } else if has_new_card || recent.is_none() {
            Priority::Overdue
        } else {
            Priority::Sweep
        }
    }

    fn groups(&mut self) -> Vec<Group> {
        let now = self.reader.now();
        let is_explained =
            |seen: &CardSnapshot| self.reader.purpose == Purpose::Why && seen.not_ready.is_none();
        let mut groups = BTreeMap::new();
        for (id, seen) in &self.cards {
            if (seen.needs_pool(now) || is_explained(seen))
                && let Some(card) = seen.card()
                && let Some(stage) = self.stage_of(card)
            {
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

    fn cards_of<'g>(&'g self, groups: &'g [Group]) -> impl Iterator<Item = &'g CardSnapshot> {
        groups
            .iter()
            .flat_map(|group| &group.cards)
            .map(|card| &self.cards[card])
    }

    /// Whether the agent's lease will outlast the settling of this board's cards.
    fn is_leased(&self, agent: &AgentId) -> bool {
        let lease = self
            .agents
            .get(agent)
            .and_then(|state| state.live_lease(self.reader.now()));
        lease.is_some_and(|lease| {
            let seen = self.cards.get(&lease.card.card_id);
            lease.card.board_id != self.id || seen.is_none_or(|seen| seen.shown_hold().is_some())
        })
    }

    /// Whether the roster is so likely to matter that it is read beside eligibility, which saves a round trip.
    fn needs_roster(&self, groups: &[Group]) -> bool {
        let members = &self.read.cache.members;
        let has_unleased = members.is_empty() || !members.iter().all(|agent| self.is_leased(agent));
        let is_new = |seen: &CardSnapshot| !(seen.state.has_reason() && seen.is_on_same_visit());
        // Only a fresh roster can tell a no-show from an agent that is busy elsewhere.
        self.cards_of(groups)
            .any(|seen| seen.shown_hold().is_some() || has_unleased && is_new(seen))
    }

    /// Whether SuperPipeline or a lease rules out every agent of the cached roster, for every group.
    fn is_full(&self, groups: &[Group]) -> bool {
        let is_full = |group: &Group| {
            let pool = self.bare_pool(group, Time::default());
            group.eligibility().is_none()
                || pool.is_some_and(|pool| !pool.depends_on_roster(|agent| self.is_leased(agent)))
        };
        groups.iter().all(is_full)
    }

    /// The agents that a change may write, and, if `with_members`, those that may be chosen.
    fn unread_agents(&self, with_members: bool) -> Vec<AgentId> {
        let mut agents = Vec::new();
        for seen in self
            .cards
            .values()
            .filter(|seen| seen.state.holds().is_some())
        {
            agents.extend(seen.state.open().map(|open| &open.agent));
            agents.extend(seen.card().and_then(|card| card.last_agent.as_ref()));
        }
        if with_members {
            agents.extend(&self.read.cache.members);
        }
        agents
            .into_iter()
            .filter(|agent| !self.agents.contains_key(*agent))
            .cloned()
            .collect()
    }

    /// One more round trip, for all that is still missing.
    async fn read_for(&mut self, groups: &mut [Group]) -> Result<(), StoreError> {
        let reader = self.reader;
        let now = reader.now();
        let unread = self.unread_agents(!groups.is_empty());
        let held = self
            .cards_of(groups)
            .filter_map(CardSnapshot::shown_hold)
            .collect_vec();
        let must_move = held.iter().any(|open| open.move_at() <= now);
        let oldest = if held.is_empty() {
            self.oldest_load()
        } else {
            reader.started_at
        };
        let needs_roster = self.needs_roster(groups);
        let retries = self.possible_retries(groups);
        let need = Need {
            oldest,
            priority: self.priority(needs_roster),
        };
        self.has_asked_for_roster = needs_roster || !self.read.whole && !groups.is_empty();
        let stages = groups.iter().map(|group| group.stage.clone()).collect_vec();
        let id = &self.id;
        let monitor = &self.read.monitor;
        let BoardCache {
            roster, history, ..
        } = &mut self.read.cache;

        let roster = self.has_asked_for_roster.then(|| {
            let can_do_without = must_move && roster.since(reader.oldest_cache()).is_some();
            let patience = if can_do_without {
                MOVE_PATIENCE
            } else {
                Duration::MAX
            };
            tokio::time::timeout(patience, reader.refresh_roster(id, monitor, roster, need))
        });
        let signals = async {
            if !stages.is_empty() {
                let history = reader.refresh_history(
                    id,
                    monitor,
                    history,
                    &stages,
                    reader.started_at - HISTORY_MAX_AGE,
                );
                futures::join!(history, reader.refresh_workspace(monitor, &stages, need));
            }
        };
        let mut asks = Vec::new();
        if monitor.may_try(&Dependency::Eligibility, now) {
            asks.extend(
                groups
                    .iter_mut()
                    .map(|group| group.ask(&reader.sources, id)),
            );
        }
        let mut runs = Vec::new();
        for (card, seen) in self.cards.iter_mut().filter(|(_, seen)| seen.needs_runs()) {
            runs.push(async move {
                let (answer, _) = reader.sources.attempts(&CardRef::new(id, card)).await;
                seen.runs = monitor.note(Dependency::Attempts, answer, reader.now());
                seen.runs
                    .is_none()
                    .then(|| (card.clone(), monitor.outcome(Dependency::Attempts)))
            });
        }
        let (agents, unsettled, earlier_runs, ..) = futures::join!(
            reader.sources.agents(&unread),
            join_all(runs),
            reader.earlier_runs_of(id, retries, monitor),
            join_all(asks),
            OptionFuture::from(roster),
            signals
        );

        for group in groups.iter() {
            match group.failures().next() {
                Some(error) if !group.is_answered() => {
                    drop(monitor.failed(Dependency::Eligibility, suite_fault(error, reader.now())))
                }
                _ if group.answers.is_empty() => {}
                _ => monitor.worked(Dependency::Eligibility),
            }
        }
        self.failed_cards.extend(unsettled.into_iter().flatten());
        for (card, runs) in earlier_runs {
            self.add_runs(&card, runs);
        }
        self.agents.extend(agents?);
        Ok(())
    }

    /// The group's pool before the policy is asked, if it has its eligibility and a roster from `oldest` or later.
    fn bare_pool(&self, group: &Group, oldest: Time) -> Option<Pool> {
        let reader = self.reader;
        let cache = &self.read.cache;
        let (roster, roster_read_at) = cache.roster.since(oldest)?;
        let history = cache
            .history
            .get(&group.stage.key)
            .and_then(|cached| cached.since(reader.started_at - HISTORY_MAX_AGE));
        let signals = Signals {
            roster: (roster, roster_read_at),
            load: reader.direct_loads(&self.read.monitor),
            stations: reader.stations(),
            history: history.map(|(history, _)| history),
        };
        Some(Pool::new(
            &group.stage,
            group.eligibility()?,
            signals,
            &reader.sources.settings().rules,
            reader.now(),
        ))
    }

    /// The group's pool, or the outcome of its cards for want of one.
    async fn pool_of(&mut self, group: &Group) -> Result<Arc<Pool>, PassOutcome> {
        let reader = self.reader;
        let monitor = &self.read.monitor;
        if group.eligibility().is_none() {
            // If every answer was about a card that has changed since, the next read will show how.
            let has_failed = group.answers.is_empty() || group.failures().next().is_some();
            return Err(if has_failed {
                monitor.outcome(Dependency::Eligibility)
            } else {
                PassOutcome::Contended
            });
        }
        if monitor.is_failing(&Dependency::Roster) {
            return Err(monitor.outcome(Dependency::Roster));
        }
        let oldest_roster = if self.read.is_full {
            Time::default()
        } else if reader.purpose.is_for_a_person() {
            reader
                .oldest_cache()
                .min(reader.started_at - OLDEST_ROSTER_SHOWN)
        } else {
            reader.oldest_cache()
        };
        let mut pool = self
            .bare_pool(group, oldest_roster)
            .ok_or_else(|| monitor.outcome(Dependency::HubBudget))?;
        pool.share_workspace(&mut reader.agent_lists());
        self.rank_by_results(&mut pool);
        if reader.sources.settings().rules.policy {
            let stage = &group.stage;
            let oldest = reader.oldest_cache();
            let answers = self.read.cache.policy.entry(stage.key.clone()).or_default();
            let subjects = pool.policy_subjects().cloned().collect();
            let fresh_from = if self.read.whole {
                reader.started_at
            } else {
                oldest
            };
            reader
                .refresh_policy(
                    (&self.id, stage, group.cards.first()),
                    monitor,
                    answers,
                    subjects,
                    fresh_from,
                )
                .await;
            let answer = |subject: &_| Some(answers.get(subject)?.since(oldest)?.0.clone());
            pool.apply_policy(answer, reader.workspace().has_no_policy);
        }
        Ok(Arc::new(pool))
    }

    /// Gives each card of `group` its pool, unless its own answer shows that it has changed since it was read.
    fn hand_out(&mut self, group: &Group, pool: &Result<Arc<Pool>, PassOutcome>) {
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
            if seen.not_ready.is_some() || has_changed {
                continue;
            }
            match pool {
                Ok(pool) => seen.pool = Some(pool.clone()),
                Err(outcome) => drop(self.failed_cards.insert(card.clone(), outcome.clone())),
            }
        }
    }
}
