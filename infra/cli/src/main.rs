//! The `superdispatch` command. Each module is one command, or one family of them.

mod access;
mod boards;
mod candidates;
mod cards;
mod client;
mod dataset;
mod decisions;
mod demo;
mod demo_tasks;
mod doctor;
mod failure;
mod models;
mod names;
mod output;
mod paging;
mod parse;
mod release_boards;
mod serve;
mod simulate;
mod stats;
mod status;
mod stops;
mod suggestions;
mod tasks;
mod transfer;
mod upstream;
mod when;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

const HOW_TO_CONNECT: &str = "Commands that talk to a dispatcher find it at SUPERDISPATCH_URL, and send SUPERDISPATCH_TOKEN.";

/// Holds each ready card for the agent best placed to do it.
#[derive(Debug, Parser)]
#[command(name = "superdispatch", version, after_help = HOW_TO_CONNECT)]
enum Command {
    /// Watch a dispatcher place cards for a simulated fleet. Needs no settings
    Demo(demo::Args),
    /// Run the whole dispatcher in this process, on embedded DynamoDB and SQS
    Serve(serve::Args),
    /// Compare placing with plain pull on a described fleet, in virtual time
    Simulate(simulate::Args),
    /// Show the version, the modes, the last sweep and each board's last read
    Status(status::Args),
    /// Read the table, the queues and every upstream service, and give the cure for each failure
    Doctor(doctor::Args),
    /// List boards, and opt them in or out
    Boards(boards::Args),
    /// List the cards that are held, waiting or left to pull
    Cards(cards::Args),
    /// Say why a card is held, waits or is left to pull
    Why(cards::WhyArgs),
    /// Show what a sweep would do now, and do none of it
    Plan(cards::Args),
    /// List decisions, show one, or follow them
    Decisions(decisions::Args),
    /// Stop placing on a board, or on all: holds are cleared, windows close, and pull goes on
    Pause {
        #[command(flatten)]
        terms: stops::Terms,
        #[command(flatten)]
        boards: stops::Boards,
    },
    /// End a pause
    Resume(stops::Boards),
    /// Give an agent no new hold
    Drain {
        #[command(flatten)]
        terms: stops::Terms,
        #[command(flatten)]
        agent: stops::Agent,
    },
    /// End a drain
    Undrain(stops::Agent),
    /// List the agents that are drained
    Drains(client::Remote),
    /// Make, list and revoke named tokens. Needs the root token
    Tokens(access::TokensArgs),
    /// List who changed what
    Changes(access::ChangesArgs),
    /// Show waits and outcomes over a period
    Stats(stats::Args),
    /// Show advice on stuck and failing cards
    Suggestions(suggestions::Args),
    /// List, train and switch the learned models
    Models(models::Args),
    /// Download the training examples
    Dataset(dataset::Args),
    #[command(flatten)]
    Paid(tasks::Command),
    /// Read an export, or a SQLite store of SuperDispatch 0.0.1, into the table
    Import(transfer::ImportArgs),
    /// Write everything in the table as JSON Lines
    Export(transfer::ExportArgs),
    /// Clear our holds and close the windows, straight at SuperPipeline: for a dispatcher that is dead or gone
    ReleaseBoards(release_boards::Args),
    /// Print a completion script for a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

#[tokio::main]
async fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Demo(args) => demo::run(args).await,
        Command::Serve(args) => serve::run(args).await,
        Command::Simulate(args) => simulate::run(args).await,
        Command::Status(args) => status::run(args).await,
        Command::Doctor(args) => doctor::run(args).await,
        Command::Boards(args) => boards::run(args).await,
        Command::Cards(args) => cards::list(args).await,
        Command::Why(args) => cards::why(args).await,
        Command::Plan(args) => cards::plan(args).await,
        Command::Decisions(args) => decisions::run(args).await,
        Command::Pause { boards, terms } => stops::set_pause(boards, Some(terms)).await,
        Command::Resume(boards) => stops::set_pause(boards, None).await,
        Command::Drain { agent, terms } => stops::set_drain(agent, Some(terms)).await,
        Command::Undrain(agent) => stops::set_drain(agent, None).await,
        Command::Drains(remote) => stops::list_drains(remote).await,
        Command::Tokens(args) => access::tokens(args).await,
        Command::Changes(args) => access::changes(args).await,
        Command::Stats(args) => stats::run(args).await,
        Command::Suggestions(args) => suggestions::run(args).await,
        Command::Models(args) => models::run(args).await,
        Command::Dataset(args) => dataset::run(args).await,
        Command::Paid(command) => tasks::run(command).await,
        Command::Import(args) => transfer::import(args).await,
        Command::Export(args) => transfer::export(args).await,
        Command::ReleaseBoards(args) => release_boards::run(args).await,
        Command::Completions { shell } => output::print_completions(shell, Command::command()),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", output::plain(&format!("{error:#}")));
            failure::exit_code(&error)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_arguments_of_a_command_clash() {
        Command::command().debug_assert();
    }
}
