//! A service's access token: kept in memory, minted once for all who wait, and dropped when refused.

use std::sync::{Arc, Mutex};
use std::sync::{MutexGuard, PoisonError};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use effects::{Clock, Effects};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared, WeakShared};
use placement::{PrincipalId, Time};
use secrecy::SecretString;
use serde::Deserialize;

use crate::accounts::Accounts;
use crate::call::{Call, Endpoint, Reply, StreamedReply};
use crate::{Product, Service, SuiteError};

/// A token is renewed this long before it ends, or at half its life if that is later.
const RENEWAL_MARGIN: Duration = Duration::from_secs(60);

/// What a token says of us. It is not verified: it came straight from its issuer.
#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct Claims {
    pub(crate) sub: Option<PrincipalId>,
    pub(crate) scope: Option<String>,
}

impl Claims {
    fn of(jwt: &str) -> Option<Self> {
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(jwt.split('.').nth(1)?).ok()?).ok()
    }
}

#[derive(Debug)]
pub(crate) struct Token {
    bearer: SecretString,
    renew_at: Time,
}

type Minting = BoxFuture<'static, Result<Arc<Token>, SuiteError>>;

#[derive(Debug, Default)]
struct Cache {
    token: Option<Arc<Token>>,
    claims: Claims,
    /// Weak, so that a request which all its callers have abandoned is not left half-done for the next.
    minting: Option<WeakShared<Minting>>,
}

/// A service, with the token that it takes.
#[derive(Debug)]
pub(crate) struct Authorised {
    endpoint: Endpoint,
    audience: String,
    accounts: Arc<Accounts>,
    clock: Clock,
    cache: Mutex<Cache>,
}

impl Authorised {
    pub(crate) fn new(
        product: Product,
        service: Service,
        accounts: &Arc<Accounts>,
        effects: &Effects,
    ) -> Self {
        Self {
            endpoint: Endpoint::new(product, &service.url, effects),
            audience: service.audience,
            accounts: accounts.clone(),
            clock: effects.clock,
            cache: Mutex::default(),
        }
    }

    pub(crate) fn claims(&self) -> Claims {
        locked(&self.cache).claims.clone()
    }

    pub(crate) async fn send(self: &Arc<Self>, call: Call) -> Result<Reply, SuiteError> {
        self.send_with(&self.token().await?, call).await
    }

    pub(crate) async fn send_with(
        &self,
        token: &Arc<Token>,
        call: Call,
    ) -> Result<Reply, SuiteError> {
        let result = self.endpoint.send(call, &token.bearer).await;
        result.inspect_err(|error| self.drop_if_refused(token, error))
    }

    pub(crate) async fn open(
        self: &Arc<Self>,
        call: Call,
        max_bytes: u64,
    ) -> Result<StreamedReply, SuiteError> {
        let token = self.token().await?;
        let result = self.endpoint.open(call, &token.bearer, max_bytes).await;
        result.inspect_err(|error| self.drop_if_refused(&token, error))
    }

    fn drop_if_refused(&self, token: &Arc<Token>, error: &SuiteError) {
        if error.status == 401 {
            // A late refusal of an old token says nothing about its successor.
            locked(&self.cache)
                .token
                .take_if(|cached| Arc::ptr_eq(cached, token));
        }
    }

    pub(crate) async fn token(self: &Arc<Self>) -> Result<Arc<Token>, SuiteError> {
        let minting = {
            let mut cache = locked(&self.cache);
            if let Some(token) = cache
                .token
                .as_ref()
                .filter(|token| self.clock.now() < token.renew_at)
            {
                return Ok(token.clone());
            }
            let under_way = cache.minting.as_ref().and_then(WeakShared::upgrade);
            let minting: Shared<Minting> =
                under_way.unwrap_or_else(|| self.clone().mint().boxed().shared());
            cache.minting = minting.downgrade();
            minting
        };
        minting.await
    }

    async fn mint(self: Arc<Self>) -> Result<Arc<Token>, SuiteError> {
        let asked_at = self.clock.now();
        let minted = self
            .accounts
            .mint(self.endpoint.product, &self.audience)
            .await;
        let mut cache = locked(&self.cache);
        cache.minting = None;
        let (bearer, life) = minted?;
        cache.claims = Claims::of(&bearer).unwrap_or_default();
        let renew_at = asked_at + (life - RENEWAL_MARGIN.min(life / 2));
        Ok(cache
            .token
            .insert(Arc::new(Token {
                bearer: bearer.into(),
                renew_at,
            }))
            .clone())
    }
}

/// Nothing under these locks can be left half-written, so a poisoned one is still good.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
