//! The way to the suite, for the commands that need no dispatcher.

use std::sync::Arc;

use anyhow::Result;
use effects::{Effects, Secret};
use settings::{Environment, SecretSetting, SuiteSettings};
use suite::{Suite, SuiteError};

use crate::names::Names;

/// The suite that the settings of `serve` name.
pub async fn connect(effects: &Effects) -> Result<Suite> {
    let settings = Environment::of_process().read(SuiteSettings::read)?;
    // AWS is not so much as looked for unless the credential is kept there.
    let credential: Secret = match &settings.credential {
        SecretSetting::Value(value) => Arc::new(value.clone()),
        managed => aws::Aws::from_environment(effects).await.secret(managed),
    };
    Ok(dispatch::suite(&settings, credential, effects))
}

pub fn with_cure(error: SuiteError) -> String {
    format!("{error}. {}", error.cure())
}

/// Every board of the workspace.
pub async fn boards(suite: &Suite) -> Result<Names> {
    let boards = suite
        .boards()
        .await
        .map_err(with_cure)
        .map_err(anyhow::Error::msg)?;
    Ok(boards
        .into_iter()
        .map(|board| (board.id, board.name))
        .collect())
}
