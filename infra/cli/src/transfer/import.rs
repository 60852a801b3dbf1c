//! Reading a file into the tables. All of it is checked before anything is written.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow};
use indicatif::ProgressBar;
use itertools::Itertools;
use store::transfer::{ArchiveError, ArchiveReader, Entry, TableName, Tally, add_missing};
use tokio::time::{Instant, sleep_until};

use super::reference::{self, Reference};
use super::{Tables, progress};

const RECORDS_A_BATCH: usize = 100;
/// Half of what one partition of an index takes, so that placing keeps the rest.
const DEPLOYED_RATE: NonZeroU32 = NonZeroU32::new(500).unwrap();
const RESUME: &str = "the import stopped part way: run it again to finish";

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Writes to the local data folder, or to a deployed environment when run as \
                        `infra/run.sh ENV superdispatch import FILE`.\n\
                        It only adds, so a second run changes nothing."
)]
pub struct ImportArgs {
    /// A file from `superdispatch export`, or superdispatch.sqlite
    file: PathBuf,
    /// Check the file, and write nothing
    #[arg(long)]
    check: bool,
    /// The most records to write in a second [default: 500 when deployed, else no limit]
    #[arg(long)]
    rate: Option<NonZeroU32>,
}

pub async fn import(args: ImportArgs) -> anyhow::Result<()> {
    let path = &args.file;
    anyhow::ensure!(
        !path.is_dir(),
        "{} is a folder: name the file in it",
        path.display()
    );
    let is_sqlite =
        open(path).and_then(|mut file| Ok(file.fill_buf()?.starts_with(reference::MAGIC)));
    if is_sqlite.with_context(|| format!("cannot read {}", path.display()))? {
        import_reference(&args).await
    } else {
        import_export(&args).await
    }
}

fn open(path: &Path) -> std::io::Result<BufReader<File>> {
    File::open(path).map(BufReader::new)
}

async fn import_reference(args: &ImportArgs) -> anyhow::Result<()> {
    let about_file = |error| anyhow!("{} {error}", args.file.display());
    let source = Reference::open(&args.file).map_err(about_file)?;
    let contents = source
        .check(&progress("Checking", None))
        .map_err(about_file)?;
    if args.check {
        println!(
            "{} can be imported: it has {} decisions.",
            args.file.display(),
            contents.decisions
        );
        return Ok(());
    }
    let tables = Tables::open().await?;
    tables.store.check_format().await?;
    let write = async {
        let offered = contents.models.len();
        let models = Tally::of(tables.store.import_models(contents.models).await?, offered);
        let mut pace = Pace::new(args, &tables, contents.decisions);
        let mut after = i64::MIN;
        while let Some((records, last)) = source
            .decisions(after, RECORDS_A_BATCH)
            .map_err(about_file)?
        {
            pace.note(tables.store.import_decisions(records).await?)
                .await;
            after = last;
        }
        let decisions = pace.finish();
        let suggestions = tables
            .store
            .import_suggestions(contents.suggestions)
            .await?;
        if decisions.added > 0 {
            tables.store.relearn().await?;
        }
        // Last, because a board that is opted in is placed on from the next sweep.
        let boards = tables.store.import_boards(&contents.boards).await?;
        anyhow::Ok([
            ("decisions", decisions),
            ("suggestions", suggestions),
            ("models", models),
            ("boards", boards),
        ])
    };
    write.await.context(RESUME)?.into_iter().for_each(report);
    Ok(())
}

async fn import_export(args: &ImportArgs) -> anyhow::Result<()> {
    let about_file = |error: ArchiveError| anyhow!("{} {error}", args.file.display());
    let entries = || {
        let mut reader = ArchiveReader::open(open(&args.file)?).map_err(about_file)?;
        anyhow::Ok(
            std::iter::from_fn(move || reader.next_entry().map_err(about_file).transpose()).fuse(),
        )
    };
    let mut counts = BTreeMap::<TableName, usize>::new();
    for entry in progress("Checking", None).wrap_iter(entries()?) {
        *counts.entry(entry?.table).or_default() += 1;
    }
    let total = counts.values().sum();
    if args.check {
        println!(
            "{} can be imported: it has {total} items.",
            args.file.display()
        );
        return Ok(());
    }
    let tables = Tables::open().await?;
    tables.store.read_format().await?;
    counts
        .keys()
        .try_for_each(|name| tables.named(*name).map(drop))?;

    let mut pace = Pace::new(args, &tables, total);
    let mut add = async |batch: Vec<Entry>| {
        for (name, items) in batch
            .into_iter()
            .map(|entry| (entry.table, entry.item))
            .into_group_map()
        {
            pace.note(
                add_missing(tables.named(name)?, items)
                    .await
                    .context(RESUME)?,
            )
            .await;
        }
        anyhow::Ok(())
    };
    let mut boards = Vec::new();
    for batch in &entries()?.chunks(RECORDS_A_BATCH) {
        let mut batch: Vec<_> = batch.try_collect()?;
        boards.extend(batch.extract_if(.., |entry| entry.is_board()));
        add(batch).await?;
    }
    add(boards).await?;
    report(("items", pace.finish()));
    Ok(())
}

fn report((what, Tally { added, kept }): (&str, Tally)) {
    println!("{what}: {added} added, {kept} already there");
}

/// Counts what was written, shows it, and holds it to the rate.
struct Pace {
    rate: Option<NonZeroU32>,
    batch_started: Instant,
    tally: Tally,
    bar: ProgressBar,
}

impl Pace {
    fn new(args: &ImportArgs, tables: &Tables, total: usize) -> Self {
        Self {
            rate: args.rate.or(tables.deployed.then_some(DEPLOYED_RATE)),
            batch_started: Instant::now(),
            tally: Tally::default(),
            bar: progress("Importing", Some(total)),
        }
    }

    async fn note(&mut self, batch: Tally) {
        self.tally += batch;
        self.bar.inc((batch.added + batch.kept) as u64);
        if let Some(rate) = self.rate {
            sleep_until(self.batch_started + Duration::from_secs(batch.added as u64) / rate.get())
                .await;
        }
        self.batch_started = Instant::now();
    }

    fn finish(self) -> Tally {
        self.tally
    }
}
