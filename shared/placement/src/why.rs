//! Says where a card stands, in one sentence and as data, and what would change that.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Action, AgentId, Candidate, CardRef, CardSnapshot, DecisionId, Filter, NoChoice, NotReady,
    Phase, Plan, Rationale, Snapshot, StageKey, Tier, Time, Wait,
};

/// A piece of advice names this many agents, and counts the rest.
const AGENTS_NAMED: usize = 5;
const UNKNOWN_CODE: &str = "a later release gave a reason that this one does not know";

/// Where a card stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[expect(missing_docs, reason = "the fields are named as a decision's are")]
pub enum Situation {
    /// We hold it for an agent.
    #[serde(rename_all = "camelCase")]
    Held {
        agent_id: AgentId,
        until: Time,
        tier: Tier,
        decision_id: DecisionId,
    },
    /// It has a hold that no open decision of ours made.
    #[serde(rename_all = "camelCase")]
    HeldByOther { agent_id: AgentId, until: Time },
    /// A write to SuperPipeline is in doubt, until a read ends that or at the latest until `until`.
    InDoubt { until: Time },
    /// The next pass will hold it for this agent.
    #[serde(rename_all = "camelCase")]
    Due { agent_id: AgentId },
    /// It waits. `since` is absent until a pass has seen it wait.
    Waiting { on: Wait, since: Option<Time> },
    /// Its last hold failed, and the next try is at `at`.
    Retrying { at: Time },
    /// We choose nobody. `since` and `decisionId` are absent until a pass has recorded that.
    #[serde(rename_all = "camelCase")]
    LeftToPull {
        reason: NoChoice,
        since: Option<Time>,
        decision_id: Option<DecisionId>,
    },
    /// Nobody can claim it.
    NotReady { why: NotReady },
    /// Its board is not opted in, or is paused.
    NotPlacing,
    /// Its agents could not be read.
    Unread,
}

/// The answer to "why is this card waiting?"
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Why {
    pub card: CardRef,
    pub title: String,
    pub stage_key: StageKey,
    /// Where it stands, in one sentence.
    pub sentence: String,
    /// The same, as data.
    pub state: Situation,
    /// Why its agent won, if it is due, held, or running under a hold that was claimed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rationale: Option<Rationale>,
    /// Each agent's verdict now. Empty if the card is not ready.
    pub agents: Vec<Candidate>,
    /// What would change it.
    pub would_change: Vec<String>,
}

impl Snapshot {
    /// Explains `card`, given the `plan` of this view. `None` if the card was not seen.
    pub fn why(&self, card: &CardRef, plan: &Plan, now: Time) -> Option<Why> {
        let seen = self.cards.get(card)?;
        let step = plan.steps.iter().find(|step| step.card == *card);
        let state = situation(seen, step.map(|step| &step.action), now);
        let rationale = step.and_then(|step| match &step.action {
            Action::Hold {
                agent_id,
                yielded,
                learned,
            } if seen.shown_hold().is_none() => {
                let contest = &step.assessment.contest;
                contest.rationale(agent_id, yielded.as_ref(), learned.as_ref())
            }
            _ => None,
        });
        let assessed = self
            .question(card, now)
            .map(|question| question.assess().candidates);
        let agents: Vec<_> = assessed
            .iter()
            .flat_map(|all| all.iter())
            .map(|agent| agent.into_owned())
            .collect();
        let mut would_change: Vec<_> = state.way_out().into_iter().collect();
        if matches!(
            state,
            Situation::Waiting { .. } | Situation::LeftToPull { .. }
        ) {
            would_change.extend(cures(&agents));
        }
        let (title, stage_key) = seen
            .card()
            .map(|card| (card.title.clone(), card.stage.clone()))?;
        Some(Why {
            card: card.clone(),
            title,
            stage_key,
            sentence: state.sentence(),
            state,
            rationale,
            agents,
            would_change,
        })
    }
}

