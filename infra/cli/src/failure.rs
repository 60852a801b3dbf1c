//! The failures that a script can tell apart by their exit codes.

use std::process::ExitCode;

/// Each reads as one line, with its cure.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// What was typed cannot be used.
    #[error("{0}")]
    Usage(String),
    /// No answer came.
    #[error(
        "cannot reach {url}: {cause}. Start `superdispatch serve`, or set SUPERDISPATCH_URL to a deployed API"
    )]
    Unreachable { url: String, cause: String },
    #[error("no token: set SUPERDISPATCH_TOKEN, or name a file that holds one with --token-file")]
    NoToken,
    /// What was named does not exist.
    #[error("{0}")]
    NotFound(String),
    /// The API answered with an error.
    #[error("{}", explain(*.status, .body))]
    Refused { status: u16, body: String },
}

fn explain(status: u16, body: &str) -> String {
    #[derive(serde::Deserialize)]
    struct Stated {
        error: String,
        #[serde(alias = "message")]
        detail: Option<String>,
    }
    let stated = serde_json::from_str(body)
        .ok()
        .map(|Stated { error, detail }| match detail {
            Some(detail) => format!("{error}: {detail}"),
            None => error,
        });
    match (status, stated) {
        (401, _) => {
            "the token was refused: set SUPERDISPATCH_TOKEN to the root token or to a named one in force"
                .into()
        }
        (404, Some(stated)) if stated == "not found" => {
            "not found: check the id, that its board was opted in, and SUPERDISPATCH_URL".into()
        }
        (429, None) => "the API is throttling requests: try again shortly".into(),
        (500.., stated) => format!(
            "the API failed with {status} ({}): run `superdispatch doctor`",
            stated.as_deref().unwrap_or("no cause given")
        ),
        (_, Some(stated)) => stated,
        (_, None) => format!("the answer, {status}, is not SuperDispatch's: check SUPERDISPATCH_URL"),
    }
}

impl Failure {
    /// Whether trying again later may help.
    pub fn is_passing(&self) -> bool {
        matches!(
            self,
            Self::Unreachable { .. }
                | Self::Refused {
                    status: 429 | 500..,
                    ..
                }
        )
    }
}

/// The exit code for `error`, as `docs/cli.md` lists them. Clap also exits with 2.
pub fn exit_code(error: &anyhow::Error) -> ExitCode {
    ExitCode::from(match error.downcast_ref() {
        Some(Failure::Usage(_) | Failure::Refused { status: 400, .. }) => 2,
        Some(failure) if failure.is_passing() => 3,
        Some(
            Failure::NoToken
            | Failure::Refused {
                status: 401 | 403, ..
            },
        ) => 4,
        Some(Failure::NotFound(_) | Failure::Refused { status: 404, .. }) => 5,
        _ => 1,
    })
}
