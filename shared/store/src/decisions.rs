//! Decisions.

pub(crate) const INDEXES: &[aws::Index] = &[];

#[derive(Debug, Default)]
pub(crate) struct Memory;
