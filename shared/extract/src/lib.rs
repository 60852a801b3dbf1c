//! Reads an HTTP request's path, query, body and token, alike for every API.
//!
//! What is wrong with a request is a [`BadInput`]. Each API words that in its own refusal, which its router's state
//! names through [`Accepts`].

mod body;
mod head;
mod params;
mod refusal;

pub use body::{JsonBody, read_body};
pub use head::{Id, bearer_token};
pub use params::{Params, Query};
pub use refusal::{Accepts, BadInput};
