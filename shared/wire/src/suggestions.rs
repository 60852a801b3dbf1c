//! suggestions.
