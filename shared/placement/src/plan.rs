//! Decides what to do with every due card, matching them together.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::assess::{Assessment, Question};
use crate::matching::assign;
use crate::{
    AgentId, BoardId, Card, CardFacts, CardRef, CardSnapshot, Choice, Fairness, Learned, NoChoice,
    PullOrder, Ranker, Ranking, Snapshot, StageKey, Tier, TierName, Time, Wait, Waiting, Yielded,
};

/// What to do with a due card.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "action", rename_all = "kebab-case")]
pub enum Action {
    /// Hold it for an agent, or move its hold to one.
    #[serde(rename_all = "camelCase")]
    Hold {
        agent_id: AgentId,
        /// The better agent that it gives up, if any.
        yielded: Option<Yielded>,
        /// What a model said, if one was asked.
        learned: Option<Learned>,
    },
    /// Let it wait.
    Wait(Waiting),
    /// Choose nobody, and leave it to pull.
    Decline { reason: NoChoice },
    /// Clear a hold whose agent cannot come, and that nobody can take over.
    Release,
}

/// One card of a plan.
#[derive(Clone, Debug)]
pub struct Step {
    pub card: CardRef,
    pub stage: StageKey,
    /// Its place on its ladder.
    pub tier: Tier,
    pub action: Action,
    /// Its turn among the cards that compete for agents.
    pub(crate) turn: usize,
    pub(crate) assessment: Arc<Assessment>,
}

impl Step {
    /// The agents that could take the card, now or once they are free.
    pub fn hopefuls(&self) -> &[AgentId] {
        &self.assessment.hopefuls
    }
}

/// What to do with the due cards of a view. It is a value: making it changes nothing.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// First the cards that compete for agents, in fair order; then the rest.
    pub steps: Vec<Step>,
    /// For each agent that gets a card, that card's turn.
    pub(crate) turn_of: HashMap<AgentId, usize>,
}

/// The ranker that leaves every order to the score.
#[derive(Clone, Copy, Debug)]
pub struct Formula;

impl Ranker for Formula {
    fn rank(&self, _: &Choice) -> Option<Ranking> {
        None
    }
}

/// A due card, before matching.
struct Due<'a> {
    at: &'a CardRef,
    card: &'a Card,
    seen: &'a CardSnapshot,
    tier: Tier,
    assessment: Arc<Assessment>,
    /// What to do, unless it competes for an agent.
    fixed_action: Option<Action>,
}

impl Due<'_> {
    /// A card that is held keeps its hold unless that can move, or its agent cannot come.
    fn step(self, action: Action, turn: usize) -> Option<Step> {
        let action = match (self.seen.shown_hold(), action) {
            (None, action) | (_, action @ Action::Hold { .. }) => action,
            (Some(open), _) if open.excuse().is_some() => Action::Release,
            (Some(_), _) => return None,
        };
        let tier = match action {
            Action::Decline {
                reason: NoChoice::AnyMatch,
            } => Tier {
                name: TierName::AnyMatch,
                ..self.tier
            },
            _ => self.tier,
        };
        Some(Step {
            card: self.at.clone(),
            stage: self.card.stage.clone(),
            tier,
            action,
            turn,
            assessment: self.assessment,
        })
    }
}

/// The decision that needs no matching, if there is one: the first that applies.
fn action_without_matching(
    question: &Question,
    assessment: &Assessment,
    step: u32,
    top_k: u32,
) -> Option<Action> {
    let reason = match assessment.wait {
        _ if question.pool.workspace.is_empty() => NoChoice::NoCandidates,
        _ if question.pool.members.len() == 1 => NoChoice::OneCandidate,
        _ if step > top_k => NoChoice::AnyMatch,
        _ if !assessment.ranked.is_empty() => return None,
        Some(on) => return Some(Action::Wait(assessment.waiting(on))),
        None if step > 1 => NoChoice::AnyMatch,
        None => NoChoice::NoneEligible,
    };
    Some(Action::Decline { reason })
}

impl Snapshot {
    /// Plans every due card. `ranker` may reorder a card's eligible agents, and nothing more.
    pub fn plan(&self, ranker: &dyn Ranker, now: Time) -> Plan {
        let (decided, competing): (Vec<_>, Vec<_>) = self
            .due_cards(now)
            .into_iter()
            .partition(|due| due.fixed_action.is_some());
        let mut plan = match_together(self.in_fair_order(competing), ranker, now);
        let decided = decided.into_iter().filter_map(|mut due| {
            due.fixed_action
                .take()
                .and_then(|action| due.step(action, 0))
        });
        plan.steps.extend(decided);
        plan
    }

