//! What the console's routes are given.

use crate::{Api, ApiError};

pub(super) const HOME: &str = "/console";

#[derive(Clone)]
pub(super) struct Console {
    pub(super) api: Api,
    pub(super) has_tasks: bool,
}

impl extract::Accepts for Console {
    type Refusal = ApiError;

    const MAX_BODY_BYTES: usize = Api::MAX_BODY_BYTES;
}
