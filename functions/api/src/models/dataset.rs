//! The dataset, whole or in pages. A caller who did not ask for pages is refused rather than given a part.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use futures::TryStreamExt;
use itertools::Itertools;
use learning::{DATASET_SCHEMA, Lesson, RunEnd};
use placement::Time;
use store::decisions::{DecisionFilter, Listing, NotACursor, Position, Record};
use store::models::Ledger;
use store::{Store, StoreError};
use strum::{EnumString, VariantNames};
use utoipa::ToSchema;
use utoipa_axum::routes;
use wire::models::{FIRST_PAGE, NEXT_CURSOR_HEADER};

use crate::input::Params;
use crate::{Api, ApiError, Routes};

/// This leaves room for escaping within Lambda's 6 MB.
const MAX_PAGE_BYTES: usize = 3_500_000;
const MAX_READING: Duration = Duration::from_secs(15);
const TOO_LARGE: &str = "the dataset is too large for one answer: ask with cursor=start, then with each answer's \
                         x-next-cursor until there is none; or run `superdispatch dataset`";

pub(crate) fn routes() -> Routes {
    Routes::default().routes(routes!(get_dataset))
}

#[derive(Clone, Copy, EnumString, VariantNames, ToSchema)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[schema(rename_all = "lowercase")]
enum Format {
    Jsonl,
    Json,
}

/// A place between two rows. One decision of a large workspace can fill more than a page.
#[derive(Clone, Copy, Default)]
struct Cursor {
    after: Option<Position>,
    rows_of_next: usize,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let after = self
            .after
            .map_or_else(|| FIRST_PAGE.to_owned(), |after| after.to_string());
        write!(f, "{after}.{}", self.rows_of_next)
    }
}

impl FromStr for Cursor {
    type Err = NotACursor;

    fn from_str(text: &str) -> Result<Self, NotACursor> {
        let (after, rows) = text.split_once('.').unwrap_or((text, "0"));
        let after = (after != FIRST_PAGE).then(|| after.parse()).transpose()?;
        Ok(Self {
            after,
            rows_of_next: rows.parse().map_err(|_| NotACursor)?,
        })
    }
}

/// How runs ended, as far as `train` has found out. It is asked in the decisions' order.
struct RunEnds {
    ledger: Ledger,
    chunk: Option<(Position, Vec<Lesson>)>,
}

impl RunEnds {
    async fn of(&mut self, store: &Store, record: &Record) -> Result<RunEnd, StoreError> {
        let position = record.position();
        let is_counted =
            Some(position) <= self.ledger.through() && record.decision.outcome.is_some();
        if is_counted && self.chunk.as_ref().is_none_or(|(end, _)| *end < position) {
            self.chunk = store.lessons_around(&self.ledger, position).await?;
        }
        let mut lessons = self.chunk.iter().flat_map(|(_, lessons)| lessons);
        Ok(lessons
            .find(|lesson| lesson.decision == record.decision.id)
            .map_or(RunEnd::Unknown, |lesson| lesson.run))
    }
}

/// The rows from `cursor` on, each as JSON, and where the rest starts if there is any.
async fn read_page(
    api: &Api,
    since: Option<Time>,
    mut cursor: Cursor,
    limit: usize,
) -> Result<(Vec<String>, Option<Cursor>), ApiError> {
    let (store, until) = (api.store(), api.now() + MAX_READING);
    let mut runs = RunEnds {
        ledger: store.ledger().await?,
        chunk: None,
    };
    let filter = DecisionFilter {
        since,
        ..DecisionFilter::default()
    };
    let mut records = store.decisions(Listing {
        filter,
        oldest_first: true,
        after: cursor.after,
        ..Listing::default()
    });
    let (mut rows, mut bytes) = (Vec::new(), 0);
    while let Some(record) = records.try_next().await? {
        let (run, candidates) = (runs.of(store, &record).await?, record.candidates.parse());
        for row in learning::rows(&record.decision, &candidates, run).skip(cursor.rows_of_next) {
            if rows.len() == limit || bytes > MAX_PAGE_BYTES {
                return Ok((rows, Some(cursor)));
            }
            let row = serde_json::to_string(&row)
                .expect("rows have string keys and no failing serialiser");
            bytes += row.len();
            rows.push(row);
            cursor.rows_of_next += 1;
        }
        cursor = Cursor {
            after: Some(record.position()),
            rows_of_next: 0,
        };
        if api.now() >= until {
            return Ok((rows, Some(cursor)));
        }
    }
    Ok((rows, None))
}

/// Download one row for each candidate of each settled decision, oldest first.
#[utoipa::path(get, path = "/v1/dataset", tag = "learning",
    params(
        ("since" = inline(Option<Time>), Query, description = "Decisions made at or after this"),
        ("format" = inline(Option<Format>), Query, description = "`jsonl` unless given"),
        ("cursor" = Option<String>, Query, description = "Asks for pages: `start`, then each page's `x-next-cursor`"),
        ("limit" = Option<u32>, Query, minimum = 1, description = "Asks for pages of at most this many rows"),
    ),
    responses(
        (status = OK, description = "The rows",
            content((String = "application/x-ndjson"), (Object = "application/json")),
            headers(("x-dataset-schema" = u32), ("x-next-cursor" = Option<String>, description = "Unless it is the last page"))),
        (status = UNPROCESSABLE_ENTITY, description = "It needs pages", body = wire::access::Refusal),
    ))]
async fn get_dataset(State(api): State<Api>, params: Params) -> Result<Response, ApiError> {
    let (since, format) = (
        params.time("since")?,
        params.choice("format")?.unwrap_or(Format::Jsonl),
    );
    let cursor: Option<Cursor> = params.parsed("cursor", "start, or a page's x-next-cursor")?;
    let limit = params.read("limit", "a whole number from 1", |text| {
        text.parse().ok().filter(|rows| *rows > 0)
    })?;
    let (rows, next) = read_page(
        &api,
        since,
        cursor.unwrap_or_default(),
        limit.unwrap_or(usize::MAX),
    )
    .await?;
    if next.is_some() && cursor.is_none() && limit.is_none() {
        return Err(ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, TOO_LARGE));
    }
    let (content_type, body) = match format {
        Format::Jsonl => (
            "application/x-ndjson",
            rows.iter().flat_map(|row| [row.as_str(), "\n"]).collect(),
        ),
        Format::Json => {
            let next = next
                .map(|next| format!(r#","nextCursor":"{next}""#))
                .unwrap_or_default();
            (
                "application/json",
                format!(
                    r#"{{"schema":{DATASET_SCHEMA},"rows":[{}]{next}}}"#,
                    rows.iter().format(",")
                ),
            )
        }
    };
    let next = next.map(|next| (NEXT_CURSOR_HEADER, next.to_string()));
    let headers = AppendHeaders(
        [("x-dataset-schema", DATASET_SCHEMA.to_string())]
            .into_iter()
            .chain(next),
    );
    Ok(([(header::CONTENT_TYPE, content_type)], headers, body).into_response())
}
