//! `superdispatch accounts`.

use anyhow::Result;
use tasks::{Account, AccountId, AccountWithToken, Address, NewAccount};

use crate::client::{Method, Remote};
use crate::output;
use crate::paging::Limit;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// List the accounts [default]
    List(Limit),
    /// Make an account, and print its token: this once, and nothing else on standard output
    Create {
        /// Whose it is
        name: String,
        /// The wallet that it pays from. Check first that it is theirs: its payments are credited to them
        #[arg(long, value_name = "ADDRESS")]
        wallet: Address,
    },
    /// Print a new token for an account, which revokes its old one
    Token {
        /// The account
        id: AccountId,
    },
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.remote.client()?;
    let post = client.request(Method::POST, "/v1/accounts");
    let request = match args.command.unwrap_or(Command::List(args.limit)) {
        Command::List(limit) => {
            return super::listing::list(&args.remote, "accounts", limit, table).await;
        }
        Command::Create { name, wallet } => post.json(&NewAccount {
            name,
            wallet_address: wallet,
        }),
        Command::Token { id } => post.segment(id).segment("token"),
    };
    let issued = |AccountWithToken { account, token }| {
        eprintln!(
            "The token of {} ({}). It is not shown again.",
            output::plain(&account.name),
            account.id
        );
        token
    };
    request.show(issued).await
}

fn table(accounts: Vec<Account>) -> String {
    let row = |account: Account| {
        [
            account.id.to_string(),
            account.name,
            account.wallet_address.to_string(),
        ]
    };
    let if_empty = "No account yet. Make one with `superdispatch accounts create`.";
    output::table(
        ["account", "name", "wallet"],
        accounts.into_iter().map(row),
        if_empty,
    )
}
