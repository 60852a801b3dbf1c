//! Writing both tables as JSON Lines.

use std::fs::File;
use std::io::{BufWriter, stdout};
use std::path::{Path, PathBuf};

use anyhow::Context;
use store::format::FORMAT;
use store::transfer::{ArchiveWriter, Entry, TableName};
use tempfile::NamedTempFile;

use super::{Tables, progress};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Reads the local data folder, or a deployed environment when run as \
                        `infra/run.sh ENV superdispatch export`."
)]
pub struct ExportArgs {
    /// The file to write, which must not exist [default: standard output]
    file: Option<PathBuf>,
}

pub async fn export(args: ExportArgs) -> anyhow::Result<()> {
    let path = args.file.filter(|path| path != Path::new("-"));
    let unfinished = path.as_deref().map(start_file).transpose()?;
    let tables = Tables::open().await?;
    let format = tables.store.read_format().await?.unwrap_or(FORMAT);
    let archive = gather(&tables).await?;
    match unfinished.zip(path) {
        Some((mut file, path)) => {
            let items = archive.finish(format, BufWriter::new(&mut file))?;
            file.as_file().sync_all()?;
            file.persist_noclobber(&path)?;
            eprintln!("Exported {items} items to {}.", path.display());
        }
        None => drop(archive.finish(format, BufWriter::new(stdout().lock()))?),
    }
    Ok(())
}

/// A file that only its owner can read, and that gets its name once it is whole.
fn start_file(path: &Path) -> anyhow::Result<NamedTempFile> {
    anyhow::ensure!(
        !path.exists(),
        "{} exists: remove it, or name another file",
        path.display()
    );
    NamedTempFile::new_in(path.parent().unwrap_or(Path::new("")))
        .with_context(|| format!("cannot write {}", path.display()))
}

async fn gather(tables: &Tables) -> anyhow::Result<ArchiveWriter<File>> {
    let mut archive =
        ArchiveWriter::new(tempfile::tempfile().context("cannot make a temporary file")?);
    let bar = progress("Reading", None);
    let tasks = tables.tasks.iter().map(|table| (TableName::Tasks, table));
    for (name, table) in tasks.chain([(TableName::Placement, &tables.placement)]) {
        let mut start = None;
        loop {
            let page = table.scan_page(start).await?;
            bar.inc(page.items.len() as u64);
            let entries = page
                .items
                .into_iter()
                .map(|item| Entry { table: name, item });
            entries
                .filter(Entry::is_record)
                .try_for_each(|entry| archive.add(&entry))?;
            start = page.next;
            if start.is_none() {
                break;
            }
        }
    }
    Ok(archive)
}
