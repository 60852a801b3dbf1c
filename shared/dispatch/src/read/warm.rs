//! What a pass over a whole board reads once its holds are out: probes of what was failing, and warm caches.

use std::time::Duration;

use placement::{CandidateSet, CardId, CardRef, Time};
use store::cache::BoardCache;
use store::health::{Closure, Dependency};
use suite::SuiteError;

use super::pools::ROSTER_OVERDUE_AFTER;
use super::reader::Reader;
use super::signals::{HISTORY_MAX_AGE, Need};
use crate::budget::Priority;
use crate::pass_state::BoardRead;
use crate::records::has_benched_agent;

/// The sweep keeps a board's caches warm for this long after it was active or opted in.
const WARM_FOR: Duration = Duration::from_mins(10);

impl BoardRead {
    pub fn is_warm(&self, now: Time) -> bool {
        let active_at = self
            .cache
            .active_at
            .unwrap_or_default()
            .max(self.board.updated_at);
        self.placing && now.since(active_at) < WARM_FOR
    }

    fn closure(&self) -> Option<Closure> {
        self.stored.window.closed.map(|(closure, _)| closure)
    }

    fn wants_probe(&self, dependency: &Dependency) -> bool {
        let is_in_doubt =
            self.monitor.was_failing(dependency) || self.closure() == Some(Closure::Failing);
        is_in_doubt && !self.monitor.was_tried(dependency)
    }
}

/// That a card is gone is a good answer from a service that works.
fn answered<T>(answer: Result<T, SuiteError>) -> Result<(), SuiteError> {
    match answer {
        Err(error) if !error.is_gone() => Err(error),
        _ => Ok(()),
    }
}

impl Reader<'_> {
    /// Tries again whatever was failing, and refreshes what would be too old for a `card.ready` before the next sweep.
    pub async fn probe_and_warm(&self, read: &mut BoardRead) {
        self.probe_card_reads(read).await;
        let roster_need = self.roster_need(read);
        let settings = self.sources.settings();
        // Agents off the roster are candidates too, so only their load can show that a board has enough again.
        let counts_loads =
            settings.rules.candidates == CandidateSet::All && read.closure().is_some();
        let wants_signals =
            read.is_warm(self.now()) || !read.stored.health.failures.is_empty() || counts_loads;
        let id = &read.board.board_id;
        let monitor = &read.monitor;
        let lanes = read.cache.lanes();
        let BoardCache {
            roster,
            history,
            policy,
            ..
        } = &mut read.cache;
        history.retain(|key, _| lanes.iter().any(|lane| lane.key == *key));
        policy.retain(|key, _| settings.rules.policy && lanes.iter().any(|lane| lane.key == *key));

        let read_roster = async {
            if let Some(need) = roster_need {
                self.refresh_roster(id, monitor, roster, need).await;
            }
        };
        let read_signals = async {
            if wants_signals {
                let oldest_history =
                    self.started_at - HISTORY_MAX_AGE.saturating_sub(2 * settings.sweep_every);
                let need = Need {
                    oldest: self.started_at,
                    priority: Priority::Background,
                };
                futures::join!(
                    self.refresh_history(id, monitor, history, &lanes, oldest_history),
                    self.refresh_workspace(monitor, &lanes, need)
                );
            }
        };
        futures::join!(read_roster, read_signals);
        if !wants_signals || !settings.rules.policy {
            return;
        }
        for lane in &lanes {
            let answers = policy.entry(lane.key.clone()).or_default();
            answers.retain(|_, answer| answer.since(self.oldest_cache()).is_some());
            let enabled = roster
                .last()
                .into_iter()
                .flatten()
                .filter(|row| row.enabled);
            let subjects = enabled.map(|row| row.principal_id.clone()).collect();
            self.refresh_policy(
                (id, lane, None),
                monitor,
                answers,
                subjects,
                self.started_at,
            )
            .await;
        }
    }

    fn roster_need(&self, read: &BoardRead) -> Option<Need> {
        let now = Need {
            oldest: self.started_at,
            priority: Priority::Overdue,
        };
        let is_reopening = read.stored.window.good_probes > 0;
        if read.wants_probe(&Dependency::Roster) || is_reopening {
            return Some(now);
        }
        let warming = Need {
            priority: Priority::Background,
            ..now
        };
        let candidates = self.sources.settings().rules.candidates;
        if !read.is_full && has_benched_agent(&read.cache, candidates) {
            return Some(warming);
        }
        match (read.is_full, read.is_warm(self.now()), read.closure()) {
            // Only a new row could change anything here, so a look each minute is enough.
            (true, ..) | (_, false, Some(Closure::FewCandidates)) => Some(Need {
                oldest: self.started_at - ROSTER_OVERDUE_AFTER,
                ..warming
            }),
            (_, true, _) => Some(warming),
            (_, false, _) => None,
        }
    }

    /// A closed window leaves no card waiting, so the reads that need a card are tried with any one.
    async fn probe_card_reads(&self, read: &BoardRead) {
        let card = CardRef::new(
            &read.board.board_id,
            read.sample_card.as_ref().unwrap_or(&CardId::from(0)),
        );
        let monitor = &read.monitor;
        let is_wanted =
            |dependency| read.wants_probe(&dependency) && monitor.may_try(&dependency, self.now());
        let cards = async {
            if is_wanted(Dependency::Cards) {
                monitor.note(
                    Dependency::Cards,
                    answered(self.sources.card(&card).await.0),
                    self.now(),
                );
            }
        };
        let eligibility = async {
            if is_wanted(Dependency::Eligibility) {
                monitor.note(
                    Dependency::Eligibility,
                    answered(self.sources.eligibility(&card).await.0),
                    self.now(),
                );
            }
        };
        futures::join!(cards, eligibility);
    }
}
