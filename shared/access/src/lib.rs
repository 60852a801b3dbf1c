//! Who may operate the dispatcher, and what they have changed.

use primitives::Time;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};
use utoipa::ToSchema;

/// What a token may do.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantNames,
    ToSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Role {
    /// Read, and change nothing.
    ReadOnly,
    /// Everything but managing tokens.
    Operator,
}

/// A named token. Its secret is not kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NamedToken {
    /// Whose it is.
    pub name: String,
    /// What it may do.
    pub role: Role,
    pub created_at: Time,
}

/// A request that changed something, or may have.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = Change)]
pub struct AuditEntry {
    /// When it arrived.
    pub at: Time,
    /// The name of its token, or `root`.
    pub by: String,
    /// Its HTTP method.
    pub method: String,
    pub path: String,
    /// Its body, if it had one.
    pub body: Option<String>,
    /// Its answer's status. Null while it runs, and if it never finished.
    pub status: Option<u16>,
}
