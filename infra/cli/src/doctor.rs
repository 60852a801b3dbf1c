//! `superdispatch doctor`.

use anyhow::{Result, ensure};
use aws::Aws;
use dispatch::{DispatchSettings, Dispatcher};
use effects::Effects;
use itertools::Itertools;
use settings::{Environment, Metrics};
use store::Store;
use wire::doctor::{CheckVerdict, Checkup};

use crate::client::Remote;
use crate::output;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Run the checks here, with the functions' settings and your AWS credentials, instead of in the API
    #[arg(long)]
    direct: bool,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(Args { direct, remote }: Args) -> Result<()> {
    let checkup = output::spinning("Checking", async {
        if direct {
            check_here().await
        } else {
            remote.client()?.get("/v1/doctor").send().await?.json()
        }
    });
    let checkup: Checkup = checkup.await?;
    // A closed pipe must not hide a failed check.
    let printed = if remote.json {
        output::print_json(&serde_json::to_string(&checkup)?)
    } else {
        output::print(&report(&checkup))
    };
    let failed = checkup
        .checks
        .iter()
        .filter(|check| check.verdict == CheckVerdict::Failed);
    ensure!(
        checkup.ok,
        "failed: {}",
        failed.map(|check| &check.name).unique().join(", ")
    );
    printed
}

/// Unlike a function's start, this neither stops at a bad table nor marks a new one.
async fn check_here() -> Result<Checkup> {
    let (settings, table, cards, ticks, trainings) = Environment::of_process().read(|reader| {
        let table = settings::table_name(reader);
        let settings = DispatchSettings::read(reader);
        let cards = settings::card_queue_url(reader);
        let ticks = settings::tick_queue_url(reader);
        (
            settings,
            table,
            cards,
            ticks,
            reader.required_url("SUPERDISPATCH_TRAIN_QUEUE_URL"),
        )
    })?;
    let effects = Effects::real()?;
    let aws = Aws::from_environment(&effects).await;
    let credential = aws.secret(&settings.suite.credential);
    let store = Store::new(aws.table(&table), effects.chance.clone());
    let dispatcher = Dispatcher::new(
        &settings,
        credential,
        store,
        aws.queue(&cards),
        effects,
        Metrics::default(),
    );
    Ok(api::checkup(&dispatcher, &aws.queue(&ticks), &aws.queue(&trainings)).await)
}

fn report(checkup: &Checkup) -> String {
    let rows = checkup.checks.iter().flat_map(|check| {
        let cure = check
            .cure
            .iter()
            .map(|cure| [String::new(), String::new(), format!("Cure: {cure}")]);
        [[
            output::word(&check.verdict),
            check.name.clone(),
            check.found.clone(),
        ]]
        .into_iter()
        .chain(cure)
    });
    output::table(["verdict", "check", "found"], rows, "")
}
