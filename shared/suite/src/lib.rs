//! HTTP clients of SuperPipeline, AgentPod, Accounts and SuperWitness.
//!
//! Each call is sent once and has a time limit. Answers come back in `placement`'s vocabulary, and are read
//! row by row, so that one bad row never voids the rest.

mod accounts;
mod addresses;
mod call;
mod error;
mod holds;
mod hub;
mod json_stream;
mod lenient;
mod pipeline;
mod policy;
#[cfg(test)]
mod tests;
mod tokens;
mod witness;

use std::sync::{Arc, Mutex};

use effects::{Clock, Effects, Secret};
use placement::PrincipalId;

pub use addresses::{Addresses, Service};
pub use error::{MAX_SNAPSHOT_BYTES, Product, SuiteError};
pub use pipeline::{BoardName, Keep};

use crate::accounts::Accounts;
use crate::pipeline::EligibilityReader;
use crate::tokens::{Authorised, locked};

/// The whole suite. Clones share their tokens.
#[derive(Clone, Debug)]
pub struct Suite {
    pipeline: Arc<Authorised>,
    hub: Arc<Authorised>,
    witness: Option<Arc<Authorised>>,
    accounts: Arc<Accounts>,
    /// Whom SuperPipeline last named as the maker of a hold that we asked for.
    reserved_by: Arc<Mutex<Option<PrincipalId>>>,
    eligibility: Arc<EligibilityReader>,
    clock: Clock,
}

impl Suite {
    /// Clients that sign in to Accounts with `credential`. Nothing is sent until the first call.
    pub fn new(addresses: Addresses, credential: Secret, effects: &Effects) -> Self {
        let accounts = Arc::new(Accounts::new(&addresses.accounts_url, credential, effects));
        let client =
            |product, service| Arc::new(Authorised::new(product, service, &accounts, effects));
        Self {
            pipeline: client(Product::SuperPipeline, addresses.pipeline),
            hub: client(Product::AgentPod, addresses.hub),
            witness: addresses
                .witness
                .map(|service| client(Product::SuperWitness, service)),
            accounts,
            reserved_by: Arc::default(),
            eligibility: Arc::default(),
            clock: effects.clock,
        }
    }

    /// Who we are to SuperPipeline, once a token or a granted hold has said so.
    pub fn principal(&self) -> Option<PrincipalId> {
        self.pipeline
            .claims()
            .sub
            .or_else(|| locked(&self.reserved_by).clone())
    }

    /// The scopes that our latest token for SuperPipeline states, if it states any.
    pub fn scopes(&self) -> Option<Vec<String>> {
        self.pipeline
            .claims()
            .scope
            .map(|scope| scope.split_whitespace().map(str::to_owned).collect())
    }
}
