//! Each rule of placing, in its own small case.

mod decisions;
mod filters;
mod holds;
mod scene;
