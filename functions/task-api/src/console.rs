//! The console's pages of paid tasks. This function serves them, since `api` cannot read the table.

use std::time::Duration;

use axum::Router;
use axum::extract::{FromRequestParts, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
use axum::routing::get;
use extract::{Id, Query};
use maud::{Markup, html};
use page::{
    Frame, Section, Sessions, Tone, aside, badge, length, moment, panel, table, tiles, timeline,
};
use tasks::{Direction, Listing, RoutingLog, Status, Task, TaskId, Viewer};

use crate::{Answer, Api};

pub const PATH: &str = "/console/tasks";
const FRAME: Frame = Frame {
    section: Section::Tasks,
    has_tasks: true,
};

pub fn routes() -> Router<Api> {
    Router::new()
        .route(PATH, get(list))
        .route(&format!("{PATH}/{{id}}"), get(show))
}

/// A browser that signed in with the root token. Named tokens are revoked in a table that we cannot read.
struct SignedIn;

impl FromRequestParts<Api> for SignedIn {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, Response> {
        let sessions = Sessions {
            key: api.root_token_hash.clone(),
            clock: api.tasks.clock,
        };
        match sessions.subject(&parts.headers).await {
            Ok(Some(subject)) if subject == "root" => Ok(Self),
            Ok(named) => Err(page::sign_in_form(
                parts.uri.path(),
                named.map(|_| "Paid tasks need the root token."),
            )),
            Err(error) => {
                tracing::error!("tasks: {error}");
                Err(FRAME.fault(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "The root token's hash cannot be read.",
                ))
            }
        }
    }
}

async fn framed(page: impl Future<Output = Answer<(String, Markup)>>) -> Response {
    match page.await {
        Ok((title, content)) => FRAME.around(&title, content),
        Err(refusal) => FRAME.fault(refusal.status, &refusal.error),
    }
}

async fn list(State(api): State<Api>, _: SignedIn, listing: Answer<Query<Listing>>) -> Response {
    framed(async {
        let page = api.tasks.tasks(&Viewer::Operator, &listing?.0, None).await?;
        let row = |task: &Task| {
            html! {
                td.words { a href={ (PATH) "/" (task.id) } { (task.title) } }
                td { (task.agent_name) }
                td { (task.role) }
                td { (task.amount_fnd) }
                td { (status(task)) }
                td { (moment(task.created_at)) }
            }
        };
        let header = ["Task", "Pipeline", "Role", "FND", "Status", "Funded"];
        let content = html! {
            @if page.rows.is_empty() {
                (aside(html! { "No task yet. A payer funds one with " code { "superdispatch tasks submit" } "." }))
            } @else {
                (table("Paid tasks", &header, page.rows.iter().map(row)))
            }
            @if let Some(cursor) = page.next { p { a href={ (PATH) "?cursor=" (cursor) } { "Older tasks" } } }
        };
        Ok(("Paid tasks".into(), panel("Newest first", content)))
    })
    .await
}

async fn show(State(api): State<Api>, _: SignedIn, id: Answer<Id<TaskId>>) -> Response {
    framed(async {
        let task = api.tasks.task(&Viewer::Operator, id?.0).await?;
        let took = task.completed_at.map_or("not ended".into(), |at| elapsed(at.since(task.created_at)));
        let content = html! {
            p { (status(&task)) " " code { (task.id) } }
            (tiles([
                ("Pipeline", task.agent_name.clone()),
                ("Role", task.role.to_string()),
                ("Funded with", format!("{} FND", task.amount_fnd)),
                ("Took", took),
            ]))
            (panel("Request", html! {
                @for paragraph in task.description.lines() { p { (paragraph) } }
                (aside(html! { "Paid by " code { (task.payer_id) } @if let Some(hash) = task.transaction_hash { " in " code { (hash) } } }))
            }))
            (panel("Round trip", timeline(task.logs.iter().map(|log| (tone(log), log.timestamp, step(log))))))
        };
        Ok((task.title, content))
    })
    .await
}

fn status(task: &Task) -> Markup {
    let tone = match task.status {
        Status::Pending => Tone::Warn,
        Status::Running => Tone::Live,
        Status::Completed => Tone::Good,
        Status::Failed => Tone::Bad,
    };
    html! { (badge(tone, task.status)) @if task.refunded { " refunded" } }
}

fn tone(log: &RoutingLog) -> Tone {
    match log.status_code {
        200 => Tone::Good,
        202 => Tone::Live,
        429 | 503 => Tone::Warn,
        _ => Tone::Bad,
    }
}

fn step(log: &RoutingLog) -> Markup {
    html! {
        h3 {
            (log.meaning())
            @if log.direction == Direction::Inbound {
                " " (badge(tone(log), log.status_code))
                small { " after " (elapsed(Duration::from_millis(log.duration))) }
            }
        }
        code.payload { (log.payload) }
    }
}

fn elapsed(span: Duration) -> String {
    if span.as_secs() < 10 {
        format!("{} ms", span.as_millis())
    } else {
        length(span)
    }
}
