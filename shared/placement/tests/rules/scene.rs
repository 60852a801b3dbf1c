//! A board with a few agents and cards, on which passes run with no store and no suite.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use placement::rules::seconds;
use placement::*;

pub const START: Time = Time::from_millis(1_800_000_000_000);

/// An agent's id, principal and station all go by its name.
#[derive(Clone)]
pub struct Agent {
    pub listed: AgentEligibility,
    pub row: Option<RosterRow>,
    pub load: Option<DirectLoad>,
    pub policy: Option<PolicyAnswer>,
}

impl Agent {
    pub fn row(&mut self) -> &mut RosterRow {
        self.row.as_mut().unwrap()
    }

    /// Takes it off the roster, with a heartbeat of this age.
    pub fn direct(&mut self, in_flight: Option<u32>, capacity: u32, heartbeat_at: Time) {
        let agent_id = self.listed.agent_id.clone();
        (self.row, self.load) = (
            None,
            Some(DirectLoad {
                agent_id,
                in_flight,
                capacity,
                last_heartbeat_at: Some(heartbeat_at),
            }),
        );
    }
}

pub struct Scene {
    pub now: Time,
    pub rules: Rules,
    pub needs: Needs,
    pub agents: Vec<Agent>,
    pub stations: Option<HashMap<StationId, Station>>,
    pub history: Option<LaneHistory>,
    pub records: BoardRecords,
    pub priors: ModelPriors,
    pub worth: Option<Usd>,
    pub has_no_policy: bool,
    pub placing: bool,
    pub last_outage: Option<Time>,
    pub cards: BTreeMap<CardRef, Card>,
    pub runs: Vec<Run>,
    /// What the next writes are answered, before they are all granted.
    pub answers: Vec<Answer>,
    /// The table.
    pub snapshot: Snapshot,
    pub decisions: Vec<(Decision, Candidates)>,
    pub sent: Vec<Option<HoldRequest>>,
}

pub fn card_ref(board: u128, card: u128) -> CardRef {
    CardRef::new(&board.into(), &card.into())
}

impl Scene {
    /// One ready card, and idle agents of whom the first has waited longest.
    pub fn with(names: &[&str]) -> Self {
        let agent = |(waited, &name): (u32, &&str)| Agent {
            listed: AgentEligibility {
                agent_id: name.into(),
                principal_id: Some(name.into()),
                objections: Objections::default(),
            },
            row: Some(RosterRow {
                principal_id: name.into(),
                station_id: Some(name.into()),
                enabled: true,
                ready: true,
                busy: false,
                last_dispatched_at: Some(START - seconds(1000 - waited)),
            }),
            load: None,
            policy: Some(PolicyAnswer {
                allow: true,
                reasons: vec!["allowed".into()],
                policy_version: Some(1),
                limits: Vec::new(),
            }),
        };
        let mut scene = Self {
            now: START,
            rules: Rules::default(),
            needs: Needs::default(),
            agents: (0..).zip(names).map(agent).collect(),
            stations: None,
            history: None,
            records: BoardRecords::default(),
            priors: ModelPriors::default(),
            worth: None,
            has_no_policy: false,
            placing: true,
            last_outage: None,
            cards: BTreeMap::new(),
            runs: Vec::new(),
            answers: Vec::new(),
            snapshot: Snapshot::default(),
            decisions: Vec::new(),
            sent: Vec::new(),
        };
        scene.snapshot.agents = names
            .iter()
            .map(|&name| (name.into(), AgentState::default()))
            .collect();
        scene.add_card(1, 1);
        scene
    }

    pub fn add_card(&mut self, board: u128, id: u128) -> &mut Card {
        let card = Card {
            id: id.into(),
            title: String::new(),
            stage: "build".into(),
            state: "submitted".into(),
            priority: 0.0,
            due_at: None,
            labels: Vec::new(),
            project: None,
            needs_human: None,
            created_at: Some(self.now),
            stage_since: Some(self.now),
            state_since: Some(self.now),
            archived: false,
            attempt_count: 0,
            last_agent: None,
            current_run: None,
            grant: None,
            held_back: false,
            in_window: false,
            hold: None,
        };
        self.cards.entry(card_ref(board, id)).or_insert(card)
    }

