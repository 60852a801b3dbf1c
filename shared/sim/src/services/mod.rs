//! The four services' HTTP contracts: a request and the world in, an answer out.

mod accounts;
mod hub;
mod pipeline;
mod witness;

pub(crate) use accounts::Tokens;
use effects::{Request, Response};
use http::{StatusCode, header};
use placement::{BoardId, CardId, CardRef};
use serde_json::{Value, json};
use strum::Display;

use crate::{RELAY_SECRET, World};

/// The only service credential that the simulated Accounts accepts.
pub const CREDENTIAL: &str = "svc_0000000000000000d15b:simulated";
/// The principal of that credential: the `sub` of its tokens, and the `reservedBy` of its holds.
pub const PRINCIPAL: &str = "prn_d15b0000000000000000";

/// A product of the suite. Each is served under its own first path segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Service {
    /// SuperPipeline.
    Pipeline,
    /// AgentPod.
    Hub,
    /// Accounts.
    Accounts,
    /// SuperWitness.
    Witness,
}

impl Service {
    /// Its address and audience, when the suite is served at `base`.
    pub fn url(self, base: &str) -> String {
        format!("{base}/{self}")
    }
}

/// The settings that point a dispatcher at the suite served at `base`.
pub fn settings(base: &str) -> Vec<(&'static str, String)> {
    vec![
        ("SUPERPIPELINE_URL", Service::Pipeline.url(base)),
        ("AGENTPOD_URL", Service::Hub.url(base)),
        ("ORG_PLANE_URL", Service::Accounts.url(base)),
        ("SUPERWITNESS_URL", Service::Witness.url(base)),
        ("ORG_PLANE_SERVICE_CREDENTIAL", CREDENTIAL.into()),
        ("TREATY_RELAY_DELIVERY_SECRET", RELAY_SECRET.into()),
    ]
}

/// What a request asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// An access token.
    Token,
    /// The policy's verdict.
    Policy,
    /// The list of boards.
    Boards,
    /// A board's snapshot.
    Board,
    /// One card.
    Card,
    /// A card's runs.
    Attempts,
    /// Who could claim a card.
    Eligibility,
    /// A hold: the PUT.
    Hold,
    /// No hold: the DELETE.
    Release,
    /// A board's window.
    Window,
    /// A change to a board's window.
    SetWindow,
    /// Every agent's load.
    Load,
    /// A board's roster.
    Roster,
    /// The registry.
    Stations,
    /// A page of past runs.
    Runs,
}

impl Kind {
    /// The service that answers it.
    pub fn service(self) -> Service {
        match self {
            Self::Token | Self::Policy => Service::Accounts,
            Self::Roster | Self::Stations => Service::Hub,
            Self::Runs => Service::Witness,
            _ => Service::Pipeline,
        }
    }
}

/// A request, as a fault hook sees it.
#[derive(Clone, Debug)]
pub struct Call {
    /// What it asks for.
    pub kind: Kind,
    /// The board in its path.
    pub board: Option<BoardId>,
    /// The card in its path.
    pub card: Option<CardRef>,
    /// Its body: null if that is not JSON.
    pub body: Value,
    query: String,
    bearer: String,
}

