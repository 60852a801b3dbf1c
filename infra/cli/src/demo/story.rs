//! Tells what happens in the demo, from the dispatcher's own records and the agents' claims.

use std::collections::HashSet;

use anyhow::Result;
use itertools::Itertools;
use placement::{
    AgentId, Candidate, CardRef, Decision, DecisionId, Filter, NoChoice, Status, SuggestionId, Time,
};
use sim::{Run, Sim, State};
use wire::decisions::{DecisionPage, FullDecision};
use wire::suggestions::{Suggestion, SuggestionList};

use crate::client::Client;
use crate::output;

/// More than the demo decides in the time that a decision takes to settle.
const DECISIONS_READ: u32 = 40;

struct Line {
    at: Time,
    verb: &'static str,
    text: String,
}

/// What has been told so far.
pub struct Story {
    sim: Sim,
    client: Client,
    start: Time,
    /// How many runs and cards there were before the story began.
    past_runs: usize,
    past_cards: usize,
    runs: usize,
    decided: HashSet<DecisionId>,
    settled: HashSet<DecisionId>,
    suggested: HashSet<SuggestionId>,
    verbs: Vec<&'static str>,
}

fn name(agent: &AgentId) -> &str {
    agent.as_str().trim_start_matches("agt_")
}

impl Story {
    pub fn new(sim: Sim, client: Client) -> Self {
        let start = sim.world().now();
        let past_runs = sim.world().runs().len();
        let past_cards = sim.world().cards().len();
        let (decided, settled, suggested) = Default::default();
        Self {
            sim,
            client,
            start,
            past_runs,
            past_cards,
            runs: past_runs,
            decided,
            settled,
            suggested,
            verbs: Vec::new(),
        }
    }

    /// Prints what has happened since the last call.
    pub async fn tell(&mut self) -> Result<()> {
        // Claims are read first, so that none is told before the decision that led to it.
        let runs = self.sim.world().runs()[self.runs..].to_vec();
        self.runs += runs.len();
        let newest = self
            .client
            .get("/v1/decisions")
            .query(&[("limit", DECISIONS_READ)]);
        let page: DecisionPage = newest.send().await?.json()?;
        let advice: SuggestionList = self.client.get("/v1/suggestions").send().await?.json()?;

        let mut lines = Vec::new();
        for full in page.decisions.iter().rev() {
            if self.decided.insert(full.decision.id.clone()) {
                lines.push(self.decision(full)?);
            }
            if full.decision.outcome.is_some() && self.settled.insert(full.decision.id.clone()) {
                lines.extend(self.outcome(&full.decision));
            }
        }
        lines.extend(runs.iter().map(|run| self.claim(run)));
        for suggestion in &advice.suggestions {
            if self.suggested.insert(suggestion.id.clone()) {
                lines.push(self.suggestion(suggestion));
            }
        }
        for Line { at, verb, text } in lines.into_iter().sorted_by_key(|line| line.at) {
            self.verbs.push(verb);
            output::print(&format!(
                "{:5.1}s  {verb:<12} {text}",
                at.since(self.start).as_secs_f64()
            ))?;
        }
        Ok(())
    }

    /// The totals, as the simulated suite saw them.
    pub fn summary(&self) -> String {
        let world = self.sim.world();
        let told = |verb| self.verbs.iter().filter(|told| **told == verb).count();
        let cards = &world.cards()[self.past_cards..];
        let runs = &world.runs()[self.past_runs..];
        let spend = runs.iter().map(Run::reported_cost).sum();
        let finished = cards
            .iter()
            .filter(|card| card.state == State::Completed)
            .count();
        let under_hold = runs.iter().filter(|run| run.under_hold.is_some()).count();
        output::fields([
            (
                "Cards",
                format!("{} came, {finished} finished", cards.len()),
            ),
            ("Model spend", placement::dollars(spend)),
            (
                "Holds",
                format!(
                    "{} made, {} passed on",
                    world.hold_history().len(),
                    told("passed on")
                ),
            ),
            (
                "Claims",
                format!(
                    "{under_hold} under a hold, {} by plain pull",
                    runs.len() - under_hold
                ),
            ),
            ("No-shows", told("no-show").to_string()),
            ("Suggestions", self.suggested.len().to_string()),
            ("Double holds", world.double_holds().len().to_string()),
        ])
    }