    /// The first card.
    pub fn card(&mut self) -> &mut Card {
        self.cards.get_mut(&card_ref(1, 1)).unwrap()
    }

    pub fn claim(&mut self, agent: &str) {
        let (run_id, now) = (
            RunId::from(format!("run_{}", self.runs.len()).as_str()),
            self.now,
        );
        let card = self.card();
        (card.state, card.hold, card.attempt_count) =
            ("working".into(), None, card.attempt_count + 1);
        (card.last_agent, card.current_run) = (Some(agent.into()), Some(run_id.clone()));
        let stage_key = card.stage.clone();
        self.runs.push(Run {
            run_id,
            stage_key,
            agent_id: agent.into(),
            started_at: Some(now),
            outcome: None,
            ended_at: None,
            cost_usd: None,
            model: None,
        });
    }

    /// The first card comes to `stage`, by a person's move or at the end of its run.
    pub fn enter(&mut self, stage: &str) {
        let now = self.now;
        let card = self.card();
        (card.stage, card.stage_since, card.state) = (stage.into(), Some(now), "submitted".into());
        (card.current_run, card.hold) = (None, None);
    }

    fn pool(&self, card: &Card, stage: &Stage) -> Arc<Pool> {
        let listed = |agent: &Agent| {
            let mut listed = agent.listed.clone();
            listed.objections.grant |= card
                .grant
                .as_ref()
                .is_some_and(|grant| !grant.contains(&listed.agent_id.as_str().into()));
            listed
        };
        let agents = self.agents.iter().map(listed).collect();
        let eligibility = Eligibility {
            stage: stage.key.clone(),
            reasons: Vec::new(),
            reserved: false,
            agents,
        };
        let roster: Vec<_> = self
            .agents
            .iter()
            .filter_map(|agent| agent.row.clone())
            .collect();
        let loads = self
            .agents
            .iter()
            .filter_map(|agent| Some((agent.listed.agent_id.clone(), agent.load.clone()?)))
            .collect();
        let signals = Signals {
            roster: (&roster, self.now),
            load: Some((&loads, self.now)),
            stations: self.stations.as_ref(),
            history: self.history.as_ref(),
        };
        let mut pool = Pool::new(stage, &eligibility, signals, &self.rules, self.now);
        pool.apply_records(
            &self.records,
            &self.priors,
            self.worth,
            &self.rules,
            self.now,
        );
        if self.rules.policy {
            let of = |principal: &PrincipalId| {
                self.agents
                    .iter()
                    .find(|agent| agent.listed.principal_id.as_ref() == Some(principal))
            };
            pool.apply_policy(
                |principal| of(principal)?.policy.clone(),
                self.has_no_policy,
            );
        }
        Arc::new(pool)
    }

    fn read(&mut self) {
        self.snapshot.rules = self.rules.clone();
        for (at, mut card) in self.cards.clone() {
            card.hold.take_if(|hold| hold.reserved_until <= self.now);
            let stage = Stage {
                key: card.stage.clone(),
                owner: Owner::Capability,
                requires: None,
                needs: self.needs.clone(),
            };
            let state = self
                .snapshot
                .cards
                .remove(&at)
                .map(|seen| seen.state)
                .unwrap_or_default();
            let not_ready = card.not_ready(Some(&stage));
            let seen = CardSnapshot {
                placing: self.placing,
                last_outage: self.last_outage,
                pool: Some(self.pool(&card, &stage)),
                runs: Some(self.runs.clone()),
                ..CardSnapshot::new(
                    state,
                    Observation::Seen(Box::new(card)),
                    not_ready,
                    self.now,
                )
            };
            self.snapshot.cards.insert(at, seen);
        }
    }

