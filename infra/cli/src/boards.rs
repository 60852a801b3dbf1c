//! `superdispatch boards`: which boards are placed on, and how.

use anyhow::Result;
use effects::Clock;
use placement::{Board, Usd};
use wire::boards::{BoardList, BoardSettings, OneBoard};
use wire::directory::Directory;

use crate::client::{Client, Method, Remote};
use crate::names::{self, Names};
use crate::{output, when};

const MAX_SECONDS: u32 = 30;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// List the boards that are or were opted in [default]
    List,
    /// List every board of the workspace
    Available,
    /// Show one board
    Show {
        /// Its id or name
        board: String,
    },
    /// Opt a board in, or change its settings
    #[command(visible_alias = "set")]
    Add {
        /// Its id or name
        board: String,
        /// How long a ready card is kept from pull: 0 to 30s
        #[arg(long, value_name = "SECONDS", value_parser = seconds)]
        window: Option<u32>,
        /// Go back to the window of SUPERDISPATCH_PLACEMENT_WINDOW_SECONDS
        #[arg(long, conflicts_with = "window")]
        usual_window: bool,
        /// How long ready cards are gathered, so that a burst is matched together: 0 to 30s
        #[arg(long, value_name = "SECONDS", value_parser = seconds)]
        gather: Option<u32>,
        /// What a finished card is worth, in US dollars. Less saves model spend; more finishes more cards
        #[arg(long, value_name = "USD", value_parser = Usd::parse_worth, allow_hyphen_values = true)]
        worth: Option<Usd>,
        /// Go back to the worth of SUPERDISPATCH_WORTH_USD
        #[arg(long, conflicts_with = "worth")]
        usual_worth: bool,
    },
    /// Opt a board out: its holds are cleared, and its window closes
    Remove {
        /// Its id or name
        board: String,
    },
}

fn seconds(text: &str) -> Result<u32, String> {
    let seconds = text.trim().trim_end_matches(['s', 'S']).parse().ok();
    seconds
        .filter(|seconds| *seconds <= MAX_SECONDS)
        .ok_or(format!("give whole seconds from 0 to {MAX_SECONDS}"))
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.remote.client()?;
    let one = async |method, board: &str| {
        anyhow::Ok(
            client
                .request(method, "/v1/boards")
                .segment(client.board_id(board).await?),
        )
    };
    let request = match args.command.unwrap_or(Command::List) {
        Command::List => return list(&client).await,
        Command::Available => return client.get("/v1/directory").show(available).await,
        Command::Show { board } => one(Method::GET, &board).await?,
        Command::Remove { board } => one(Method::DELETE, &board).await?,
        Command::Add {
            board,
            window,
            usual_window,
            gather,
            worth,
            usual_worth,
        } => {
            let worth_usd = (usual_worth || worth.is_some()).then_some(worth.map(Usd::get));
            let window_seconds = (usual_window || window.is_some()).then_some(window);
            one(Method::PUT, &board).await?.json(&BoardSettings {
                window_seconds,
                gather_seconds: gather,
                worth_usd,
            })
        }
    };
    let reply = request.send().await?;
    let names = client.names_to_show().await;
    reply.show(|OneBoard { board }| table(&[board], &names))
}

async fn list(client: &Client) -> Result<()> {
    let (reply, names) = tokio::join!(client.get("/v1/boards").send(), client.names_to_show());
    reply?.show(|BoardList { boards }| table(&boards, &names))
}

fn available(Directory { boards }: Directory) -> String {
    let rows = boards
        .into_iter()
        .map(|board| [board.board_id.to_string(), output::or_dash(board.name)]);
    output::table(["board", "name"], rows, "The workspace has no boards.")
}

pub fn table(boards: &[Board], names: &Names) -> String {
    let row = |board: &Board| {
        let state = match board
            .paused
            .as_ref()
            .filter(|pause| pause.holds_at(Clock::System.now()))
        {
            _ if !board.enabled => "opted out".to_owned(),
            Some(pause) => format!("paused {}", when::stop_terms(pause)),
            None => "opted in".to_owned(),
        };
        [
            board.board_id.to_string(),
            output::or_dash(names::name_of(&board.board_id, names)),
            state,
            board
                .window_seconds
                .map_or("usual".to_owned(), |seconds| format!("{seconds}s")),
            format!("{}s", board.gather_seconds),
            board
                .worth_usd
                .map_or("usual".to_owned(), |worth| worth.to_string()),
            when::relative(board.updated_at),
        ]
    };
    let if_empty =
        "No board is opted in. See `superdispatch boards available`, then `boards add NAME`.";
    output::table(
        [
            "board", "name", "state", "window", "gather", "worth", "changed",
        ],
        boards.iter().map(row),
        if_empty,
    )
}
