//! `superdispatch pipelines` and `insights`.

use anyhow::Result;
use effects::Time;
use itertools::Itertools;
use serde::Deserialize;
use tasks::{
    Address, Amount, Endpoint, Insights, NewPipeline, Pipeline, PipelineChange, PipelineId,
    RefundPolicy, RegisteredPipeline, Role, RoleInsights,
};

use crate::client::{Method, Remote};
use crate::output::{self, or_dash};
use crate::paging::Limit;
use crate::when;

const PATH: &str = "/v1/pipelines";

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// List the pipelines [default]
    List(Limit),
    /// Show a pipeline, and where to pay it
    Show(Which),
    /// Register a pipeline, and print its signing secret this once
    Register {
        /// Its name
        name: String,
        /// Where tasks are sent: https, at a public address
        #[arg(long, value_name = "URL")]
        endpoint: Endpoint,
        /// Any of observer, architect, auditor and planner, comma-separated
        #[arg(long, required = true, value_delimiter = ',')]
        roles: Vec<Role>,
        /// The least that a task must be funded with
        #[arg(long, value_name = "FND")]
        price: Amount,
        /// Where payers pay. It can never be changed
        #[arg(long, value_name = "ADDRESS")]
        pay_to: Address,
        #[command(flatten)]
        terms: Terms,
    },
    /// Change a pipeline of your own
    Change {
        #[command(flatten)]
        which: Which,
        /// A new name
        #[arg(long)]
        name: Option<String>,
        /// A new endpoint
        #[arg(long, value_name = "URL")]
        endpoint: Option<Endpoint>,
        /// New roles, comma-separated
        #[arg(long, value_delimiter = ',')]
        roles: Option<Vec<Role>>,
        /// A new price
        #[arg(long, value_name = "FND")]
        price: Option<Amount>,
        #[command(flatten)]
        terms: Terms,
    },
    /// Have nothing more sent to it. Tasks that wait are refunded
    Deactivate(Which),
    /// Take tasks again
    Activate(Which),
    /// Let anyone pay it by x402, without an account
    Publish(Which),
    /// Take tasks only from accounts
    Unpublish(Which),
    /// Replace the signing secret, and print the new one this once
    Secret(Which),
    /// Probe the endpoint
    Sync(Which),
}

#[derive(Debug, clap::Args)]
struct Which {
    /// The pipeline
    id: PipelineId,
}

#[derive(Debug, clap::Args)]
struct Terms {
    /// What it does
    #[arg(long)]
    description: Option<String>,
    /// What a failed task is refunded: full (at first) or none
    #[arg(long, value_name = "POLICY")]
    refunds: Option<RefundPolicy>,
    /// How long a task may take (an hour at first)
    #[arg(long, value_name = "N")]
    deadline_seconds: Option<u32>,
}

#[derive(Deserialize)]
struct OnePipeline {
    pipeline: Pipeline,
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.remote.client()?;
    let patch = |which: Which, change| {
        client
            .request(Method::PATCH, PATH)
            .segment(which.id)
            .json(&change)
    };
    let set_active = |which, active| {
        patch(
            which,
            PipelineChange {
                is_active: Some(active),
                ..Default::default()
            },
        )
    };
    let set_published = |which, published| {
        patch(
            which,
            PipelineChange {
                is_published: Some(published),
                ..Default::default()
            },
        )
    };
    let request = match args.command.unwrap_or(Command::List(args.limit)) {
        Command::List(limit) => {
            return super::listing::list(&args.remote, "pipelines", limit, table).await;
        }
        Command::Register {
            name,
            endpoint,
            roles,
            price,
            pay_to,
            terms,
        } => {
            let new = NewPipeline {
                name,
                description: terms.description.unwrap_or_default(),
                roles,
                endpoint,
                payment_address: pay_to,
                price_per_task: price,
                is_active: None,
                is_published: None,
                refund_policy: terms.refunds,
                deadline_seconds: terms.deadline_seconds,
            };
            return client
                .request(Method::POST, PATH)
                .json(&new)
                .show(with_secret)
                .await;
        }
        Command::Change {
            which,
            name,
            endpoint,
            roles,
            price,
            terms,
        } => {
            let change = PipelineChange {
                name,
                description: terms.description,
                roles,
                endpoint,
                price_per_task: price,
                refund_policy: terms.refunds,
                deadline_seconds: terms.deadline_seconds,
                ..Default::default()
            };
            patch(which, change)
        }
        Command::Secret(which) => {
            let request = client
                .request(Method::POST, PATH)
                .segment(which.id)
                .segment("secret");
            return request.show(with_secret).await;
        }
        Command::Deactivate(which) => set_active(which, false),
        Command::Activate(which) => set_active(which, true),
        Command::Publish(which) => set_published(which, true),
        Command::Unpublish(which) => set_published(which, false),
        Command::Show(which) => client.get(PATH).segment(which.id),
        Command::Sync(which) => client
            .request(Method::POST, PATH)
            .segment(which.id)
            .segment("sync"),
    };
    request
        .show(|OnePipeline { pipeline }| describe(pipeline))
        .await
}

