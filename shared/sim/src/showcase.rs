//! A small, quick workspace to watch: the demo's.

use std::time::Duration;

use placement::rules::seconds;
use placement::{AgentId, BoardId, Needs};

use crate::{Agent, Card, Ending, Sim, Stage, World};

/// What there is in it, for a newcomer.
pub const CAST: &str = "\
Board Web has the stages build and review. ada, bo and cy build, eli reviews, and dee does both.
ada, bo and cy use a small model at $0.04 a run, which fails a third of its cards. dee uses a large one at $0.90.
ada looks healthy and never comes.
Board Data needs a station with a GPU. fay and gus are on its roster and have none.";

const CARD_EVERY: Duration = Duration::from_secs(4);
const TITLES: [&str; 8] = [
    "Fix the login page",
    "Add CSV export",
    "Speed up search",
    "Update the logo",
    "Retry failed emails",
    "Trim the bundle",
    "Add dark mode",
    "Page the audit log",
];

/// The boards of the showcase.
#[derive(Clone, Debug)]
pub struct Showcase {
    /// A board that gets a steady flow of cards.
    pub web: BoardId,
    /// A board whose cards nobody on its roster is fit for.
    pub data: BoardId,
}

impl Showcase {
    /// Adds the boards and the agents, and no cards yet.
    pub fn stage(world: &mut World) -> Self {
        let web = [
            Stage::lane("build", "code"),
            Stage::lane("review", "review"),
            Stage::human("done"),
        ];
        let needs = Needs {
            tools: vec!["gpu".into()],
            ..Needs::default()
        };
        let data = [
            Stage {
                needs,
                ..Stage::lane("train", "train")
            },
            Stage::human("done"),
        ];
        let (web, data) = (world.add_board("Web", web), world.add_board("Data", data));
        let quick = |name| Agent {
            poll_every: seconds(2),
            run_time: seconds(4),
            run_spread: 0.2,
            ..Agent::new(name)
        };
        let small = |name| Agent {
            success_rate: 2.0 / 3.0,
            ..quick(name).on(&web).using("small", 0.04)
        };
        for agent in [
            small("ada"),
            small("bo").pulling(),
            small("cy").pulling(),
            quick("dee")
                .on(&web)
                .using("large", 0.9)
                .can(&["code", "review"])
                .pulling(),
            quick("eli").on(&web).can(&["review"]).pulling(),
            quick("fay").on(&data).can(&["train"]),
            quick("gus").on(&data).can(&["train"]),
        ] {
            world.add_agent(agent);
        }
        Self { web, data }
    }

    /// Gives the board `web` a past under plain pull, from which the dispatcher can learn what its models do.
    pub fn add_past(&self, world: &mut World) {
        let id = |name: &str| AgentId::from(format!("agt_{name}").as_str());
        let reviewer = id("eli");
        // Each agent is given with how many cards it takes to fail one.
        for (name, cards_a_failure) in [("ada", 3), ("bo", 3), ("cy", 3), ("dee", 5)] {
            let builder = id(name);
            for (number, title) in (1..=15).zip(TITLES.iter().cycle()) {
                let runs = if number % cards_a_failure == 2 {
                    [(&builder, Ending::Crashed), (&builder, Ending::Crashed)]
                } else {
                    [
                        (&builder, Ending::Completed),
                        (&reviewer, Ending::Completed),
                    ]
                };
                world.add_past_card(&self.web, Card::titled(title), &runs);
            }
        }
    }

    /// Adds cards, for ever: spawn it.
    pub async fn feed(self, sim: Sim) {
        for (number, title) in TITLES.iter().cycle().enumerate() {
            sim.world().add_card(&self.web, Card::titled(title));
            if number == 0 {
                sim.world()
                    .add_card(&self.web, Card::titled("Rotate the API keys"));
                for title in [
                    "Retrain the ranker",
                    "Strip <b>tags</b> & <img src=x> from the corpus",
                ] {
                    sim.world().add_card(&self.data, Card::titled(title));
                }
            }
            tokio::time::sleep(CARD_EVERY).await;
        }
    }
}
