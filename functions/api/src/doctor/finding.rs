//! What one check finds, and how that is put.

use std::fmt::Display;

use itertools::Itertools;
use suite::SuiteError;
use wire::doctor::{Check, CheckVerdict};

/// What a check found, or what is wrong.
pub(super) type Finding = Result<String, Trouble>;

pub(super) struct Trouble {
    verdict: CheckVerdict,
    found: String,
    cure: String,
}

impl Trouble {
    pub fn failure(found: impl Display, cure: impl Display) -> Self {
        Self {
            verdict: CheckVerdict::Failed,
            found: found.to_string(),
            cure: cure.to_string(),
        }
    }

    pub fn warning(found: impl Display, cure: impl Display) -> Self {
        Self {
            verdict: CheckVerdict::Warning,
            ..Self::failure(found, cure)
        }
    }
}

impl From<SuiteError> for Trouble {
    fn from(error: SuiteError) -> Self {
        Self::failure(&error, error.cure())
    }
}

impl From<store::StoreError> for Trouble {
    fn from(error: store::StoreError) -> Self {
        Self::failure(
            error,
            "Check SUPERDISPATCH_TABLE, the region, and that this role may read the table.",
        )
    }
}

pub(super) fn check(name: impl Display, finding: Finding) -> Check {
    let name = name.to_string();
    match finding {
        Ok(found) => Check {
            name,
            verdict: CheckVerdict::Passed,
            found,
            cure: None,
        },
        Err(Trouble {
            verdict,
            found,
            cure,
        }) => Check {
            name,
            verdict,
            found,
            cure: Some(cure),
        },
    }
}

pub(super) fn some_of(names: impl ExactSizeIterator<Item = String>) -> String {
    const NAMED: usize = 3;
    let more = names.len().saturating_sub(NAMED);
    let named = names.sorted().take(NAMED).join(", ");
    if more == 0 {
        named
    } else {
        format!("{named} and {more} more")
    }
}
