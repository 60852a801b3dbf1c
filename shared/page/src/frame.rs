//! What surrounds every page: its head, its navigation and the headers that confine it.

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::{self, HeaderName};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use maud::{DOCTYPE, Markup, html};

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const CONFINED: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
];
const STYLE: &str = "/console/console.css";
const SCRIPT: &str = "/console/console.js";
const ICON: &str = "/console/icon.svg";

/// The console's style sheet, script and icon. They need no sign-in, and only `api` serves them.
pub fn assets<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let file = |kind: &'static str, text: &'static str| {
        get(async move || {
            (
                [
                    (header::CONTENT_TYPE, kind),
                    (header::CACHE_CONTROL, "max-age=300"),
                ],
                text,
            )
        })
    };
    Router::new()
        .route(
            STYLE,
            file(
                "text/css; charset=utf-8",
                include_str!("../assets/console.css"),
            ),
        )
        .route(
            SCRIPT,
            file(
                "text/javascript; charset=utf-8",
                include_str!("../assets/console.js"),
            ),
        )
        .route(
            ICON,
            file("image/svg+xml", include_str!("../assets/icon.svg")),
        )
}

/// A part of the console.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    /// Holds, waits and cards. Its pages keep themselves up to date.
    Now,
    Advice,
    /// Charts of the counters.
    Stats,
    /// Learned routing.
    Models,
    Tasks,
}

const SECTIONS: [(Section, &str, &str); 5] = [
    (Section::Now, "/console", "Now"),
    (Section::Advice, "/console/advice", "Advice"),
    (Section::Stats, "/console/stats", "Stats"),
    (Section::Models, "/console/models", "Models"),
    (Section::Tasks, "/console/tasks", "Tasks"),
];

/// The frame of a page for someone who is signed in.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub section: Section,
    pub has_tasks: bool,
}

fn document(title: &str, navigation: Markup, main: Markup) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · SuperDispatch" }
                link rel="stylesheet" href=(STYLE);
                link rel="icon" href=(ICON);
                script type="module" src=(SCRIPT) {}
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                header {
                    a.brand href="/console" { img src=(ICON) alt="" width="22" height="22"; "SuperDispatch" }
                    (navigation)
                }
                (main)
            }
        }
    };
    (CONFINED, page).into_response()
}

impl Frame {
    pub fn around(self, title: &str, content: Markup) -> Response {
        let is_live = self.section == Section::Now;
        let navigation = html! {
            nav aria-label="Sections" {
                @for (section, path, name) in SECTIONS {
                    @if section != Section::Tasks || self.has_tasks {
                        a href=(path) aria-current=[(section == self.section).then_some("page")] { (name) }
                    }
                }
            }
            form method="post" action="/console/sign-out" {
                @if is_live { label { input #live type="checkbox" checked; span #freshness { "Live" } } }
                button.quiet { "Sign out" }
            }
        };
        document(
            title,
            navigation,
            html! { main #main tabindex="-1" { h1 { (title) } (content) } },
        )
    }

    /// A page that says why there is nothing to show.
    pub fn fault(self, status: StatusCode, why: &str) -> Response {
        let title = status.canonical_reason().unwrap_or("Failed");
        (status, self.around(title, html! { p.notice { (why) } })).into_response()
    }
}

/// The page that asks for a token, and goes on to the path `next`. `refusal` says what was wrong with the last.
pub fn sign_in_form(next: &str, refusal: Option<&str>) -> Response {
    let main = html! {
        main #main .narrow {
            form.panel method="post" action="/console/sign-in" {
                h1 { "Sign in" }
                @if let Some(refusal) = refusal { p.notice role="alert" { (refusal) } }
                label for="token" { "Token" }
                input #token name="token" type="password" autocomplete="current-password" required autofocus;
                input name="next" type="hidden" value=(next);
                button { "Sign in" }
                p.muted { "A read-only token is enough: the console changes nothing." }
            }
        }
    };
    (
        StatusCode::UNAUTHORIZED,
        document("Sign in", html! {}, main),
    )
        .into_response()
}
