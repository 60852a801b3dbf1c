//! Settings from the environment, and log and metric set-up.
//!
//! Each function reads only the sections that it needs, through one [`Reader`], which gathers every fault.

mod logs;
mod metrics;
mod reader;
mod sections;

pub use logs::{LogFormat, init_logs};
pub use metrics::{Metrics, Unit};
pub use reader::{BadSettings, Environment, Reader, SecretSetting};
pub use sections::*;

/// The release that is running.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
