//! The data folder: private to its owner, and used by one process at a time.

use std::fs::{DirBuilder, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use backon::{BlockingRetryable, ConstantBuilder};
use dynoxide::Database;

/// A process that was just killed may keep its lock for a moment.
const LOCK_RETRIES: ConstantBuilder = ConstantBuilder::new()
    .with_delay(Duration::from_millis(20))
    .with_max_times(50);

/// The data folder cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// Another process has it.
    #[error(
        "another superdispatch is using {0}: stop it, or set SUPERDISPATCH_DATA_DIR to another folder"
    )]
    InUse(PathBuf),
    /// It cannot be made, or its table cannot be read.
    #[error("cannot keep data in {0} (SUPERDISPATCH_DATA_DIR): {1}")]
    Unusable(PathBuf, String),
}

/// An open database. Fields drop in order, so the lock outlives it.
pub struct Opened {
    pub database: Database,
    /// SQLite's log. A commit is safe from a power cut only once this has been synced.
    pub log: Arc<File>,
    _lock: File,
}

pub fn open(folder: &Path) -> Result<Opened, OpenError> {
    let unusable = |cause: &dyn ToString| OpenError::Unusable(folder.to_owned(), cause.to_string());
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
        .recursive(true)
        .create(folder)
        .map_err(|error| unusable(&error))?;

    let lock = File::create(folder.join("lock")).map_err(|error| unusable(&error))?;
    let locked = (|| lock.try_lock())
        .retry(LOCK_RETRIES)
        .when(|error| matches!(error, TryLockError::WouldBlock))
        .sleep(thread::sleep)
        .call();
    match locked {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => return Err(OpenError::InUse(folder.to_owned())),
        Err(TryLockError::Error(error)) => return Err(unusable(&error)),
    }

    let file = folder.join("dynamodb.sqlite");
    let file = file
        .to_str()
        .ok_or_else(|| unusable(&"its name is not UTF-8"))?;
    let database = Database::new(file).map_err(|error| unusable(&error))?;
    // This is dynoxide's one way to `PRAGMA synchronous = NORMAL`, which leaves the syncing of commits to us.
    database
        .disable_bulk_loading()
        .map_err(|error| unusable(&error))?;
    // SQLite keeps this file for as long as the database is open, and has no lock on it that closing ours would undo.
    let log = File::options()
        .write(true)
        .open(format!("{file}-wal"))
        .map_err(|error| unusable(&error))?;
    // A process that was killed may have left commits that it never synced, and the log's name may be new.
    log.sync_data().map_err(|error| unusable(&error))?;
    #[cfg(unix)]
    File::open(folder)
        .and_then(|folder| folder.sync_all())
        .map_err(|error| unusable(&error))?;
    Ok(Opened {
        database,
        log: Arc::new(log),
        _lock: lock,
    })
}
