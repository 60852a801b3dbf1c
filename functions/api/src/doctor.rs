//! A real, authorised read of everything that placing depends on. It changes nothing.

mod boards;
mod own;
mod upstream;

use std::fmt::Display;
use std::time::Duration;

use aws::Queue;
use axum::Json;
use axum::extract::State;
use dispatch::Dispatcher;
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use suite::SuiteError;
use utoipa_axum::routes;
use wire::doctor::{Check, CheckVerdict, Checkup};
use wire::models::TrainMessage;
use wire::queue::Tick;

use crate::{Api, Routes};

/// Within the API's own limit, so that one slow check cannot hide the others.
const CHECK_WITHIN: Duration = Duration::from_secs(22);

/// What a check found, or what is wrong.
type Finding = Result<String, Trouble>;

struct Trouble {
    verdict: CheckVerdict,
    found: String,
    cure: String,
}

impl Trouble {
    fn failure(found: impl Display, cure: impl Display) -> Self {
        Self {
            verdict: CheckVerdict::Failed,
            found: found.to_string(),
            cure: cure.to_string(),
        }
    }

    fn warning(found: impl Display, cure: impl Display) -> Self {
        Self {
            verdict: CheckVerdict::Warning,
            ..Self::failure(found, cure)
        }
    }
}

impl From<SuiteError> for Trouble {
    fn from(error: SuiteError) -> Self {
        Self::failure(&error, error.cure())
    }
}

impl From<store::StoreError> for Trouble {
    fn from(error: store::StoreError) -> Self {
        Self::failure(
            error,
            "Check SUPERDISPATCH_TABLE, the region, and that this role may read the table.",
        )
    }
}

fn check(name: impl Display, finding: Finding) -> Check {
    let name = name.to_string();
    match finding {
        Ok(found) => Check {
            name,
            verdict: CheckVerdict::Passed,
            found,
            cure: None,
        },
        Err(Trouble {
            verdict,
            found,
            cure,
        }) => Check {
            name,
            verdict,
            found,
            cure: Some(cure),
        },
    }
}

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
        (true, "card queue", own::queue(&dispatcher.queue).boxed()),
        (true, "tick queue", own::queue(ticks).boxed()),
        (true, "train queue", own::queue(trainings).boxed()),
        (true, "sweep", own::sweep(dispatcher).boxed()),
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
    let (mut checks, of_boards) = futures::join!(
        join_all(wanted.into_iter().map(in_time)),
        boards::checks(dispatcher)
    );
    checks.extend(of_boards);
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
