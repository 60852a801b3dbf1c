//! What a request asks of which service.

use effects::Request;
use http::header;
use placement::{BoardId, CardId, CardRef};
use serde_json::Value;
use strum::Display;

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
    pub(super) query: String,
    pub(super) bearer: String,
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
}