    fn title(&self, card: &CardRef) -> String {
        format!("\"{}\"", self.sim.world().card(card).card.title)
    }

    fn decision(&self, full: &FullDecision) -> Result<Line> {
        let decision = &full.decision;
        let candidates = full.parse_candidates()?;
        let card = format!("{} ({})", self.title(&decision.card()), decision.stage_key);
        let (verb, what) = match &decision.chosen {
            Some(agent) => {
                let sentence = decision.rationale.as_ref().map(|it| it.sentence.as_str());
                let because = sentence.unwrap_or_default().replace("agt_", "");
                let verb = if decision.tier.is_some_and(|tier| tier.step > 1) {
                    "passed on"
                } else {
                    "held"
                };
                (verb, format!("for {}\n{:21}{because}", name(agent), ""))
            }
            None if decision.reason == Some(NoChoice::AnyMatch) => {
                ("left to pull", "has had its holds".into())
            }
            None => ("left to pull", "suits no agent on the roster".into()),
        };
        let not = rejections(&candidates);
        let aside = if not.is_empty() {
            not
        } else {
            format!("\n{:21}not {not}", "")
        };
        Ok(Line {
            at: decision.created_at,
            verb,
            text: format!("{card} {what}{aside}"),
        })
    }

    /// Claims are told as they happen, which is before the dispatcher learns of them.
    fn outcome(&self, decision: &Decision) -> Option<Line> {
        let outcome = decision.outcome.as_ref()?;
        let agent = name(decision.chosen.as_ref()?);
        let card = self.title(&decision.card());
        let (verb, text) = match outcome.status {
            Status::Claimed | Status::ClaimedByOther => return None,
            Status::Expired => (
                "no-show",
                format!("{agent} was ready and idle and left {card}, so gets no hold for a while"),
            ),
            status => (
                "hold ended",
                format!(
                    "{card} for {agent}: {status}, {}",
                    output::or_dash(outcome.case())
                ),
            ),
        };
        Some(Line {
            at: outcome.at?,
            verb,
            text,
        })
    }

    fn claim(&self, run: &Run) -> Line {
        let verb = if run.under_hold.is_some() {
            "claimed"
        } else {
            "pulled"
        };
        let waited = run.started_at.since(run.ready_at).as_secs_f64();
        let text = format!(
            "{} ({}) by {} after {waited:.1} s",
            self.title(&run.card),
            run.stage,
            name(&run.agent)
        );
        Line {
            at: run.started_at,
            verb,
            text,
        }
    }

    fn suggestion(
        &self,
        Suggestion {
            board_id,
            advice,
            first_seen_at,
            ..
        }: &Suggestion,
    ) -> Line {
        let board = self.sim.world().board(board_id).name.clone();
        let text = format!(
            "{} on {board}\n{:21}{}",
            advice.kind,
            "",
            advice.content.trouble()
        );
        Line {
            at: *first_seen_at,
            verb: "suggestion",
            text,
        }
    }
}

/// Each agent that works this lane and was rejected, with its most particular reason: the last.
fn rejections(candidates: &[Candidate]) -> String {
    let capable = candidates
        .iter()
        .filter(|candidate| candidate.is_member() && !candidate.fails(Filter::Capability));
    let mut reasons = capable.filter_map(|candidate| {
        let failed = candidate.filters.iter().rfind(|result| !result.passed)?;
        let reason = std::iter::once(failed.reason?.to_string())
            .chain(failed.missing.clone())
            .join(": ");
        Some(format!("{} ({reason})", name(candidate.agent_id())))
    });
    reasons.join(", ")
}
