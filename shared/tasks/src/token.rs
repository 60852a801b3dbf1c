//! The secrets that we give out. They share one shape, by which they are kept out of the logs.

use std::fmt;

use effects::Chance;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::AccountId;
use crate::ids::ID_DIGITS;

const ACCOUNT: &str = "sdacct_";
const CALLBACK: &str = "sdtask_";
const SIGNING: &str = "sdsign_";
const RANDOM_BYTES: usize = 32;

/// A token or a signing secret.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Credential(String);

impl Credential {
    /// An account's token. It names its account, so that one read checks it and one write replaces it.
    pub(crate) fn for_account(account: AccountId, chance: &Chance) -> Self {
        Self(format!(
            "{ACCOUNT}{}{}",
            hex::encode(account.0),
            chance.hex(RANDOM_BYTES)
        ))
    }

    pub(crate) fn for_callback(chance: &Chance) -> Self {
        Self(format!("{CALLBACK}{}", chance.hex(RANDOM_BYTES)))
    }

    pub(crate) fn for_signing(chance: &Chance) -> Self {
        Self(format!("{SIGNING}{}", chance.hex(RANDOM_BYTES)))
    }

    pub(crate) fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}

/// The account that `token` claims to belong to.
pub(crate) fn claimed_account(token: &str) -> Option<AccountId> {
    hex::decode(token.strip_prefix(ACCOUNT)?.get(..ID_DIGITS)?)
        .ok()?
        .try_into()
        .ok()
        .map(AccountId)
}

/// The SHA-256 of `text`, in hex.
pub(crate) fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// Whether `token` has the digest `expected`, found in constant time.
pub(crate) fn has_digest(token: &str, expected: &str) -> bool {
    digest(token)
        .as_bytes()
        .ct_eq(expected.to_ascii_lowercase().as_bytes())
        .into()
}

/// `text` without any credential of ours. A pipeline that echoes its request would otherwise hand the payer
/// the token that ends the task.
pub(crate) fn redact(text: &str) -> String {
    [ACCOUNT, CALLBACK, SIGNING]
        .into_iter()
        .fold(text.to_owned(), |text, prefix| {
            let mut parts = text.split(prefix);
            let mut kept = parts.next().unwrap_or_default().to_owned();
            for part in parts {
                let rest = part.trim_start_matches(|character: char| character.is_ascii_hexdigit());
                let is_credential = part.len() - rest.len() >= 2 * RANDOM_BYTES;
                kept.extend(if is_credential {
                    ["[redacted]", rest]
                } else {
                    [prefix, part]
                });
            }
            kept
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_redacted_and_other_text_is_kept() {
        let chance = Chance::seeded(1);
        let [account, callback, signing] = [
            Credential::for_account(AccountId([7; 12]), &chance),
            Credential::for_callback(&chance),
            Credential::for_signing(&chance),
        ]
        .map(|credential| credential.0);
        assert_eq!(claimed_account(&account), Some(AccountId([7; 12])));
        assert_eq!(
            redact(&format!(
                "{account}, é{callback}{callback} sdtask_ab {signing}."
            )),
            "[redacted], é[redacted][redacted] sdtask_ab [redacted]."
        );
    }
}
