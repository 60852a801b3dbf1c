//! `superdispatch tasks`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use effects::Chance;
use serde::Deserialize;
use tasks::{
    Amount, Dispatch, PaymentTerms, PipelineId, Role, Status, Task, TaskId, TransactionHash,
};

use super::listing::Scope;
use super::logs;
use crate::client::{Client, Method, Remote, Reply};
use crate::failure::Failure;
use crate::paging::{self, Limit};
use crate::{output, when};

const PATH: &str = "/v1/tasks";
const FIRST_POLL: Duration = Duration::from_millis(50);
const SLOWEST_POLL: Duration = Duration::from_secs(2);

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    list: List,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// List the tasks that you paid for or were asked to do [default]
    List(List),
    /// Show a task and its round trip
    Show {
        /// The task
        id: TaskId,
    },
    /// Fund a task from a payment that you have made to its pipeline
    Submit(Submit),
}

#[derive(Debug, clap::Args)]
struct List {
    /// Only those that are pending, running, completed or failed
    #[arg(long)]
    status: Option<Status>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    limit: Limit,
}

#[derive(Debug, clap::Args)]
struct Submit {
    /// What is wanted, in one line
    title: String,
    /// The pipeline that is to do it
    #[arg(long, value_name = "ID")]
    pipeline: PipelineId,
    /// One of the pipeline's roles
    #[arg(long)]
    role: Role,
    /// What to take from the balance: at least the pipeline's price
    #[arg(long, value_name = "FND")]
    amount: Amount,
    /// The hash of your payment. It can be cited again while the balance lasts
    #[arg(long, value_name = "HASH")]
    payment: TransactionHash,
    /// What is wanted, in full
    #[arg(long, default_value = "", hide_default_value = true)]
    description: String,
    /// The same key gives the same task, so that a repeat costs nothing [default: a new one]
    #[arg(long)]
    key: Option<String>,
    /// Wait until the task has ended, and fail if it did
    #[arg(long)]
    wait: bool,
}

#[derive(Deserialize)]
pub struct OneTask {
    pub task: Task,
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.remote.client()?;
    match args.command.unwrap_or(Command::List(args.list)) {
        Command::List(List {
            status,
            scope,
            limit,
        }) => {
            let request = || scope.get(&client, PATH).query(&[("status", status)]);
            paging::rows(request, "tasks", limit)
                .await?
                .show(&client, table)
        }
        Command::Show { id } => client.get(PATH).segment(id).show(describe).await,
        Command::Submit(args) => submit(&client, args).await,
    }
}

async fn submit(client: &Client, args: Submit) -> Result<()> {
    let dispatch = Dispatch {
        pipeline_id: args.pipeline,
        role: args.role,
        title: args.title,
        description: args.description,
        amount_fnd: args.amount,
        transaction_hash: args.payment,
    };
    let key = args.key.unwrap_or_else(|| Chance::from_os().hex(12));
    let sent = client
        .request(Method::POST, PATH)
        .header("idempotency-key", &key)
        .json(&dispatch)
        .send()
        .await;
    let reply = sent.inspect_err(|failure| advise(failure, &key))?;
    if !args.wait {
        return reply.show(describe);
    }
    let id = reply.json::<OneTask>()?.task.id;
    let ended = output::spinning("waiting for the pipeline", until_ended(client, id)).await;
    let ended = ended.with_context(|| format!("{id} is funded, but cannot be followed"))?;
    ended.show(describe)?;
    ensure!(
        ended.json::<OneTask>()?.task.status == Status::Completed,
        "the task failed"
    );
    Ok(())
}

/// Says what to do about a submission that failed: how to repeat it safely, or what to pay where.
fn advise(failure: &Failure, key: &str) {
    #[derive(Deserialize)]
    struct Unpaid {
        payment: PaymentTerms,
    }
    if failure.is_passing() {
        eprintln!(
            "The task may have been funded. Repeat this with --key {key}, and it is funded only once."
        );
    } else if let Failure::Refused { body, .. } = failure
        && let Ok(Unpaid { payment }) = serde_json::from_str(body)
    {
        let PaymentTerms {
            chain_id,
            from,
            to,
            price_per_task,
            confirmations,
            tokens,
        } = payment;
        let tokens = itertools::join(tokens.iter().map(|token| token.address), " or ");
        eprintln!(
            "A task costs {price_per_task} FND: token {tokens} on chain {chain_id}, from {from} to {to}, \
             with {confirmations} confirmations."
        );
    }
}

/// The task, once it has ended.
pub async fn until_ended(client: &Client, id: TaskId) -> Result<Reply> {
    let mut pause = FIRST_POLL;
    loop {
        tokio::time::sleep(pause).await;
        let reply = client.get(PATH).segment(id).send().await?;
        if reply.json::<OneTask>()?.task.completed_at.is_some() {
            return Ok(reply);
        }
        pause = SLOWEST_POLL.min(pause * 2);
    }
}

fn status(task: &Task) -> String {
    if task.refunded {
        format!("{}, refunded", task.status)
    } else if let Some(payment) = task.payment {
        format!("{}, payment {payment}", task.status)
    } else {
        task.status.to_string()
    }
}

pub fn describe(OneTask { task }: OneTask) -> String {
    let fields = output::fields([
        ("Task", format!("{} ({})", task.title, task.id)),
        (
            "Pipeline",
            format!(
                "{}, as {}, for {} FND",
                task.agent_name, task.role, task.amount_fnd
            ),
        ),
        ("Status", status(&task)),
        ("Result", output::or_dash(task.result.as_ref())),
    ]);
    format!("{fields}\n{}", logs::round_trip(&task))
}

fn table(tasks: Vec<Task>) -> String {
    let row = |task: Task| {
        let status = status(&task);
        let role = task.role.to_string();
        let amount = task.amount_fnd.to_string();
        [
            task.id.to_string(),
            task.title,
            task.agent_name,
            role,
            amount,
            status,
            when::relative(task.created_at),
        ]
    };
    let header = [
        "task", "title", "pipeline", "role", "fnd", "status", "funded",
    ];
    output::table(
        header,
        tasks.into_iter().map(row),
        "No task. Fund one with `superdispatch tasks submit`.",
    )
}
