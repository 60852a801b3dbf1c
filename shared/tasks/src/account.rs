//! Accounts, their tokens, and who is asking.

use aws::{AwsError, Item, Key, Write};
use effects::{Secret, SecretUnread, Time};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::table::{BODY, BY_SHARD, Kind, Parties, STAMP, item, shard, stamp};
use crate::text::Text;
use crate::token::{Credential, claimed_account, digest, has_digest};
use crate::{AccountId, Address, TaskError, Tasks};

const TOKEN_DIGEST: &str = "tokenDigest";

/// Someone who pays for tasks, owns pipelines, or both.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Account {
    pub id: AccountId,
    pub name: String,
    /// The wallet whose transfers are credited to it.
    pub wallet_address: Address,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

/// An account to make.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewAccount {
    pub name: String,
    /// Its wallet, which no other account has.
    pub wallet_address: Address,
}

/// An account, and the one showing of its token.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct AccountWithToken {
    pub account: Account,
    /// Its bearer token.
    pub token: String,
}

/// Who is asking.
#[derive(Clone, Debug)]
pub enum Viewer {
    /// The operator, who makes accounts and reads everything, but has no wallet.
    Operator,
    Account(Account),
}

impl Viewer {
    pub fn as_account(&self) -> Result<&Account, TaskError> {
        match self {
            Self::Account(account) => Ok(account),
            Self::Operator => Err(TaskError::Forbidden(
                "this needs an account's token, not the operator's",
            )),
        }
    }

    pub(crate) fn require_operator(&self) -> Result<(), TaskError> {
        match self {
            Self::Operator => Ok(()),
            Self::Account(_) => Err(TaskError::Forbidden("this needs the operator's token")),
        }
    }

    /// Whether the viewer may read what `account` may.
    pub(crate) fn reads_for(&self, account: AccountId) -> bool {
        self.as_account().map_or(true, |own| own.id == account)
    }

    pub(crate) fn may_read(&self, parties: &Parties) -> bool {
        self.reads_for(parties.payer) || self.reads_for(parties.owner)
    }
}

fn key(id: AccountId) -> Key {
    Key::new(id.to_string(), "account")
}

fn wallet_key(wallet: Address) -> Key {
    Key::new(format!("wallet#{wallet}"), "account")
}

fn account_item(account: &Account, token: &Credential) -> Item {
    item(&key(account.id), account)
        .with(TOKEN_DIGEST, digest(token.expose()))
        .with(BY_SHARD.name, Kind::Accounts.partition(shard(account.id.0)))
        .with(STAMP, stamp(account.created_at, account.id))
}

async fn is_operator(token: &str, operator_digest: &Secret) -> Result<bool, SecretUnread> {
    let matches = |expected: &SecretString| has_digest(token, expected.expose_secret());
    Ok(matches(&operator_digest.current().await?)
        || operator_digest.alternatives().await?.iter().any(matches))
}

impl Tasks {
    /// Whose `token` is.
    pub async fn authenticate(
        &self,
        token: &str,
        operator_digest: &Secret,
    ) -> Result<Viewer, TaskError> {
        let Some(id) = claimed_account(token) else {
            let known = is_operator(token, operator_digest).await;
            let known =
                known.map_err(|error| AwsError::new("check the operator's token", error))?;
            return known
                .then_some(Viewer::Operator)
                .ok_or(TaskError::Unauthorized);
        };
        let stored = self.table.get(&key(id)).await?;
        let own = stored.filter(|item| {
            item.text(TOKEN_DIGEST)
                .is_some_and(|known| has_digest(token, known))
        });
        Ok(Viewer::Account(
            own.ok_or(TaskError::Unauthorized)?.json(BODY)?,
        ))
    }

    /// Makes an account. The operator vouches that the wallet is its holder's.
    pub async fn create_account(
        &self,
        viewer: &Viewer,
        new: NewAccount,
    ) -> Result<AccountWithToken, TaskError> {
        viewer.require_operator()?;
        Text::Line.check("name", &new.name)?;
        let NewAccount {
            name,
            wallet_address,
        } = new;
        if wallet_address == Address::ZERO {
            return Err(TaskError::invalid(
                "walletAddress",
                "the zero address is nobody's wallet",
            ));
        }
        self.open_account(name, wallet_address)
            .await?
            .map_err(|holder| {
                TaskError::Conflict(format!(
                    "wallet {wallet_address} already belongs to {holder}"
                ))
            })
    }

    /// The account of a wallet that has signed a payment. If it has none, it gets one whose token nobody is shown.
    pub(crate) async fn account_of_wallet(&self, wallet: Address) -> Result<AccountId, AwsError> {
        if let Some(holder) = self.record(&wallet_key(wallet)).await? {
            return Ok(holder);
        }
        let opened = self.open_account("x402 payer".into(), wallet).await?;
        Ok(opened.map_or_else(|holder| holder, |new| new.account.id))
    }

    /// A new account, or else the one that has the wallet.
    async fn open_account(
        &self,
        name: String,
        wallet_address: Address,
    ) -> Result<Result<AccountWithToken, AccountId>, AwsError> {
        let id = AccountId(self.chance.draw());
        let account = Account {
            id,
            name,
            wallet_address,
            created_at: self.clock.now(),
        };
        let token = Credential::for_account(id, &self.chance);
        let wallet = wallet_key(wallet_address);
        let writes = vec![
            Write::put(item(&wallet, &id)).only_if_absent(),
            Write::put(account_item(&account, &token)),
        ];
        if !self.table.transact(writes).await?.is_applied()
            && let Some(holder) = self.record::<AccountId>(&wallet).await?
            && holder != id
        {
            return Ok(Err(holder));
        }
        Ok(Ok(AccountWithToken {
            account,
            token: token.expose().to_owned(),
        }))
    }

    /// Gives an account a new token, which revokes its old one.
    pub async fn replace_token(
        &self,
        viewer: &Viewer,
        id: AccountId,
    ) -> Result<AccountWithToken, TaskError> {
        viewer.require_operator()?;
        let account = self.record(&key(id)).await?.ok_or(TaskError::NotFound)?;
        let token = Credential::for_account(id, &self.chance);
        self.table
            .write(Write::put(account_item(&account, &token)))
            .await?;
        Ok(AccountWithToken {
            account,
            token: token.expose().to_owned(),
        })
    }
}