fn situation(seen: &CardSnapshot, action: Option<&Action>, now: Time) -> Situation {
    let state = &seen.state;
    if let Some(hold) = seen.card().and_then(|card| card.hold.as_ref()) {
        let agent_id = hold.agent_id.clone();
        let until = hold.reserved_until;
        return match seen.shown_hold() {
            Some(open) => Situation::Held {
                agent_id,
                until,
                tier: open.tier,
                decision_id: open.decision.clone(),
            },
            None => Situation::HeldByOther { agent_id, until },
        };
    }
    let left_to_pull = |reason| match &state.phase {
        Phase::Declined {
            reason: recorded,
            decision,
            since,
            ..
        } if *recorded == reason => Situation::LeftToPull {
            reason,
            since: Some(*since),
            decision_id: Some(decision.clone()),
        },
        _ => Situation::LeftToPull {
            reason,
            since: None,
            decision_id: None,
        },
    };
    match action {
        _ if let Some(why) = seen.not_ready => Situation::NotReady { why },
        _ if !seen.placing => Situation::NotPlacing,
        _ if let Some(doubt) = state.doubt() => Situation::InDoubt { until: doubt.until },
        _ if state.is_left_to_pull() => left_to_pull(NoChoice::AnyMatch),
        _ if let Some(at) = state.ladder.retry_at.filter(|at| now < *at) => {
            Situation::Retrying { at }
        }
        Some(Action::Hold { agent_id, .. }) => Situation::Due {
            agent_id: agent_id.clone(),
        },
        Some(Action::Wait(waiting)) => Situation::Waiting {
            on: waiting.on,
            since: state.waiting_since(),
        },
        Some(Action::Decline { reason }) => left_to_pull(*reason),
        Some(Action::Release) | None => Situation::Unread,
    }
}

impl Situation {
    /// The situation in plain words.
    pub fn sentence(&self) -> String {
        match self {
            Self::Held {
                agent_id,
                until,
                tier,
                ..
            } => {
                format!(
                    "Held for {agent_id} until {until} ({} step {}).",
                    tier.name, tier.step
                )
            }
            Self::HeldByOther { agent_id, until } => {
                format!("Held for {agent_id} until {until}, but not by an open decision of ours.")
            }
            Self::InDoubt { until } => {
                format!("A write to SuperPipeline is unconfirmed, until {until} at the latest.")
            }
            Self::Due { agent_id } => format!("Due: the next pass will hold it for {agent_id}."),
            Self::Waiting { on, since } => {
                let since = since
                    .map(|since| format!(" since {since}"))
                    .unwrap_or_default();
                format!("Waiting{since}: {}.", on.in_words())
            }
            Self::Retrying { at } => format!("Its last hold failed, and the next try is at {at}."),
            Self::LeftToPull { reason, .. } => format!("Left to pull: {}.", reason.in_words()),
            Self::NotReady { why } => format!("Not ready: {}.", why.in_words()),
            Self::NotPlacing => "Left to pull: its board is not opted in, or is paused.".to_owned(),
            Self::Unread => "Not placed: its roster or its eligibility cannot be read.".to_owned(),
        }
    }

    fn way_out(&self) -> Option<String> {
        let text = match self {
            Self::Held { agent_id, .. } | Self::HeldByOther { agent_id, .. } => {
                return Some(format!("{agent_id} claims it, or the hold ends."));
            }
            Self::LeftToPull {
                reason: NoChoice::AnyMatch,
                ..
            } => "Any agent pulls it, or it is moved or queued again.",
            Self::LeftToPull {
                reason: NoChoice::OneCandidate,
                ..
            } => "A second agent joins the board's roster.",
            Self::LeftToPull {
                reason: NoChoice::NoCandidates,
                ..
            } => "The workspace gets an agent.",
            Self::NotReady {
                why: NotReady::HeldBack,
            } => "Its blockers and children finish.",
            Self::NotReady {
                why: NotReady::OverBudget,
            } => "The board's budget is raised.",
            Self::NotReady { .. } => "It is queued at a stage that agents work by capability.",
            Self::NotPlacing => "The board is opted in, or resumed.",
            Self::Unread => "The failing read succeeds: the status names it.",
            _ => return None,
        };
        Some(text.to_owned())
    }
}

