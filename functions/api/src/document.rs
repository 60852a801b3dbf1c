//! The OpenAPI document: what the handlers declare, and the refusals that all of them share.

use std::sync::Arc;

use axum::extract::{MatchedPath, Request, State};
use axum::http::Method;
use axum::middleware::Next;
use axum::response::Response;
use itertools::Itertools;
use serde_json::{Value, json};
use utoipa::openapi::path::{Operation, ParameterIn, PathItem};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, Info, OpenApi, Ref, RefOr, ResponseBuilder};
use utoipa::{PartialSchema, ToSchema};
use wire::access::Refusal;

use crate::ApiError;
use crate::input::Params;

/// A copy of what `task-api` declares, so that this function carries none of its code.
const PAID_TASKS: &str = include_str!("../paid-tasks.openapi.json");
const SCHEME: &str = "bearer";
const SHARED_REFUSALS: [(&str, &str); 6] = [
    ("400", "The text names the parameter or field that is wrong"),
    ("401", "The token is missing, wrong or revoked"),
    ("403", "The token's role does not allow this"),
    ("404", "There is no such thing"),
    ("413", "The body is too large"),
    ("503", "Something that the API depends on failed: try again"),
];

/// `document` of the routes that need a token, with all that they have in common.
pub(crate) fn of_guarded(mut document: OpenApi) -> OpenApi {
    document.info = Info::new("SuperDispatch", settings::VERSION);
    let components = document.components.get_or_insert_default();
    components.add_security_scheme(
        SCHEME,
        SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)),
    );
    components
        .schemas
        .insert(Refusal::name().into(), Refusal::schema());
    let paths = document.paths.paths.values_mut();
    for operation in paths
        .flat_map(|path| {
            [
                &mut path.get,
                &mut path.put,
                &mut path.post,
                &mut path.delete,
            ]
        })
        .flatten()
    {
        operation.security = Some(vec![SecurityRequirement::new(SCHEME, [""; 0])]);
        for (status, description) in SHARED_REFUSALS {
            let body = Content::new(Some(Ref::from_schema_name(Refusal::name())));
            let refusal = ResponseBuilder::new()
                .description(description)
                .content("application/json", body);
            operation
                .responses
                .responses
                .entry(status.to_owned())
                .or_insert_with(|| refusal.into());
        }
    }
    document
}

/// `ours` as `/openapi.json` gives it.
pub(crate) fn served(ours: &OpenApi, has_tasks: bool) -> Value {
    let mut document = json!(ours);
    if has_tasks {
        let paid: Value = serde_json::from_str(PAID_TASKS).expect("a test made it");
        for part in ["/paths", "/components/schemas"] {
            if let Some(Value::Object(entries)) = document.pointer_mut(part)
                && let Some(Value::Object(more)) = paid.pointer(part)
            {
                entries.extend(more.clone());
            }
        }
    }
    document
}

fn operation<'a>(path: &'a PathItem, method: &Method) -> Option<&'a Operation> {
    match *method {
        Method::GET | Method::HEAD => path.get.as_ref(),
        Method::PUT => path.put.as_ref(),
        Method::POST => path.post.as_ref(),
        Method::DELETE => path.delete.as_ref(),
        _ => None,
    }
}

/// Refuses a parameter that the route does not document: a mistyped filter would else widen the answer unseen.
pub(crate) async fn refuse_unknown_params(
    State(document): State<Arc<OpenApi>>,
    path: MatchedPath,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let path = document.paths.paths.get(path.as_str());
    if let Some(operation) = path.and_then(|path| operation(path, request.method())) {
        check_names(&Params::of(request.uri()), operation).map_err(ApiError::bad_request)?;
    }
    Ok(next.run(request).await)
}

fn check_names(params: &Params, operation: &Operation) -> Result<(), String> {
    let in_query = operation
        .parameters
        .iter()
        .flatten()
        .filter_map(|parameter| match parameter {
            RefOr::T(it) if it.parameter_in == ParameterIn::Query => Some(it.name.as_str()),
            _ => None,
        });
    let known: Vec<_> = in_query.collect();
    if let Some(name) = params.names().find(|name| !known.contains(name)) {
        let known = if known.is_empty() {
            "none".to_owned()
        } else {
            known.join(", ")
        };
        return Err(format!(
            "{name} is not a parameter of this route, which takes {known}"
        ));
    }
    params
        .names()
        .duplicates()
        .next()
        .map_or(Ok(()), |name| Err(format!("{name} is given twice")))
}
