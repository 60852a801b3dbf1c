//! Why a call failed, and what an operator can do about it.

use std::fmt;
use std::time::Duration;

use effects::{Response, Time};
use serde::Deserialize;
use strum::Display;

const MAX_CODE_CHARS: usize = 64;
pub(crate) const MALFORMED: &str = "malformed_response";
pub(crate) const PAST_LIMIT: &str = "past_limit";
pub(crate) const TOO_LARGE: &str = "too_large";

/// A board whose snapshot is larger cannot be read.
pub const MAX_SNAPSHOT_BYTES: u64 = 256 << 20;

/// A service of the suite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
pub enum Product {
    /// Boards, cards and holds.
    SuperPipeline,
    /// Rosters and stations.
    AgentPod,
    /// Tokens and the dispatch policy.
    Accounts,
    /// Past runs.
    SuperWitness,
}

/// A call that did not give what it asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SuiteError {
    /// Who was called: Accounts, if it was the token that could not be had.
    pub service: Product,
    /// What for, such as `read the board`.
    pub call: &'static str,
    /// The answer's status, or 0 if none came.
    pub status: u16,
    /// The service's own code, else `HTTP_<status>`, `malformed_response`, `past_limit`, `too_large`,
    /// `unreachable` or `error`.
    pub code: String,
    detail: Option<String>,
    retry_after: Option<Duration>,
}

#[derive(Deserialize)]
struct ErrorBody {
    error: Code,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Code {
    Flat(String),
    Nested { code: String },
}

/// A service's word, made fit for a record or a log line.
pub(crate) fn clipped(word: &str) -> String {
    word.chars()
        .filter(|c| !c.is_control())
        .take(MAX_CODE_CHARS)
        .collect()
}

impl SuiteError {
    /// Nothing was sent, for a reason on our side.
    pub(crate) fn unsent(service: Product, call: &'static str, cause: impl fmt::Display) -> Self {
        let detail = Some(cause.to_string());
        Self {
            service,
            call,
            status: 0,
            code: "error".to_owned(),
            detail,
            retry_after: None,
        }
    }

    pub(crate) fn unreachable(
        service: Product,
        call: &'static str,
        cause: impl fmt::Display,
    ) -> Self {
        Self {
            code: "unreachable".to_owned(),
            ..Self::unsent(service, call, cause)
        }
    }

    /// A 2xx answer that is of no use, for the reason that `code` names.
    pub(crate) fn unusable(
        service: Product,
        call: &'static str,
        status: u16,
        code: &str,
        fault: String,
    ) -> Self {
        Self {
            status,
            code: code.to_owned(),
            ..Self::unsent(service, call, fault)
        }
    }

    pub(crate) fn answered(
        service: Product,
        call: &'static str,
        answer: &Response,
        now: Time,
    ) -> Self {
        let status = answer.status().as_u16();
        let stated = serde_json::from_slice(answer.body())
            .ok()
            .map(|ErrorBody { error }| match error {
                Code::Flat(code) | Code::Nested { code } => clipped(&code),
            });
        let code = stated
            .filter(|code| !code.is_empty())
            .unwrap_or_else(|| format!("HTTP_{status}"));
        Self {
            service,
            call,
            status,
            code,
            detail: None,
            retry_after: effects::retry_after(answer.headers(), now),
        }
    }

    /// Whether SuperPipeline itself says that the board or card does not exist. A proxy's 404 is not that.
    pub fn is_gone(&self) -> bool {
        let says = |code: &str| self.code.eq_ignore_ascii_case(code);
        (self.service, self.status) == (Product::SuperPipeline, 404)
            && ["BOARD_NOT_FOUND", "CARD_NOT_FOUND", "board not found"]
                .into_iter()
                .any(says)
    }

    /// Whether a board's snapshot is over [`MAX_SNAPSHOT_BYTES`].
    pub fn is_too_large(&self) -> bool {
        self.status < 300 && self.code == TOO_LARGE
    }

    /// How long the service asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// What an operator should do about it.
    pub fn cure(&self) -> String {
        use Product::*;
        let service = self.service;
        let (url, audience) = match service {
            SuperPipeline => ("SUPERPIPELINE_URL", "SUPERPIPELINE_URL"),
            AgentPod => ("AGENTPOD_URL", "AGENTPOD_AUDIENCE (else AGENTPOD_URL)"),
            SuperWitness => (
                "SUPERWITNESS_URL",
                "SUPERWITNESS_AUDIENCE (else SUPERWITNESS_URL)",
            ),
            Accounts => (
                "ORG_PLANE_URL",
                "SUPERPIPELINE_URL, AGENTPOD_AUDIENCE or SUPERWITNESS_AUDIENCE",
            ),
        };
        match (
            service,
            self.status,
            self.code.to_ascii_lowercase().as_str(),
        ) {
            _ if self.is_gone() => "Check the id. If the board was deleted, opt it out.".into(),
            _ if self.is_too_large() => format!(
                "A board's snapshot holds every card that it ever had, and may be {} MiB at most. Delete \
                 finished cards (archiving does not help), or go on with a new board.",
                MAX_SNAPSHOT_BYTES >> 20
            ),
            (_, 0, "error") => {
                format!("Check {url}, and that ORG_PLANE_SERVICE_CREDENTIAL can be read.")
            }
            (_, 0, _) => format!("Check {url}, and that {service} is up and reachable from here."),
            (_, _, PAST_LIMIT) => "Remove unused agents, or split the workspace.".into(),
            (_, _, "product_not_enabled") => {
                format!("Enable {service} for the organisation in Accounts.")
            }
            (Accounts, 401, _) => {
                "Set ORG_PLANE_SERVICE_CREDENTIAL to a credential that is in force.".into()
            }
            (Accounts, 423, _) => {
                "Lift the suspension of the service principal in Accounts.".into()
            }
            (Accounts, _, "insufficient_scope") => {
                "Grant the credential the scope policy:decide.".into()
            }
            (Accounts, 400 | 403, _) => format!(
                "Accounts does not give this credential that audience. Compare {audience} with the \
                 registered one, trailing slash included."
            ),
            (_, 401, _) => {
                format!("Set {audience} to exactly the audience that {service} expects.")
            }
            (SuperPipeline, 403, _) => {
                "Grant the credential the scopes cards:read, dispatch:read and dispatch:reserve."
                    .into()
            }
            (AgentPod, 403, _) => {
                "Add our principal to the hub's ROSTER_READERS and CATALOG_READERS.".into()
            }
            (_, 429, _) => {
                format!("{service} is limiting our rate: raise SUPERDISPATCH_SWEEP_SECONDS.")
            }
            (_, 500.., _) => format!("{service} is failing: see its own logs."),
            _ => format!(
                "Check that {url} is the API of a current {service}, with no path or redirect."
            ),
        }
    }
}

impl fmt::Display for SuiteError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: cannot {}: ", self.service, self.call)?;
        if self.status != 0 {
            write!(f, "{} ", self.status)?;
        }
        f.write_str(&self.code)?;
        self.detail
            .iter()
            .try_for_each(|detail| write!(f, " ({detail})"))
    }
}

impl std::error::Error for SuiteError {}
