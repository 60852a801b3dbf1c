//! The simulated suite against its contracts, and the simulator against what queueing predicts.

mod serving;
mod study;
mod traces;
mod world;
