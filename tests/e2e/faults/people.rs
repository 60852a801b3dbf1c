//! A small workspace, where agents are scarce and shared, and people who keep interfering with it.

use std::collections::BTreeMap;
use std::ops::Range;

use effects::{Request, Transport};
use placement::rules::seconds;
use placement::{AgentId, BoardId, CardRef, Time};
use serde_json::Value;
use sim::{Agent, Card, Stage, State};

use super::Dice;
use crate::rig::{BASE_URL, Rig, request};

const LANES: [&str; 2] = ["build", "test"];
const NEVER: Time = Time::from_millis(i64::MAX);

pub struct People {
    dice: Dice,
    boards: Vec<BoardId>,
    agents: Vec<AgentId>,
    /// Cards that were moved away from a hold, with the stage to move them back to.
    moved: Vec<(CardRef, String)>,
    /// Orders that end a stop.
    reprieves: Vec<Request>,
    outages: BTreeMap<AgentId, Vec<Range<Time>>>,
}

impl People {
    pub async fn move_in(rig: &Rig, dice: &Dice) -> Self {
        let stages = || {
            LANES
                .map(|lane| Stage::lane(lane, "code"))
                .into_iter()
                .chain([Stage::human("done")])
        };
        let boards: Vec<_> = (0..2 + dice.below(2))
            .map(|_| rig.world().add_board("Board", stages()))
            .collect();
        let agent = |number| Agent {
            boards: boards.clone(),
            pulls: dice.happens(0.9),
            // The slow ones come just as their hold moves on, or after.
            poll_every: seconds(*dice.pick(&[5, 5, 5, 14, 40])),
            run_time: seconds(*dice.pick(&[1, 4, 15])),
            run_spread: 0.5,
            // One in ten fails every run, which sends cards elsewhere and benches it.
            success_rate: if dice.happens(0.1) { 0.0 } else { 0.85 },
            model: Some((*dice.pick(&["small", "large"])).to_owned()),
            cost_usd: *dice.pick(&[0.0, 0.05, 0.9]),
            ..Agent::new(&format!("{number}"))
        };
        let agents = (0..4 + dice.below(6))
            .map(|number| rig.world().add_agent(agent(number)))
            .collect();
        for board in &boards {
            rig.opt_in(board).await;
        }
        let (moved, reprieves, outages) = Default::default();
        Self {
            dice: dice.clone(),
            boards,
            agents,
            moved,
            reprieves,
            outages,
        }
    }

    /// One second's doings.
    pub fn act(&mut self, rig: &Rig) {
        let dice = self.dice.clone();
        let (board, agent) = (
            dice.pick(&self.boards).clone(),
            dice.pick(&self.agents).clone(),
        );
        let held: Vec<_> = rig
            .world()
            .live_holds()
            .into_iter()
            .map(|span| span.card)
            .collect();
        let held = (!held.is_empty()).then(|| dice.pick(&held));
        match (dice.below(100), held) {
            (0..20 | 85.., _) => {
                // An urgent card makes a hold give way when agents are scarce.
                let priority = *dice.pick(&[0.0, 0.0, 1.0, 2.0]);
                rig.world().add_card(
                    &board,
                    Card {
                        priority,
                        ..Card::titled("Work")
                    },
                );
            }
            (20..25, Some(card)) => self.move_away(rig, card),
            (25..35, _) if let Some((card, stage)) = self.moved.pop() => {
                move_back(rig, &card, &stage)
            }
            (35..37, Some(card)) => {
                tracing::info!("simulation: the hold of {card} is cleared");
                rig.world().clear_hold(card);
            }
            (37, Some(card)) => {
                tracing::info!("simulation: {card} is archived");
                rig.world().archive(card);
            }
            (38..46, Some(card)) => {
                let event = rig.world().event(
                    if dice.happens(0.5) {
                        "card.ready"
                    } else {
                        "card.updated"
                    },
                    card,
                );
                send(rig, event.delivery(BASE_URL, rig.effects.clock.now()));
            }
            (46..48, _) => self.toggle_readiness(rig, agent),
            (48, _) => self.stop(rig, "DELETE", "PUT", &format!("boards/{board}")),
            (49, _) => self.stop(rig, "PUT", "DELETE", &format!("boards/{board}/pause")),
            (50, _) => self.stop(rig, "PUT", "DELETE", &format!("agents/{agent}/drain")),
            (51..60, _) if let Some(order) = self.reprieves.pop() => send(rig, order),
            _ => {}
        }
    }

    /// Whether the agent's station was ready at `time`.
    pub fn was_ready(&self, agent: &AgentId, time: Time) -> bool {
        !self
            .outages
            .get(agent)
            .into_iter()
            .flatten()
            .any(|outage| outage.contains(&time))
    }

    pub fn was_always_ready(&self, agent: &AgentId) -> bool {
        !self.outages.contains_key(agent)
    }

    fn move_away(&mut self, rig: &Rig, card: &CardRef) {
        let from = rig.world().card(card).stage.to_string();
        let to = *self.dice.pick(&[LANES[0], LANES[1], "done"]);
        tracing::info!("simulation: {card} is moved from {from} to {to}");
        rig.world().move_card(card, to);
        self.moved.push((card.clone(), from));
    }

    fn toggle_readiness(&mut self, rig: &Rig, agent: AgentId) {
        let now = rig.effects.clock.now();
        let ready = !self.was_ready(&agent, now);
        tracing::info!(
            "simulation: {agent} is {}",
            if ready { "ready" } else { "not ready" }
        );
        rig.world().agent_mut(&agent).ready = ready;
        let outages = self.outages.entry(agent).or_default();
        match outages.last_mut() {
            Some(outage) if ready => outage.end = now,
            _ => outages.push(now..NEVER),
        }
    }

    fn stop(&mut self, rig: &Rig, method: &str, undoing: &str, path: &str) {
        let order = |method| request(method, &format!("{BASE_URL}/v1/{path}"), &Value::Null);
        send(rig, order(method));
        self.reprieves.push(order(undoing));
    }
}

fn move_back(rig: &Rig, card: &CardRef, stage: &str) {
    if rig.world().card(card).state == State::Submitted {
        tracing::info!("simulation: {card} is moved back to {stage}");
        rig.world().move_card(card, stage);
    }
}

/// Nobody waits for the answer, and in a storm there may be none.
fn send(rig: &Rig, request: Request) {
    tracing::info!("simulation: {} {}", request.method(), request.uri().path());
    let workers = rig.workers.clone();
    tokio::spawn(async move { workers.send(request).await });
}
