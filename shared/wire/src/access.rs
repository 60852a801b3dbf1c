//! Tokens, the list of changes, and refusals.

use access::{AuditEntry, NamedToken, Role};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Why a request was not carried out.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Refusal {
    pub error: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// Whose it is. It is kept in lower case.
    #[schema(pattern = "^[A-Za-z0-9][A-Za-z0-9._@-]{0,63}$")]
    pub name: String,
    /// What it may do: only read, unless this says otherwise.
    pub role: Option<Role>,
}

/// A token that was just made. It has no `Debug`, since it holds the secret.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct IssuedToken {
    pub token: NamedToken,
    /// What to send as the bearer token. It is shown only now.
    pub secret: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct OneToken {
    pub token: NamedToken,
}

/// Every named token, by name.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TokenList {
    pub tokens: Vec<NamedToken>,
}

/// Part of the list of changes, newest first.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChangePage {
    pub changes: Vec<AuditEntry>,
    /// Send it as `cursor` for the next page. Null on the last.
    pub next_cursor: Option<String>,
}
