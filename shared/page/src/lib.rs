//! The console's frame, look and sign-in cookie, for each function that serves a page of it.
//!
//! Pages are `maud` markup, which escapes all that it is given, so users' text stays text.

mod frame;
mod session;
mod widgets;

pub use frame::{Frame, Section, assets, sign_in_form};
pub use session::{Sessions, signed_out};
pub use widgets::*;
