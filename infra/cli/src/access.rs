//! `superdispatch tokens` and `changes`: who may act, and who did.

use access::{AuditEntry, Role};
use anyhow::Result;
use wire::access::{IssuedToken, NewToken, OneToken, TokenList};

use crate::client::{Method, Remote};
use crate::paging::{self, Limit};
use crate::{output, when};

#[derive(Debug, clap::Args)]
pub struct TokensArgs {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// List the named tokens [default]
    List,
    /// Make a token, and print it: this once, and nothing else on standard output
    Create {
        /// Whose it is
        name: String,
        /// Let it change things. Without this it only reads
        #[arg(long)]
        operator: bool,
    },
    /// Revoke a token
    Revoke {
        /// Whose it is
        name: String,
    },
}

pub async fn tokens(args: TokensArgs) -> Result<()> {
    let client = args.remote.client()?;
    match args.command.unwrap_or(Command::List) {
        Command::List => client.get("/v1/tokens").show(list).await,
        Command::Create { name, operator } => {
            let role = Some(if operator {
                Role::Operator
            } else {
                Role::ReadOnly
            });
            client
                .request(Method::POST, "/v1/tokens")
                .json(&NewToken { name, role })
                .show(issued)
                .await
        }
        Command::Revoke { name } => {
            let said = |OneToken { token }| format!("Revoked {}.", token.name);
            client
                .request(Method::DELETE, "/v1/tokens")
                .segment(name)
                .show(said)
                .await
        }
    }
}

fn list(TokenList { tokens }: TokenList) -> String {
    let rows = tokens.into_iter().map(|token| {
        [
            token.name,
            output::word(&token.role),
            when::exact(token.created_at),
        ]
    });
    output::table(
        ["name", "role", "made"],
        rows,
        "No named tokens. Make one with `superdispatch tokens create NAME`.",
    )
}

fn issued(IssuedToken { token, secret }: IssuedToken) -> String {
    eprintln!(
        "The {} token of {}, which cannot be shown again:",
        output::word(&token.role),
        token.name
    );
    secret
}

#[derive(Debug, clap::Args)]
pub struct ChangesArgs {
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    remote: Remote,
}

pub async fn changes(args: ChangesArgs) -> Result<()> {
    let client = args.remote.client()?;
    let changes = paging::rows(|| client.get("/v1/changes"), "changes", args.limit).await?;
    changes.show(&client, |changes: Vec<AuditEntry>| {
        let row = |change: AuditEntry| {
            let request = format!("{} {}", change.method, change.path);
            [
                when::exact(change.at),
                change.by,
                request,
                output::or_dash(change.status),
                change.body.unwrap_or_default(),
            ]
        };
        output::table(
            ["time", "by", "request", "status", "body"],
            changes.into_iter().map(row),
            "No changes.",
        )
    })
}
