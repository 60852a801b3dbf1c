//! An EIP-3009 authorisation, as a payer sends it.

use std::time::Duration;

use effects::Time;
use serde::{Deserialize, Serialize};

use crate::Address;
use crate::evm::{Decimal, Signature, Word};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Authorization {
    pub from: Address,
    pub to: Address,
    pub value: Decimal,
    pub valid_after: Decimal,
    pub valid_before: Decimal,
    pub nonce: Word,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SignedAuthorization {
    pub signature: Signature,
    pub authorization: Authorization,
}

impl Authorization {
    pub(crate) fn expires_at(&self) -> Time {
        let seconds = u32::try_from(self.valid_before.0).unwrap_or(u32::MAX);
        Time::default() + Duration::from_secs(seconds.into())
    }
}