    fn commit(&mut self, change: Option<Change>) {
        let Some(change) = change else { return };
        self.snapshot.apply(&change, Version::Written(1));
        self.decisions.extend(change.decision);
        for (
            id,
            Settlement {
                reservation,
                reservation_refused,
                outcome,
            },
        ) in change.settled
        {
            let (decision, _) = self
                .decisions
                .iter_mut()
                .find(|(decision, _)| decision.id == id)
                .unwrap();
            assert_eq!(decision.outcome, None, "{id} settles twice");
            (
                decision.reservation,
                decision.reservation_refused,
                decision.outcome,
            ) = (reservation, reservation_refused, Some(outcome));
        }
        let Some(outgoing) = change.outgoing else {
            return;
        };
        self.sent.push(outgoing.hold.clone());
        let answer = if self.answers.is_empty() {
            self.land(&change.card)
        } else {
            self.answers.remove(0)
        };
        self.commit(
            self.snapshot
                .answered(&change.card, &outgoing, &answer, self.now),
        );
    }

    /// The latest write takes effect on `card`.
    pub fn land(&mut self, card: &CardRef) -> Answer {
        let hold = self.sent.last().unwrap().clone().map(|request| Hold {
            agent_id: request.agent_id,
            reserved_until: self.now + seconds(request.ttl_seconds),
            decision_id: Some(request.decision_id.to_string()),
            reserved_by: None,
        });
        self.cards.get_mut(card).unwrap().hold = hold.clone();
        hold.map_or(Answer::Cleared, Answer::Granted)
    }

    /// Runs a pass this many seconds after the start.
    pub fn pass_at(&mut self, elapsed: u32) -> &mut Self {
        self.now = START + seconds(elapsed);
        self.read();
        let changes = self.snapshot.decide(&Formula, self.now);
        for card in &changes.settling {
            self.commit(self.snapshot.settle(card, self.now));
            assert_eq!(
                self.snapshot.settle(card, self.now),
                None,
                "settling twice changes something"
            );
        }
        for card in &changes.giving_way {
            self.commit(self.snapshot.give_way(card, self.now));
        }
        for step in changes.steps() {
            let id = DecisionId::from(self.decisions.len() as u128);
            self.commit(changes.plan.enact(&self.snapshot, step, id, self.now));
        }
        self
    }

    pub fn why(&mut self, card: &CardRef) -> Why {
        self.read();
        self.snapshot
            .why(card, &self.snapshot.plan(&Formula, self.now), self.now)
            .unwrap()
    }

    pub fn state_of(&mut self, agent: &str) -> &mut AgentState {
        self.snapshot.agents.get_mut(&agent.into()).unwrap()
    }

    /// How many seconds after the start the agent's lease ends.
    pub fn lease_of(&mut self, agent: &str) -> Option<u64> {
        self.state_of(agent)
            .lease
            .as_ref()
            .map(|lease| lease.until.since(START).as_secs())
    }

    /// Each decision in a few words: whom it chose or why nobody, its hold's length, and how it ended.
    pub fn story(&self) -> Vec<String> {
        let tell = |(decision, _): &(Decision, Candidates)| {
            let outcome = decision.outcome.as_ref();
            let words = [
                decision.chosen.as_ref().map(ToString::to_string),
                decision.reason.map(|reason| reason.to_string()),
                decision.hold_seconds.map(|length| format!("{length}s")),
                outcome.map(|outcome| outcome.status.to_string()),
                outcome
                    .and_then(|outcome| outcome.by.as_ref())
                    .map(|by| format!("({by})")),
                outcome
                    .and_then(Outcome::case)
                    .map(|detail| format!("({detail})")),
            ];
            words.into_iter().flatten().collect::<Vec<_>>().join(" ")
        };
        self.decisions.iter().map(tell).collect()
    }
}
