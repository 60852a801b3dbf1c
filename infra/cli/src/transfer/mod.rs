//! `superdispatch import` and `superdispatch export`, which work on the tables themselves and not through the API.

mod export;
mod import;
mod reference;

use anyhow::Context;
use aws::{Aws, Table};
use effects::Effects;
pub use export::{ExportArgs, export};
pub use import::{ImportArgs, import};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use settings::Environment;
use store::Store;
use store::transfer::TableName;

/// A deployed environment's tables if `SUPERDISPATCH_TABLE` is set, else those of the local data folder.
struct Tables {
    placement: Table,
    tasks: Option<Table>,
    store: Store,
    deployed: bool,
}

impl Tables {
    async fn open() -> anyhow::Result<Self> {
        let environment = Environment::of_process();
        let effects = Effects::real()?;
        let name = |setting| environment.read(|reader| reader.text(setting).map(str::to_owned));
        let deployed = name("SUPERDISPATCH_TABLE")?;
        let (placement, tasks) = match &deployed {
            Some(table) => {
                let aws = Aws::from_environment(&effects).await;
                (
                    aws.table(table),
                    name("SUPERDISPATCH_TASKS_TABLE")?.map(|name| aws.table(&name)),
                )
            }
            None => {
                let aws = environment
                    .read(local::Storage::read)?
                    .open(&effects)
                    .await?
                    .tables;
                let placement = aws.table(local::TABLE);
                let tasks = aws.table(local::TASKS_TABLE);
                placement.create_if_absent(store::SCHEMA).await?;
                tasks.create_if_absent(tasks::SCHEMA).await?;
                (placement, Some(tasks))
            }
        };
        let store = Store::new(placement.clone(), effects.chance);
        Ok(Self {
            placement,
            tasks,
            store,
            deployed: deployed.is_some(),
        })
    }

    fn named(&self, name: TableName) -> anyhow::Result<&Table> {
        match name {
            TableName::Placement => Ok(&self.placement),
            TableName::Tasks => self.tasks.as_ref().context(
                "the file has paid tasks, and SUPERDISPATCH_TASKS_TABLE is not set: deploy paid tasks first",
            ),
        }
    }
}

/// A bar on standard error, if that is a terminal. Without a total it only counts.
fn progress(doing: &'static str, total: Option<usize>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (
            ProgressBar::new(total as u64),
            "{msg} {wide_bar} {human_pos}/{human_len}, {eta} left",
        ),
        None => (ProgressBar::no_length(), "{msg} {human_pos}"),
    };
    let style = ProgressStyle::with_template(template).expect("both templates are well formed");
    bar.with_style(style)
        .with_message(doing)
        .with_finish(ProgressFinish::AndClear)
}
