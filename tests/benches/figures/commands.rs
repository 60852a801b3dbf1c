//! How long each command and each page of the console takes, on a large and old dispatcher.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use effects::Chance;
use futures::TryStreamExt;
use itertools::Itertools;
use placement::{CardEvent, EventKind};
use store::decisions::{Listing, Record};
use tokio::process::Command;

use crate::fleet::{Fleet, TOKEN, median};
use crate::reads::pile_up;

const BOARDS: usize = 200;
const AGENTS_A_BOARD: usize = 5;
const DECISIONS: u64 = 100_000;
const SAMPLES: usize = 7;
const SLOW: Duration = Duration::from_millis(300);

/// Each line is run in turn, so that one can undo the last. Capitals stand for ids.
const COMMANDS: &str = "
    status
    doctor
    boards
    boards show BOARD
    boards available
    boards remove OTHER
    boards add OTHER
    cards
    cards --board BOARD
    why BOARD CARD
    plan
    plan --board BOARD
    decisions
    decisions DECISION
    decisions --board BOARD --outcome claimed
    decisions --board OTHER --agent AGENT
    pause OTHER
    resume OTHER
    pause --all
    resume --all
    drain AGENT
    drains
    undrain AGENT
    tokens create timed
    tokens
    tokens revoke timed
    changes
    stats
    stats --by agent
    stats --board BOARD
    suggestions
    models
    models status";

/// Counts the piled-up decisions as their passes would have, with waits that spread from 50 ms to a minute.
async fn count(fleet: &Fleet, originals: &[Record], now: placement::Time) {
    let chance = Chance::seeded(3);
    let wait = || Some(Duration::from_millis(50).mul_f64(1200_f64.powf(chance.draw())));
    let settled = |(number, Record { decision, .. }): (u64, &Record)| {
        Some(CardEvent {
            card: decision.card(),
            stage: decision.stage_key.clone(),
            at: now - Duration::from_secs(number),
            what: EventKind::Settled {
                decision: decision.id.clone(),
                agent: decision.chosen.clone(),
                tier: decision.tier?,
                outcome: decision.outcome.clone()?,
                refused: None,
                held_for: wait()?,
                held_after: wait(),
                ready_for: wait(),
            },
        })
    };
    let events = (0..DECISIONS)
        .zip(originals.iter().cycle())
        .filter_map(settled)
        .collect_vec();
    fleet.host.dispatcher.store.count(&events).await.unwrap();
}

/// Every agent is busy, every board has cards that wait, and a decision was made each second for 28 hours.
async fn aged_fleet(folder: &Path) -> (Fleet, Vec<Record>) {
    let mut fleet = Fleet::on_file(folder).await;
    fleet.staff(BOARDS, AGENTS_A_BOARD, |agent| agent).await;
    fleet.fill(AGENTS_A_BOARD);
    for boards in fleet.parts() {
        fleet.sweep_part(boards).await;
        fleet.claim_all();
    }
    fleet.fill(5);
    fleet.sweep().await;
    let store = &fleet.host.dispatcher.store;
    let originals: Vec<_> = store
        .decisions(Listing::default())
        .try_collect()
        .await
        .unwrap();
    pile_up(&fleet, &originals, originals.len() as u64..DECISIONS).await;
    count(&fleet, &originals, fleet.clock.now()).await;
    (fleet, originals)
}

async fn time_commands(
    program: &Path,
    url: &str,
    ids: &BTreeMap<&str, String>,
) -> Vec<(Duration, String)> {
    let mut samples = BTreeMap::<_, Vec<_>>::new();
    for line in (0..SAMPLES).flat_map(|_| COMMANDS.trim().lines().map(str::trim)) {
        let words = line
            .split(' ')
            .map(|word| ids.get(word).map_or(word, String::as_str));
        let mut command = Command::new(program);
        command
            .args(words)
            .env_clear()
            .env("SUPERDISPATCH_URL", url)
            .env("SUPERDISPATCH_TOKEN", TOKEN);
        let started = Instant::now();
        let output = command.output().await.unwrap();
        samples.entry(line).or_default().push(started.elapsed());
        // Status and doctor say what they found on standard output, and may exit with 1 for it.
        assert!(
            output.status.success() || output.stderr.is_empty(),
            "{line}: {output:?}"
        );
    }
    samples
        .into_iter()
        .map(|(line, times)| (median(times), line.to_owned()))
        .collect()
}

/// `path` without its ids, so that one page of each kind is timed.
fn kind_of(path: &str) -> String {
    let pieces = path.split_inclusive(['/', '?', '=', '&']);
    pieces
        .map(|piece| if piece.contains('_') { "ID/" } else { piece })
        .collect()
}

/// Follows every link from the console's first page, so that a new page is timed without being listed here.
async fn time_pages(fleet: &Fleet) -> Vec<(Duration, String)> {
    let sign_in = http::Request::post("/console/sign-in").header("sec-fetch-site", "same-origin");
    let signed_in = fleet
        .send(sign_in.body(format!("token={TOKEN}").into()).unwrap())
        .await;
    let cookie = signed_in.headers()["set-cookie"]
        .to_str()
        .unwrap()
        .split(';')
        .next()
        .unwrap();

    let mut unvisited = VecDeque::from(["/console".to_owned()]);
    let mut kinds = BTreeSet::from(["/console".to_owned()]);
    let mut times = Vec::new();
    while let Some(path) = unvisited.pop_front() {
        let mut samples = Vec::new();
        let mut page = String::new();
        for _ in 0..SAMPLES {
            let started = Instant::now();
            let request = http::Request::get(&path).header("cookie", cookie);
            let answer = fleet.send(request.body(Default::default()).unwrap()).await;
            samples.push(started.elapsed());
            page = String::from_utf8_lossy(answer.body()).replace("&amp;", "&");
        }
        times.push((median(samples), kind_of(&path)));
        let here = path.split('?').next().unwrap();
        let links = page
            .split(" href=\"")
            .skip(1)
            .filter_map(|rest| rest.split(['"', '#']).next());
        let links = links.map(|link| {
            if link.starts_with('?') {
                format!("{here}{link}")
            } else {
                link.to_owned()
            }
        });
        unvisited.extend(
            links.filter(|link| link.starts_with("/console") && kinds.insert(kind_of(link))),
        );
    }
    times
}

pub async fn commands_and_pages(program: PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let (fleet, originals) = aged_fleet(folder.path()).await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, fleet.host.routes.clone()).into_future());

    let decision = &originals[0].decision;
    let waiting = fleet
        .host
        .dispatcher
        .store
        .board_states(&decision.board_id)
        .await
        .unwrap();
    let another = fleet
        .boards
        .iter()
        .find(|board| **board != decision.board_id)
        .unwrap();
    let ids = BTreeMap::from([
        ("BOARD", decision.board_id.to_string()),
        ("OTHER", another.to_string()),
        ("CARD", waiting.keys().next().unwrap().to_string()),
        ("DECISION", decision.id.to_string()),
        ("AGENT", decision.chosen.as_ref().unwrap().to_string()),
    ]);
    let mut times = time_pages(&fleet).await;
    times.extend(time_commands(&program, &url, &ids).await);
    for (time, name) in times.into_iter().sorted().rev() {
        println!(
            "{time:>9.1?} {name}{}",
            if time > SLOW { " (slow)" } else { "" }
        );
    }
}
