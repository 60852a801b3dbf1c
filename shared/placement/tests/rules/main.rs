//! Each rule of placing, in its own small case.

mod decisions;
mod filters;
mod holds;
mod past;
mod ranking;
mod records;
mod scene;
