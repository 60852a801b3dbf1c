//! Learned routing, from the decisions of the real pass to a model that places.

mod agreement;
mod dataset;
mod routing;
mod schedule;
mod training;

use effects::Transport;
use placement::{AgentId, BoardId, CardRef, Decision};
use serde_json::Value;
use sim::{Agent, Card, Ending, Witnessed};

use crate::rig::{BASE_URL, Rig, request, wait, within};

/// Long enough for the next firing of `train` to find all that has been decided.
const A_FIRING: u64 = 8 * 60;

/// A board where both agents claim what they are held for. `ada` finishes only cards that are labelled
/// `api`, and `bob` all the others.
struct Shop {
    rig: Rig,
    board: BoardId,
    ada: AgentId,
    bob: AgentId,
}

impl Shop {
    async fn open(settings: &[(&str, &str)]) -> Self {
        // Sweeps would only slow the long waits down.
        let rig = Rig::start_with(
            &[
                &[
                    ("SUPERDISPATCH_SWEEP_SECONDS", "3600"),
                    ("SUPERDISPATCH_SUGGEST_EVERY_SECONDS", "86400"),
                ],
                settings,
            ]
            .concat(),
        )
        .await;
        let board = rig.world().add_simple_board("Web");
        let [ada, bob] =
            ["ada", "bob"].map(|name| rig.world().add_agent(Agent::new(name).on(&board)));
        let (started_at, ended_at) = (sim::EPOCH, sim::EPOCH);
        let (stage, agent) = ("build".into(), ada.clone());
        let praised = Witnessed {
            board: board.clone(),
            stage,
            agent,
            succeeded: true,
            started_at,
            ended_at,
            score: Some(1.0),
        };
        rig.world().witnessed = vec![praised; 200];
        rig.opt_in(&board).await;
        Self {
            rig,
            board,
            ada,
            bob,
        }
    }

    /// A new card, which the agent that it is held for claims.
    async fn start(&self) -> (CardRef, AgentId) {
        self.start_labelled("ui").await
    }

    async fn start_labelled(&self, label: &str) -> (CardRef, AgentId) {
        let card = Card {
            labels: vec![label.to_owned()],
            ..Card::titled("Fix the login page")
        };
        let card = self.rig.world().add_card(&self.board, card);
        wait(1).await;
        within(10, || self.rig.holder(&card).is_some()).await;
        let holder = self.rig.holder(&card).unwrap();
        assert_eq!(
            self.rig.world().claim(&holder, &self.board).as_ref(),
            Some(&card)
        );
        wait(10).await;
        (card, holder)
    }

    fn finish(&self, (card, agent): &(CardRef, AgentId)) {
        let is_api = self.rig.world().card(card).card.labels == ["api"];
        self.rig.world().end_run(
            card,
            if (*agent == self.ada) == is_api {
                Ending::Completed
            } else {
                Ending::Crashed
            },
        );
        self.rig.world().archive(card);
    }

    /// One card from start to finish, and the decision about it. First a sweep has time to see who is free.
    async fn one_card(&self) -> Decision {
        self.one_labelled("ui").await
    }

    async fn one_labelled(&self, label: &str) -> Decision {
        wait(31).await;
        let run = self.start_labelled(label).await;
        self.finish(&run);
        self.rig.decisions(&run.0).await.remove(0)
    }

    /// `rounds` of two cards at once, so that `bob` gets a record too.
    async fn history(&self, rounds: usize) {
        for _ in 0..rounds {
            [self.start().await, self.start().await]
                .iter()
                .for_each(|run| self.finish(run));
        }
    }

    async fn train(&self) -> Value {
        let (status, mut answer) = self.rig.call("POST", "/v1/models/train", Value::Null).await;
        assert_eq!(status, 201, "{answer}");
        answer["model"].take()
    }

    async fn report(&self, version: u32) -> Value {
        self.rig
            .get(&format!("/v1/models/v{version}/shadow-report"))
            .await
    }
}

/// Each page of the dataset.
async fn pages(rig: &Rig, query: &str) -> Vec<String> {
    let (mut pages, mut cursor) = (Vec::new(), Some("start".to_owned()));
    while let Some(at) = cursor {
        let url = format!("{BASE_URL}/v1/dataset?cursor={at}&{query}");
        let page = rig
            .workers
            .send(request("GET", &url, &Value::Null))
            .await
            .unwrap();
        assert_eq!(page.status(), 200, "{:?}", page.body());
        assert_eq!(page.headers()["content-type"], "application/x-ndjson");
        assert_eq!(page.headers()["x-dataset-schema"], "1");
        cursor = page
            .headers()
            .get("x-next-cursor")
            .map(|next| next.to_str().unwrap().to_owned());
        pages.push(String::from_utf8(page.body().to_vec()).unwrap());
    }
    pages
}

fn rows(pages: &[String]) -> Vec<Value> {
    pages
        .concat()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}
