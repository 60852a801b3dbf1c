//! The requests, answers and messages that cross a process's edge: the API's, and the queues'.

pub mod access;
pub mod boards;
pub mod decisions;
pub mod directory;
pub mod doctor;
pub mod models;
pub mod problems;
pub mod queue;
pub mod results;
pub mod stats;
pub mod status;
pub mod suggestions;
