//! The `superdispatch` command. Each module is one command, or one family of them.

mod dataset;
mod demo;
mod models;
mod serve;
mod simulate;
mod stats;
mod suggestions;
mod tasks;
mod transfer;

use std::process::ExitCode;

use clap::Parser;

/// Holds each ready card for the agent best placed to do it.
#[derive(Debug, Parser)]
#[command(name = "superdispatch", version)]
enum Command {
    /// Watch a dispatcher place cards for a simulated fleet. Needs no settings
    Demo(demo::Args),
    /// Run the whole dispatcher in this process, on embedded DynamoDB and SQS
    Serve(serve::Args),
    /// Compare placing with plain pull on a described fleet, in virtual time
    Simulate(simulate::Args),
    /// Show waits and outcomes over a period
    Stats(stats::Args),
    /// Show advice on stuck and failing cards
    Suggestions(suggestions::Args),
    /// List, train and switch the learned models
    Models(models::Args),
    /// Download the training examples
    Dataset(dataset::Args),
    /// Work with paid tasks
    Tasks(tasks::Args),
    /// Read an export, or a SQLite store of SuperDispatch 0.0.1, into the table
    Import(transfer::ImportArgs),
    /// Write everything in the table as JSON Lines
    Export(transfer::ExportArgs),
}

#[tokio::main]
async fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Demo(args) => demo::run(args).await,
        Command::Serve(args) => serve::run(args).await,
        Command::Simulate(args) => simulate::run(args).await,
        Command::Stats(args) => stats::run(args).await,
        Command::Suggestions(args) => suggestions::run(args).await,
        Command::Models(args) => models::run(args).await,
        Command::Dataset(args) => dataset::run(args).await,
        Command::Tasks(args) => tasks::run(args).await,
        Command::Import(args) => transfer::import(args).await,
        Command::Export(args) => transfer::export(args).await,
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
