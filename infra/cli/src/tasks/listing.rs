//! What the commands that list rows share.

use crate::client::{Client, Remote, Request};
use crate::paging::{self, Limit};
use crate::when;
use anyhow::Result;
use effects::Time;
use serde::de::DeserializeOwned;
use tasks::{Listing, PipelineId};

/// Which rows of a list.
#[derive(Debug, clap::Args)]
pub(super) struct Scope {
    /// Only this pipeline's
    #[arg(long, value_name = "ID")]
    pub(super) pipeline: Option<PipelineId>,
    /// Only from this time on, or this long ago: 2026-03-02, 24h
    #[arg(long, value_parser = when::past)]
    pub(super) since: Option<Time>,
}

impl Scope {
    pub(super) fn get<'a>(&self, client: &'a Client, path: &str) -> Request<'a> {
        client.get(path).query(&Listing {
            pipeline_id: self.pipeline,
            since: self.since,
            ..Listing::default()
        })
    }
}

/// Prints the list at `/v1/<field>`.
pub(super) async fn list<T: DeserializeOwned>(
    remote: &Remote,
    field: &'static str,
    limit: Limit,
    for_people: impl FnOnce(Vec<T>) -> String,
) -> Result<()> {
    let client = remote.client()?;
    paging::rows(|| client.get(&format!("/v1/{field}")), field, limit)
        .await?
        .show(&client, for_people)
}
