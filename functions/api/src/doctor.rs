//! A real, authorised read of everything that placing depends on. It writes one item that nothing reads.
//!
//! It gates releases, so it fails only on its own probes, and warns of the problems that passes have met.

mod boards;
mod finding;
mod own;
mod upstream;

use std::time::Duration;

use aws::Queue;
use axum::Json;
use axum::extract::State;
use dispatch::Dispatcher;
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};

use utoipa_axum::routes;
use wire::doctor::{Check, CheckVerdict, Checkup};
use wire::models::TrainMessage;
use wire::queue::Tick;

use self::finding::{Finding, Trouble, check};
use crate::{Api, Routes};

/// Within the API's own limit, so that one slow check cannot hide the others.
const CHECK_WITHIN: Duration = Duration::from_secs(22);

async fn in_time((name, finding): (&str, BoxFuture<'_, Finding>)) -> Check {
    let late = |_| {
        Err(Trouble::failure(
            format!("no answer within {CHECK_WITHIN:?}"),
            "See that service's logs.",
        ))
    };
    check(
        name,
        tokio::time::timeout(CHECK_WITHIN, finding)
            .await
            .unwrap_or_else(late),
    )
}

/// Runs every check, side by side.
pub async fn checkup(
    dispatcher: &Dispatcher,
    ticks: &Queue<Tick>,
    trainings: &Queue<TrainMessage>,
) -> Checkup {
    let suite = &dispatcher.suite;
    let rules = &dispatcher.settings.pass.rules;
    let wanted = [
        (true, "table", own::table(dispatcher).boxed()),
        (true, "table write", own::table_write(dispatcher).boxed()),
        (true, "card queue", own::queue(&dispatcher.queue).boxed()),
        (true, "tick queue", own::queue(ticks).boxed()),
        (true, "train queue", own::queue(trainings).boxed()),
        (true, "SuperPipeline", upstream::pipeline(suite).boxed()),
        (true, "AgentPod roster", upstream::roster(suite).boxed()),
        (
            rules.station_filters,
            "AgentPod registry",
            upstream::registry(suite).boxed(),
        ),
        (
            rules.policy,
            "Accounts policy",
            upstream::policy(suite).boxed(),
        ),
        (
            suite.has_witness(),
            "SuperWitness",
            upstream::witness(suite, dispatcher.effects.clock.now()).boxed(),
        ),
    ];
    let wanted: Vec<_> = wanted
        .into_iter()
        .filter_map(|(on, name, finding)| on.then_some((name, finding)))
        .collect();
    let (mut checks, of_boards, problems) = futures::join!(
        join_all(wanted.into_iter().map(in_time)),
        boards::checks(dispatcher),
        own::problems(dispatcher)
    );
    checks.extend(of_boards);
    checks.extend(problems);
    Checkup {
        ok: checks
            .iter()
            .all(|check| check.verdict != CheckVerdict::Failed),
        checks,
    }
}

pub(crate) fn routes() -> Routes {
    Routes::default().routes(routes!(doctor))
}

/// Read the table, the queues and every upstream service with the API's own role and credential.
#[utoipa::path(get, path = "/v1/doctor", tag = "status",
    responses((status = OK, description = "The checks, whether or not they passed", body = Checkup)))]
async fn doctor(State(api): State<Api>) -> Json<Checkup> {
    Json(checkup(&api.dispatcher, &api.ticks, &api.trainings).await)
}
