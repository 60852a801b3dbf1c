//! Hands each request to one function, in the shape that the HTTP API gives it.

use std::cmp::Reverse;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::response::IntoResponse;
use http::header::COOKIE;
use http::{HeaderMap, HeaderValue, StatusCode};
use tower::ServiceExt;

use super::lambda::RUNNING;

#[derive(Default)]
pub struct Gateway(Vec<Integration>);

struct Integration {
    function: &'static str,
    prefix: &'static str,
    routes: Router,
}

impl Gateway {
    pub fn add(&mut self, function: &'static str, prefix: &'static str, routes: Router) {
        // A router builds its services on every call until it is given a state.
        self.0.push(Integration {
            function,
            prefix: prefix.trim_end_matches('/'),
            routes: routes.with_state(()),
        });
        self.0
            .sort_by_key(|integration| Reverse(integration.prefix.len()));
    }

    pub fn into_router(self) -> Router {
        let gateway = Arc::new(self);
        Router::new().fallback(async move |mut request: Request| {
            let Some(Integration {
                function, routes, ..
            }) = gateway.integration_for(request.uri().path())
            else {
                return StatusCode::NOT_FOUND.into_response();
            };
            *request.headers_mut() = joined(request.headers());
            RUNNING
                .scope(function, routes.clone().oneshot(request))
                .await
                .into_response()
        })
    }

    fn integration_for(&self, path: &str) -> Option<&Integration> {
        let covers = |prefix| {
            path.strip_prefix(prefix)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.0.iter().find(|integration| covers(integration.prefix))
    }
}

/// One value for each name: a function on AWS never sees a header twice.
fn joined(headers: &HeaderMap) -> HeaderMap {
    let join = |name| {
        let values: Vec<_> = headers
            .get_all(name)
            .iter()
            .map(HeaderValue::as_bytes)
            .collect();
        HeaderValue::from_bytes(&values.join(if name == COOKIE {
            b"; ".as_slice()
        } else {
            b","
        }))
        .ok()
    };
    headers
        .keys()
        .filter_map(|name| Some((name.clone(), join(name)?)))
        .collect()
}
