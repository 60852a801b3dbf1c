//! card-ready.
