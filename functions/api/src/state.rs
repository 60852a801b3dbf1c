//! What every route is given.

use dispatch::Dispatcher;
use effects::{Secret, Time};
use store::Store;
use utoipa_axum::router::OpenApiRouter;

use crate::ApiError;

/// Some routes, with their part of the document.
pub(crate) type Routes = OpenApiRouter<Api>;

#[derive(Clone, Debug)]
pub struct Api {
    /// The pass, and through it the store, the suite and the card queue.
    pub dispatcher: Dispatcher,
    /// The SHA-256 of the root token, in hex.
    pub root_token_hash: Secret,
    /// The queue of the `sweep` function, which `doctor` reads.
    pub ticks: aws::Queue<wire::queue::Tick>,
    /// The queue of the `train` function.
    pub trainings: aws::Queue<wire::models::TrainMessage>,
}

impl Api {
    pub(crate) fn store(&self) -> &Store {
        &self.dispatcher.store
    }

    pub(crate) fn now(&self) -> Time {
        self.dispatcher.effects.clock.now()
    }
}

impl extract::Accepts for Api {
    type Refusal = ApiError;

    const MAX_BODY_BYTES: usize = 4096;
}
