//! The whole dispatcher against the simulated suite. `rig` runs it in virtual time, `processes` in real time.

// A test's future holds the host's, which holds each function's.
#![recursion_limit = "256"]

mod advice;
mod api;
mod architecture;
mod budget;
mod cli;
mod console;
mod deploy;
mod events;
mod fairness;
mod faults;
mod import_cycles;
mod ladder;
mod lambda;
mod learning;
mod leased_agents;
mod load;
mod messages;
mod one_hold;
mod paid;
mod problems;
mod processes;
mod races;
mod reads;
mod results;
mod rig;
mod rollback;
mod serve;
mod simulating;
mod stats;
mod stops;
mod transfer;