impl Call {
    /// `None` if no service has such a route.
    pub(crate) fn of(request: &Request) -> Option<Self> {
        let path: Vec<_> = request.uri().path().split('/').skip(1).collect();
        let (kind, board, card) = match (request.method().as_str(), path.as_slice()) {
            ("POST", ["accounts", "api", "token", "service"]) => (Kind::Token, None, None),
            ("POST", ["accounts", "api", "policy", "decide"]) => (Kind::Policy, None, None),
            ("GET", ["hub", "api", "bridge", "boards", board, "roster"]) => {
                (Kind::Roster, Some(board), None)
            }
            ("GET", ["hub", "api", "catalog", "stations"]) => (Kind::Stations, None, None),
            ("GET", ["witness", "v1", "runs"]) => (Kind::Runs, None, None),
            ("GET", ["pipeline", "v1", "agents", "load"]) => (Kind::Load, None, None),
            ("GET", ["pipeline", "v1", "boards"]) => (Kind::Boards, None, None),
            (method, ["pipeline", "v1", "boards", board, rest @ ..]) => match (method, rest) {
                ("GET", []) => (Kind::Board, Some(board), None),
                ("GET", ["scheduling"]) => (Kind::Window, Some(board), None),
                ("PUT", ["scheduling"]) => (Kind::SetWindow, Some(board), None),
                ("GET", ["cards", card]) => (Kind::Card, Some(board), Some(card)),
                ("GET", ["cards", card, "attempts"]) => (Kind::Attempts, Some(board), Some(card)),
                ("GET", ["cards", card, "eligibility"]) => {
                    (Kind::Eligibility, Some(board), Some(card))
                }
                ("PUT", ["cards", card, "reservation"]) => (Kind::Hold, Some(board), Some(card)),
                ("DELETE", ["cards", card, "reservation"]) => {
                    (Kind::Release, Some(board), Some(card))
                }
                _ => return None,
            },
            _ => return None,
        };
        let board: Option<BoardId> = board.map(|id| id.parse()).transpose().ok()?;
        let card: Option<CardId> = card.map(|id| id.parse()).transpose().ok()?;
        let authorization = request
            .headers()
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok());
        Some(Self {
            kind,
            card: board
                .as_ref()
                .zip(card.as_ref())
                .map(|(board, card)| CardRef::new(board, card)),
            board,
            body: serde_json::from_slice(request.body()).unwrap_or_default(),
            query: request.uri().query().unwrap_or_default().into(),
            bearer: authorization
                .and_then(|value| value.strip_prefix("Bearer "))
                .unwrap_or_default()
                .into(),
        })
    }

    /// Carries the request out.
    pub(crate) fn answer(&self, world: &mut World, tokens: &mut Tokens) -> Response {
        let service = self.kind.service();
        let is_known = match service {
            Service::Accounts => self.bearer == CREDENTIAL,
            _ => tokens.admit(&self.bearer, service, world.now()),
        };
        match service {
            Service::Pipeline if world.is_down() => failure(service, 503),
            _ if !is_known => failure(service, 401),
            Service::Accounts => accounts::answer(self, world, tokens),
            Service::Hub => hub::answer(self, world),
            Service::Pipeline => pipeline::answer(self, world),
            Service::Witness => witness::answer(self, world),
        }
    }
}

/// An answer with this body, whatever that is.
pub(crate) fn raw(status: u16, body: String) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() =
        StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response.headers_mut().insert(
        header::CONTENT_TYPE,
        header::HeaderValue::from_static("application/json"),
    );
    response
}

fn ok(body: impl serde::Serialize) -> Response {
    raw(
        200,
        serde_json::to_string(&body).expect("answers have string keys"),
    )
}

/// An error in the shape that `service` gives it.
fn error(service: Service, status: u16, code: &str) -> Response {
    let error = match service {
        Service::Accounts | Service::Hub => json!(code),
        Service::Pipeline | Service::Witness => {
            json!({"code": code, "message": code.replace('_', " ")})
        }
    };
    raw(status, json!({"error": error}).to_string())
}

/// What `service` usually means by `status`.
pub(crate) fn failure(service: Service, status: u16) -> Response {
    let code = match (service, status) {
        (Service::Pipeline, 401) => "UNAUTHORIZED",
        (Service::Pipeline, 403) => "FORBIDDEN",
        (Service::Pipeline, _) => "UNEXPECTED",
        (Service::Accounts, 401) => "invalid_credential",
        (Service::Witness, 401) => "unauthenticated",
        (Service::Hub, 401) => "unauthorized",
        (_, 403) => "forbidden",
        _ => "internal",
    };
    error(service, status, code)
}
