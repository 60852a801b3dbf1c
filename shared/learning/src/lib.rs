//! learning.
