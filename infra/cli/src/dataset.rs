//! `superdispatch dataset`: every page of the dataset, as JSON Lines.

use std::time::Duration;

use anyhow::{Context, Result};
use backon::{ExponentialBuilder, Retryable};
use placement::Time;
use wire::models::{FIRST_PAGE, NEXT_CURSOR_HEADER};

use crate::client::Remote;
use crate::failure::Failure;
use crate::{output, when};

/// One passing fault should not cost a long download.
const RETRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(250));

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only decisions since this time or span, such as 2026-03-02 or 7d
    #[arg(long, value_parser = when::past, value_name = "WHEN")]
    since: Option<Time>,
    /// Go on from where a download stopped
    #[arg(long, default_value = FIRST_PAGE, hide_default_value = true)]
    cursor: String,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(
    Args {
        since,
        mut cursor,
        remote,
    }: Args,
) -> Result<()> {
    let client = remote.client()?;
    loop {
        let ask = || {
            client
                .get("/v1/dataset")
                .query(&[("cursor", &cursor)])
                .query(&[("since", since)])
                .send()
        };
        let page = match ask.retry(RETRIES).when(Failure::is_passing).await {
            Err(failure) if cursor != FIRST_PAGE && failure.is_passing() => {
                return Err(failure).context(format!(
                    "the rows are incomplete: add --cursor {cursor} for the rest"
                ));
            }
            page => page?,
        };
        if !page.text.is_empty() {
            output::print_json(&page.text)?;
        }
        let Some(next) = page.headers.get(NEXT_CURSOR_HEADER) else {
            return Ok(());
        };
        cursor = next.to_str()?.to_owned();
    }
}
