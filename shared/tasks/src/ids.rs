//! Typed ids: a prefix and 24 hex digits.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub(crate) const ID_DIGITS: usize = 24;

macro_rules! id {
    ($(#[$meta:meta])* $name:ident, $noun:literal, $prefix:literal) => {
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, utoipa::ToSchema)]
        #[serde(try_from = "String", into = "String")]
        #[schema(value_type = String)]
        pub struct $name(pub(crate) [u8; ID_DIGITS / 2]);

        impl FromStr for $name {
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let text = text.trim().to_ascii_lowercase();
                let bytes = || hex::decode(text.strip_prefix($prefix)?).ok()?.try_into().ok();
                bytes().map(Self).ok_or(concat!("not ", $noun, " id: write ", $prefix, " and 24 hex digits"))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}{}", $prefix, hex::encode(self.0))
            }
        }

        crate::text::as_text!($name);
    };
}

id!(
    /// An account: `acc_` and 24 hex digits.
    AccountId, "an account", "acc_"
);
id!(
    /// A pipeline: `pip_` and 24 hex digits.
    PipelineId, "a pipeline", "pip_"
);
id!(
    /// A task: `tsk_` and 24 hex digits.
    TaskId, "a task", "tsk_"
);

impl TaskId {
    /// The id of the one task that `source` may fund.
    pub(crate) fn derived(source: &str) -> Self {
        let hash = Sha256::digest(source);
        Self(std::array::from_fn(|position| hash[position]))
    }

    /// The id of the task's log with this number. The first is 0.
    pub(crate) fn log(self, number: u32) -> String {
        format!("log_{}{number:02}", hex::encode(self.0))
    }
}
