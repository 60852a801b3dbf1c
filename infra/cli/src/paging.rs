//! Lists that come in pages. Rows stay as the API wrote them, so `--json` loses no field that is new to us.

use std::collections::HashMap;
use std::num::NonZeroUsize;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::client::{Client, Request};
use crate::output;

/// The most rows that the API gives at once.
pub const MAX_PAGE: usize = 200;

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Limit {
    /// Show at most this many
    #[arg(long, short = 'n', default_value = "50")]
    limit: NonZeroUsize,
}

impl Limit {
    pub const NONE: Self = Self {
        limit: NonZeroUsize::MAX,
    };
}

/// The rows of several pages.
pub struct Rows {
    field: &'static str,
    pub rows: Vec<Box<RawValue>>,
    next_cursor: Option<String>,
}

/// Follows `nextCursor`, gathering each page's `field`. A page may be empty and still have a next.
pub async fn rows<'a>(
    request: impl Fn() -> Request<'a>,
    field: &'static str,
    limit: Limit,
) -> Result<Rows> {
    let mut all = Rows {
        field,
        rows: Vec::new(),
        next_cursor: None,
    };
    let progress = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{pos} {msg}")?)
        .with_message(field);
    loop {
        let wanted = (limit.limit.get() - all.rows.len()).min(MAX_PAGE);
        let reply = request()
            .query(&[("limit", wanted)])
            .query(&[("cursor", &all.next_cursor)])
            .send()
            .await?;
        let page: HashMap<&str, &RawValue> = reply.json()?;
        let part = |name| {
            page.get(name)
                .map(|part| part.get())
                .with_context(|| format!("the answer has no {name}"))
        };
        all.rows
            .extend(serde_json::from_str::<Vec<_>>(part(field)?)?);
        all.next_cursor = serde_json::from_str(part("nextCursor")?)?;
        if all.next_cursor.is_none() || all.rows.len() >= limit.limit.get() {
            progress.finish_and_clear();
            return Ok(all);
        }
        progress.set_position(all.rows.len() as u64);
    }
}

impl Rows {
    /// Whether the limit may have left some out.
    pub fn is_cut(&self) -> bool {
        self.next_cursor.is_some()
    }

    /// Prints them as one page under `--json`, and else what `for_people` makes of them.
    pub fn show<T: DeserializeOwned>(
        &self,
        client: &Client,
        for_people: impl FnOnce(Vec<T>) -> String,
    ) -> Result<()> {
        let rows = serde_json::to_string(&self.rows)?;
        if client.json {
            let cursor = serde_json::to_string(&self.next_cursor)?;
            return output::print_json(&format!(
                r#"{{"{}":{rows},"nextCursor":{cursor}}}"#,
                self.field
            ));
        }
        output::print(&for_people(serde_json::from_str(&rows)?))?;
        if self.is_cut() {
            eprintln!("There may be more: raise --limit.");
        }
        Ok(())
    }
}
