//! `superdispatch models`: training, judging and pinning the learned models.

use std::time::Duration;

use anyhow::{Result, bail};
use itertools::{Itertools, izip};
use learning::{Model, Pin, Report, TrainingStatus};
use placement::{ModelId, Time};
use wire::models::{
    ModelAnswer, ModelList, PinRequest, Routing, TrainRefusal, TrainRequest, TrainingAnswer,
};

use crate::client::{Client, Method, Remote, Reply};
use crate::failure::Failure;
use crate::output::{self, or_dash};
use crate::when;

const POLL_EVERY: Duration = Duration::from_secs(2);
const WAIT_AT_MOST: Duration = Duration::from_mins(30);

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// List the models, newest first (the default)
    List,
    /// Say who places, and why
    Status,
    /// Train a model, which becomes the challenger
    Train {
        /// Only decisions since this time or span, such as 2026-03-02 or 7d
        #[arg(long, value_parser = when::past, value_name = "WHEN")]
        since: Option<Time>,
        /// A number to record with the model
        #[arg(long)]
        seed: Option<u64>,
    },
    /// Show a model's weights and holdout figures
    Show {
        /// Its version, such as v3, or its id
        #[arg(value_parser = model_name)]
        model: String,
    },
    /// Show how a model does against the formula, and what its gate still needs
    Report {
        /// Its version, such as v3, or its id
        #[arg(value_parser = model_name)]
        model: String,
    },
    /// Have one model or the formula place, whatever the gates say
    Pin {
        /// A version, such as v3, or `formula`
        #[arg(value_parser = pin)]
        what: Pin,
    },
    /// Let the gates decide again
    Unpin,
}

fn version(text: &str) -> Option<u32> {
    text.trim().trim_start_matches(['v', 'V']).parse().ok()
}

fn model_name(text: &str) -> Result<String, &'static str> {
    let id = || {
        Some(
            text.trim()
                .to_lowercase()
                .parse::<ModelId>()
                .ok()?
                .to_string(),
        )
    };
    version(text)
        .map(|version| format!("v{version}"))
        .or_else(id)
        .ok_or("write a version such as v3, or a model's id")
}

fn pin(text: &str) -> Result<Pin, &'static str> {
    let formula = text
        .trim()
        .eq_ignore_ascii_case("formula")
        .then_some(Pin::Formula);
    formula
        .or(version(text).map(Pin::Version))
        .ok_or("write a version such as v3, or `formula`")
}

pub async fn run(Args { command, remote }: Args) -> Result<()> {
    let client = remote.client()?;
    let one = |model: &str| client.get("/v1/models").segment(model);
    let pinning = |method| client.request(method, "/v1/routing/pin");
    let done = match command.unwrap_or(Command::List) {
        Command::List => return client.get("/v1/models").show(list).await,
        Command::Status => return client.get("/v1/routing").show(routing).await,
        Command::Unpin => return pinning(Method::DELETE).show(routing).await,
        Command::Train { since, seed } => {
            return output::spinning("Training", train(&client, TrainRequest { since, seed }))
                .await?
                .show(model);
        }
        Command::Show { model: name } => one(&name).show(model).await,
        Command::Report { model } => one(&model).segment("shadow-report").show(report).await,
        Command::Pin { what } => {
            pinning(Method::PUT)
                .json(&PinRequest { pin: what })
                .show(routing)
                .await
        }
    };
    done.map_err(|error| match error.downcast_ref() {
        Some(Failure::Refused { status: 404, .. }) => {
            Failure::NotFound("no such model: `superdispatch models` lists them".to_owned()).into()
        }
        _ => error,
    })
}

/// The answer that holds the model, however long that takes the API.
async fn train(client: &Client, request: TrainRequest) -> Result<Reply> {
    let reply = match client
        .request(Method::POST, "/v1/models/train")
        .json(&request)
        .send()
        .await
    {
        Err(Failure::Refused { status: 422, body }) => bail!(refusal(serde_json::from_str(&body)?)),
        reply => reply?,
    };
    let Ok(TrainingAnswer { training, location }) = reply.json() else {
        return Ok(reply);
    };
    for _ in 0..WAIT_AT_MOST.as_secs() / POLL_EVERY.as_secs() {
        tokio::time::sleep(POLL_EVERY).await;
        match client
            .get(&location)
            .send()
            .await?
            .json::<TrainingAnswer>()?
            .training
            .status
        {
            TrainingStatus::Pending => {}
            TrainingStatus::Trained => {
                return Ok(client.get("/v1/models").segment(training.id).send().await?);
            }
            TrainingStatus::Refused { error, count } => {
                bail!(refusal(TrainRefusal { error, count }))
            }
            TrainingStatus::Failed { error } => bail!("training failed: {error}"),
        }
    }
    bail!(
        "training has not ended: see the train function's log, and `superdispatch models show {}`",
        training.id
    )
}

