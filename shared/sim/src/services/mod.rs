//! The four services' HTTP contracts: a request and the world in, an answer out.

mod access;
mod accounts;
mod answers;
mod call;
mod hub;
mod pipeline;
mod witness;

pub use access::{CREDENTIAL, PRINCIPAL, RELAY_SECRET, settings};
pub(crate) use accounts::Tokens;
use answers::{error, ok};
pub(crate) use answers::{failure, raw};
pub use call::{Call, Kind, Service};
use effects::Response;

use crate::World;

impl Call {
    /// Carries the request out.
    pub(crate) fn answer(&self, world: &mut World, tokens: &mut Tokens) -> Response {
        let service = self.kind.service();
        let is_known = match service {
            Service::Accounts => self.bearer == CREDENTIAL,
            _ => tokens.admit(&self.bearer, service, world.now()),
        };
        match service {
            Service::Pipeline if world.is_down() => failure(service, 503),
            _ if !is_known => failure(service, 401),
            Service::Accounts => accounts::answer(self, world, tokens),
            Service::Hub => hub::answer(self, world),
            Service::Pipeline => pipeline::answer(self, world),
            Service::Witness => witness::answer(self, world),
        }
    }
}