fn with_secret(registered: RegisteredPipeline) -> String {
    format!(
        "{}\nSigning secret, which is not shown again: {}",
        describe(registered.pipeline),
        registered.signing_secret
    )
}

fn state(pipeline: &Pipeline) -> String {
    match (pipeline.is_active, &pipeline.sync_error) {
        (false, _) => "inactive".into(),
        (true, None) if pipeline.is_published => "active, published".into(),
        (true, None) => "active".into(),
        (true, Some(cause)) => format!("not reached: {cause}"),
    }
}

fn describe(pipeline: Pipeline) -> String {
    output::fields([
        ("Pipeline", format!("{} ({})", pipeline.name, pipeline.id)),
        ("State", state(&pipeline)),
        ("Description", pipeline.description),
        ("Roles", pipeline.roles.iter().join(", ")),
        ("Endpoint", pipeline.endpoint.to_string()),
        (
            "Price",
            format!(
                "{} FND, paid to {}",
                pipeline.price_per_task, pipeline.payment_address
            ),
        ),
        ("Refunds", pipeline.refund_policy.to_string()),
        ("Deadline", format!("{} s", pipeline.deadline_seconds)),
        ("Completed", pipeline.task_count.to_string()),
        (
            "Synced",
            pipeline.synced_at.map_or("never".into(), when::relative),
        ),
    ])
}

fn table(pipelines: Vec<Pipeline>) -> String {
    let row = |pipeline: &Pipeline| {
        [
            pipeline.id.to_string(),
            pipeline.name.clone(),
            pipeline.roles.iter().join(", "),
            pipeline.price_per_task.to_string(),
            pipeline.task_count.to_string(),
            state(pipeline),
        ]
    };
    let if_empty = "No pipeline yet. Register one with `superdispatch pipelines register`.";
    output::table(
        ["pipeline", "name", "roles", "price", "completed", "state"],
        pipelines.iter().map(row),
        if_empty,
    )
}

#[derive(Debug, clap::Args)]
pub struct InsightsArgs {
    #[command(flatten)]
    which: Which,
    /// Count only tasks from this time on, or this long ago: 2026-03-02, 24h
    #[arg(long, value_parser = when::past)]
    since: Option<Time>,
    #[command(flatten)]
    remote: Remote,
}

pub async fn insights(args: InsightsArgs) -> Result<()> {
    let client = args.remote.client()?;
    let request = client.get(PATH).segment(args.which.id).segment("insights");
    request
        .query(&[("since", args.since)])
        .show(insight_table)
        .await
}

pub fn insight_table(insights: Insights) -> String {
    let row = |role: &RoleInsights| {
        let failures = role
            .failures_by_status
            .iter()
            .map(|(status, count)| format!("{count} with {status}"))
            .join(", ");
        [
            role.role.to_string(),
            role.tasks.to_string(),
            role.completed.to_string(),
            if failures.is_empty() {
                "0".into()
            } else {
                failures
            },
            or_dash(
                role.duration_ms
                    .map(|ms| format!("{} / {} / {}", ms.p50, ms.p90, ms.p99)),
            ),
            role.earned_fnd.to_string(),
            or_dash(role.fnd_per_second.map(|rate| rate.rounded(3))),
        ]
    };
    let header = [
        "role",
        "tasks",
        "completed",
        "failed",
        "p50 / p90 / p99 ms",
        "earned",
        "fnd/s",
    ];
    let note = if insights.truncated {
        "\nOnly the newest tasks are counted: narrow it with --since."
    } else {
        ""
    };
    output::table(header, insights.roles.iter().map(row), "No role.") + note
}
