//! The template, held to the code that it deploys, and the scripts that deploy it.

mod emulator;
mod ledger;
mod limits;
mod monitoring;
pub mod roles;
mod scripts;
mod settings_files;
mod template;