fn refusal(TrainRefusal { error, count }: TrainRefusal) -> String {
    format!(
        "{error} ({count} examples): a model needs settled holds, some that succeeded and some that did not"
    )
}

fn figure(value: Option<f64>) -> String {
    or_dash(value.map(|value| format!("{value:.3}")))
}

fn list(
    ModelList {
        models,
        next_cursor,
    }: ModelList,
) -> String {
    let row = |Model {
                   version,
                   id,
                   created_at,
                   rows,
                   metrics,
                   ..
               }| {
        let [auc, loss] = [metrics.auc, metrics.log_loss].map(figure);
        [
            format!("v{version}"),
            id.to_string(),
            when::relative(created_at),
            rows.to_string(),
            auc,
            loss,
        ]
    };
    let header = ["version", "id", "trained", "examples", "auc", "log loss"];
    let table = output::table(
        header,
        models.into_iter().map(row),
        "No models. Try `superdispatch models train`.",
    );
    table
        + next_cursor.map_or(
            "",
            |_| "\nOlder models are left out: `superdispatch models show` finds any version.",
        )
}

fn model(ModelAnswer { model }: ModelAnswer) -> String {
    let Model { metrics, body, .. } = &model;
    let summary = output::fields([
        (
            "Model",
            format!("v{} {} ({})", model.version, model.id, model.kind),
        ),
        ("Trained", when::exact(model.created_at)),
        (
            "Examples",
            format!(
                "{}: {} succeeded, {} held out",
                model.rows, metrics.positives, metrics.holdout_count
            ),
        ),
        ("AUC", figure(metrics.auc)),
        ("Accuracy", figure(metrics.accuracy)),
        ("Log loss", figure(metrics.log_loss)),
    ]);
    let weights = izip!(&body.features, &body.weights)
        .map(|(name, weight)| [name.clone(), format!("{weight:+.3}")]);
    let bins = metrics.calibration.iter().map(|bin| {
        let range = format!("{:.1} to {:.1}", bin.lo, bin.hi);
        [
            range,
            bin.count.to_string(),
            figure(bin.mean_predicted),
            figure(bin.observed),
        ]
    });
    format!(
        "{summary}\n{}\n\n{}",
        output::table(["feature", "weight"], weights, "No weights."),
        output::table(
            ["prediction", "examples", "predicted", "observed"],
            bins,
            "No calibration."
        ),
    )
}

fn report(
    Report {
        version,
        standing,
        gate,
        report,
        basis,
        as_of,
        lift,
        lift_over_champion,
        ..
    }: Report,
) -> String {
    let counts = report.counts;
    output::fields([
        ("Model", format!("v{version}, {standing}")),
        (
            "Gate",
            gate.reason
                .map_or_else(|| "open".to_owned(), |reason| format!("closed ({reason})")),
        ),
        ("Why", gate.explanation),
        ("Basis", basis.to_string()),
        ("Over the formula", or_dash(lift)),
        ("Over the champion", or_dash(lift_over_champion)),
        (
            "Asked",
            format!(
                "{} decisions, of which it placed {}",
                counts.recorded, counts.acted
            ),
        ),
        (
            "In shadow",
            format!(
                "{} informative, agreeing on {}",
                counts.informative, counts.agree
            ),
        ),
        ("Counted up to", or_dash(as_of.map(when::exact))),
    ])
}

fn routing(
    Routing {
        seats, pin, lineup, ..
    }: Routing,
) -> String {
    let named = |version: Option<u32>| version.map(|version| format!("v{version}"));
    let shares = lineup
        .entrants
        .iter()
        .map(|entrant| format!("v{} {:.0}%", entrant.version, 100.0 * entrant.share));
    output::fields([
        ("Routing", lineup.summary),
        ("Why", or_dash(lineup.explanation)),
        ("Champion", or_dash(named(seats.champion))),
        ("Challenger", or_dash(named(seats.challenger))),
        (
            "Pin",
            or_dash(pin.map(|pin| named(pin.version()).unwrap_or_else(|| "formula".to_owned()))),
        ),
        (
            "Shares",
            or_dash(Some(shares.format(", ").to_string()).filter(|shares| !shares.is_empty())),
        ),
    ])
}
