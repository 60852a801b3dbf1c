use std::time::Duration;

use placement::{BoardRecords, LaneRecords, Mean, RecentRun, Record, Rules, Time, Usd};

use super::*;
use crate::Kind;

const NOW: Time = Time::from_millis(1_800_000_000_000);
const DAY: Duration = Duration::from_hours(24);

/// An agent's name and model, its good first tries, all of them, and the cost of each.
type Past = (&'static str, &'static str, u32, u32, f64);

fn add(record: &mut Record, (.., good, tries, cost): Past) {
    let add_to = |mean: &mut Mean, sum: f64| {
        mean.sum += sum;
        mean.weight += f64::from(tries);
    };
    add_to(&mut record.first_tries, good.into());
    add_to(&mut record.cost_usd, cost * f64::from(tries));
}

fn lane(agents: &[Past]) -> LaneRecords {
    let mut lane = LaneRecords::default();
    for &past @ (name, model, ..) in agents {
        let agent = lane.agents.entry(name.into()).or_default();
        agent.model = Some(model.to_owned());
        agent.latest.push(RecentRun {
            at: NOW,
            good: true,
            retry: false,
        });
        add(&mut agent.record, past);
        add(lane.models.entry(model.to_owned()).or_default(), past);
        add(&mut lane.all, past);
    }
    lane
}

fn advice_at(now: Time, worth: Option<Usd>, lanes: &[(&str, &[Past])]) -> Vec<Advice> {
    let mut records = BoardRecords::default();
    for (stage, agents) in lanes {
        records.lanes.insert((*stage).into(), lane(agents));
    }
    let results = Results {
        records: &records,
        worth,
        rules: &Rules::default(),
        window: DAY,
        now,
    };
    results.advise()
}

fn kinds(agents: &[Past]) -> Vec<Kind> {
    let found = advice_at(NOW, None, &[("build", agents)]);
    found.iter().map(|advice| advice.kind).collect()
}

#[test]
fn an_agent_is_named_only_if_it_is_both_dearer_and_worse_beyond_chance() {
    let good = ("ada", "small", 80, 100, 0.1);
    for (case, other, is_named) in [
        ("dearer and worse", ("bo", "large", 50, 100, 0.5), true),
        (
            "the same, with the same model",
            ("bo", "small", 50, 100, 0.5),
            true,
        ),
        ("worse but cheaper", ("bo", "tiny", 50, 100, 0.05), false),
        (
            "worse at about the same cost",
            ("bo", "large", 50, 100, 0.11),
            false,
        ),
        (
            "dearer, and worse by chance",
            ("bo", "large", 70, 100, 0.5),
            false,
        ),
        ("too few runs", ("bo", "large", 0, 15, 0.5), false),
    ] {
        assert_eq!(
            kinds(&[good, other]).contains(&Kind::ReplaceAgent),
            is_named,
            "{case}"
        );
    }
}

#[test]
fn it_names_the_worst_agent_and_the_model_to_give_it_until_that_agent_stops_running() {
    let agents: &[Past] = &[
        ("ada", "small", 80, 100, 0.1),
        ("bo", "large", 10, 25, 0.5),
        ("cy", "large", 10, 25, 0.5),
    ];
    let [advice] = &advice_at(NOW, None, &[("build", agents)])[..] else {
        panic!()
    };
    assert_eq!(
        advice.content.trouble(),
        "bo (large) gets 40% of about 50 first tries right, at $0.50 a run. \
         ada (small) gets 80% of about 100 first tries right, at $0.10 a run. \
         Others that cost more and succeed less: cy."
    );
    let target = advice.content.target.as_ref().unwrap();
    assert_eq!(target.model.as_deref(), Some("small"));
    assert_eq!(advice_at(NOW + 2 * DAY, None, &[("build", agents)]), []);
}

/// Trying the small model first saves over a quarter, and finishes about a point fewer.
const NEAR_RIVALS: &[Past] = &[
    ("ada", "large", 160, 200, 0.3),
    ("bo", "huge", 160, 200, 0.3),
    ("cy", "small", 140, 200, 0.03),
];

#[test]
fn a_lower_worth_is_advised_until_it_is_set_and_warns_of_a_lane_that_nothing_checks() {
    let review: &[Past] = &[
        ("dee", "large", 200, 200, 0.3),
        ("eli", "small", 200, 200, 0.03),
    ];
    let lanes = [("build", NEAR_RIVALS), ("review", review)];
    let [advice] = &advice_at(NOW, None, &lanes)[..] else {
        panic!()
    };
    assert_eq!(
        (advice.kind, advice.stage_key.as_str()),
        (Kind::LowerWorth, "build")
    );
    let step = advice.content.how_to_apply.as_ref().unwrap();
    assert!(step.contains("also get the cards at review"), "{step}");

    let worth = advice.content.target.as_ref().unwrap().worth_usd;
    assert_eq!(advice_at(NOW, worth, &lanes), []);
}

#[test]
fn no_worth_is_advised_that_would_lose_many_cards() {
    assert_eq!(
        kinds(&[
            ("ada", "large", 160, 200, 0.7),
            ("bo", "tiny", 10, 200, 0.2)
        ]),
        []
    );
}
