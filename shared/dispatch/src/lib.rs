//! The pass: read, plan, commit, hold.
