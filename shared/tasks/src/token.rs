//! The secrets that we give out. They share one shape, by which they are kept out of the logs.

use std::fmt;

use effects::Chance;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::ids::ID_DIGITS;
use crate::{AccountId, TaskId};

const ACCOUNT: &str = "sdacct_";
const CALLBACK: &str = "sdtask_";
const PAYER: &str = "sdpaid_";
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

    /// The token of a task's payer. It names its task.
    pub(crate) fn for_payer(task: TaskId, chance: &Chance) -> Self {
        Self(format!(
            "{PAYER}{}{}",
            hex::encode(task.0),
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

fn id_after(prefix: &str, token: &str) -> Option<[u8; ID_DIGITS / 2]> {
    let digits = token.strip_prefix(prefix)?.get(..ID_DIGITS)?;
    hex::decode(digits).ok()?.try_into().ok()
}

/// The account that `token` claims to belong to.
pub(crate) fn claimed_account(token: &str) -> Option<AccountId> {
    id_after(ACCOUNT, token).map(AccountId)
}

/// The task that `token` claims to have paid for.
pub(crate) fn claimed_task(token: &str) -> Option<TaskId> {
    id_after(PAYER, token).map(TaskId)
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
    [ACCOUNT, CALLBACK, PAYER, SIGNING]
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