impl Wait {
    /// Completes "the card waits, because".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Holds => "the agents that could take it hold other cards",
            Self::Load => "the agents that could take it are busy",
            Self::Refusals => "SuperPipeline has just refused the agents that looked fit",
            Self::Policy => "Accounts does not answer, and the policy fails closed",
            Self::Unknown => UNKNOWN_CODE,
        }
    }
}

impl NoChoice {
    /// Completes "nobody was chosen, because".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::NoCandidates => "the workspace has no agents",
            Self::OneCandidate => "the board has one candidate, so there is nothing to choose",
            Self::NoneEligible => "no candidate passes every filter",
            Self::AnyMatch => "its best agents have had their turn",
            Self::Unknown => UNKNOWN_CODE,
        }
    }
}

impl NotReady {
    fn in_words(self) -> &'static str {
        match self {
            Self::Archived => "it is archived",
            Self::Running => "an agent is working on it",
            Self::NotSubmitted => "it is finished, or waits for a person",
            Self::NotALane => "its stage belongs to a person or to one agent",
            Self::HeldBack => "it has an unresolved blocker or an open child",
            Self::OverBudget => "its board has spent its budget",
            Self::NotClaimable => "SuperPipeline lets nobody claim it",
        }
    }
}

/// What it would take for the agents that are nearest to passing, grouped by what they lack.
fn cures(agents: &[Candidate]) -> Vec<String> {
    let rejected = agents
        .iter()
        .filter(|agent| agent.capable != Some(false) && agent.failed().next().is_some());
    let cure = |agent: &Candidate| {
        let failures = agent.filters.iter().filter(|result| !result.passed);
        (
            agent.fails(Filter::Capability),
            agent.failed().count(),
            failures
                .map(|result| cure(result.filter, &result.missing))
                .join(", and "),
        )
    };
    let groups = rejected
        .map(|agent| (cure(agent), agent.agent_id()))
        .into_group_map();
    let sentence = |((.., cure), agents): ((bool, usize, String), Vec<&AgentId>)| {
        let others = agents.len().saturating_sub(AGENTS_NAMED);
        let others = if others > 0 {
            format!(" or one of {others} more")
        } else {
            String::new()
        };
        format!(
            "{}{others}: {cure}.",
            agents.iter().take(AGENTS_NAMED).join(" or ")
        )
    };
    groups
        .into_iter()
        .sorted()
        .take(AGENTS_NAMED)
        .map(sentence)
        .collect()
}

fn cure(filter: Filter, missing: &[String]) -> String {
    let text = match filter {
        Filter::Roster => "it gets an enabled row on the board's roster",
        Filter::Capability => "it gains the stage's capabilities",
        Filter::Grant => "the card's grant names it",
        Filter::Claimable => "SuperPipeline lets it claim",
        Filter::Isolation => return format!("its station is isolated as a {}", missing.concat()),
        Filter::Model => return format!("its station runs {}", missing.join(" or ")),
        Filter::Tools => return format!("its station gets the tool {}", missing.join(" and ")),
        Filter::Credentials => {
            return format!("its station gets the credential {}", missing.join(" and "));
        }
        Filter::Policy => "the policy allows it",
        Filter::Health => "it becomes ready",
        Filter::Capacity => "it drops below its concurrency on this board",
        Filter::Idle => "it finishes a run",
        Filter::Held => "its hold on another card ends",
        Filter::NoShow => "its ban for a no-show ends",
        Filter::PassedOver => "the card is queued again",
        Filter::Accepted => "SuperPipeline's refusal of it lapses",
        Filter::Drain => "its drain is lifted",
        Filter::Bench => "one of its runs succeeds, which ends its time on the bench",
    };
    text.to_owned()
}