    /// By board, and within a board in the order that pull would take them.
    fn due_cards(&self, now: Time) -> Vec<Due<'_>> {
        // Most cards of a pool are at the foot of their ladder, and get the same answers.
        let mut assessed = HashMap::new();
        let mut cards = Vec::new();
        for (at, seen) in self.cards.iter().filter(|(_, seen)| seen.is_due(now)) {
            let (Some(card), Some(question)) = (seen.card(), self.question(at, now)) else {
                continue;
            };
            let ladder = question.ladder;
            let step = question.ladder.next_step();
            let same_answers = (
                &at.board_id,
                std::ptr::from_ref(question.pool),
                &ladder.passed_over,
                &ladder.refused,
                question.job(),
            );
            let (assessment, fixed_action) = (assessed.entry(same_answers))
                .or_insert_with(|| {
                    let assessment = question.assess();
                    let action =
                        action_without_matching(&question, &assessment, step, self.rules.top_k);
                    (Arc::new(assessment), action)
                })
                .clone();
            let name = if step == 1 {
                TierName::Winner
            } else {
                TierName::RunnerUp
            };
            cards.push(Due {
                at,
                card,
                seen,
                tier: Tier { name, step },
                assessment,
                fixed_action,
            });
        }
        cards.sort_by(|one, other| {
            one.at
                .board_id
                .cmp(&other.at.board_id)
                .then_with(|| one.card.pull_order(other.card))
        });
        cards
    }

    /// Each round takes one card of every board, the one that has waited longest first.
    ///
    /// A wait counts from the board's last turn at most, so that when agents come free one at a time, a long
    /// backlog does not take them all.
    fn in_fair_order<'a>(&self, by_board: Vec<Due<'a>>) -> Vec<Due<'a>> {
        if self.rules.fairness == Fairness::BoardOrder {
            return by_board;
        }
        let mut last_turns = HashMap::<&BoardId, Option<Time>>::new();
        for (board, tally) in self.agents.values().flat_map(|agent| &agent.tallies) {
            let last_turn = last_turns.entry(board).or_default();
            *last_turn = tally.last_held_at.max(*last_turn);
        }
        let mut rounds = HashMap::<&BoardId, usize>::new();
        let mut ordered = BTreeMap::new();
        for due in by_board {
            let board = &due.at.board_id;
            let round = rounds
                .entry(board)
                .and_modify(|round| *round += 1)
                .or_default();
            let waiting_since = due
                .card
                .ready_since()
                .max(last_turns.get(board).copied().flatten());
            // Priorities fall along a board's cards, so its rounds stay in order whatever they are.
            let urgency = (self.rules.fairness == Fairness::Priority).then(|| PullOrder {
                due_at: None,
                created_at: None,
                ..due.card.place_in_pull()
            });
            ordered.insert((urgency, *round, waiting_since, board), due);
        }
        ordered.into_values().collect()
    }
}

/// Numbers agents, since matching works on numbers.
#[derive(Default)]
struct Numbering {
    numbers: HashMap<AgentId, usize>,
    agents: Vec<AgentId>,
}

impl Numbering {
    fn of(&mut self, agents: &[AgentId]) -> Arc<[usize]> {
        let number = |agent: &AgentId| {
            *self.numbers.entry(agent.clone()).or_insert_with(|| {
                self.agents.push(agent.clone());
                self.agents.len() - 1
            })
        };
        agents.iter().map(number).collect()
    }
}

fn match_together(cards: Vec<Due>, ranker: &dyn Ranker, now: Time) -> Plan {
    let mut numbering = Numbering::default();
    let mut by_formula = HashMap::new();
    let mut wishes = Vec::new();
    let mut learned = Vec::new();
    for Due {
        at,
        card,
        tier,
        assessment,
        ..
    } in &cards
    {
        let formula = by_formula
            .entry(Arc::as_ptr(assessment))
            .or_insert_with(|| numbering.of(&assessment.ranked))
            .clone();
        let ranking = ranker.rank(&Choice {
            facts: CardFacts::of(card, assessment.contest.job.failures.len()),
            contest: Some(&assessment.contest),
            ..Choice::new(at, &card.stage, *tier, &assessment.candidates, now)
        });
        let (order, said) = ranking
            .map(|ranking| (ranking.order, ranking.learned))
            .unzip();
        let sorted =
            |numbers: &[usize]| itertools::sorted(numbers.iter().copied()).collect::<Vec<_>>();
        let reordered = order
            .flatten()
            .map(|order| numbering.of(&order))
            .filter(|order| sorted(order) == sorted(&formula));
        wishes.push(reordered.unwrap_or(formula));
        learned.push(said);
    }

    let agents = numbering.agents;
    let assigned = assign(
        &wishes.iter().map(AsRef::as_ref).collect::<Vec<_>>(),
        agents.len(),
    );
    let turns: HashMap<usize, usize> = assigned
        .iter()
        .enumerate()
        .filter_map(|(turn, agent)| Some(((*agent)?, turn)))
        .collect();
    let refs: Vec<_> = cards.iter().map(|due| due.at).collect();
    let mut outbid = HashMap::new();
    let mut steps = Vec::new();
    for (turn, (due, learned)) in cards.into_iter().zip(learned).enumerate() {
        let action = match assigned[turn] {
            Some(agent) => {
                let mut better = wishes[turn].iter().take_while(|wished| **wished != agent);
                let given_up = better.find_map(|wished| {
                    turns
                        .get(wished)
                        .filter(|to| **to > turn)
                        .map(|to| (*wished, *to))
                });
                let yielded = given_up.map(|(wished, to)| Yielded {
                    agent_id: agents[wished].clone(),
                    to: refs[to].clone(),
                });
                Action::Hold {
                    agent_id: agents[agent].clone(),
                    yielded,
                    learned,
                }
            }
            None => {
                let waiting = outbid
                    .entry(Arc::as_ptr(&due.assessment))
                    .or_insert_with(|| due.assessment.waiting(Wait::Holds));
                Action::Wait(waiting.clone())
            }
        };
        steps.extend(due.step(action, turn));
    }
    Plan {
        steps,
        turn_of: turns
            .into_iter()
            .map(|(agent, turn)| (agents[agent].clone(), turn))
            .collect(),
    }
}
