//! Snapshots that arrive in pieces.

use bytes::Bytes;
use effects::StreamedResponse;
use futures::{StreamExt, stream};
use placement::{BoardSnapshot, Card, CardId};

use super::*;

/// Gives a snapshot in the pieces that its function makes, `pause` apart.
struct Pieces<F> {
    make: F,
    pause: Duration,
}

impl<F> std::fmt::Debug for Pieces<F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Pieces")
    }
}

impl<F: Fn() -> Vec<Bytes> + Send + Sync> Transport for Pieces<F> {
    fn send(&self, _: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        Box::pin(async { token().answer })
    }

    fn open(&self, _: Request) -> BoxFuture<'_, Result<StreamedResponse, TransportError>> {
        let pause = self.pause;
        let body = stream::iter((self.make)()).then(move |piece| async move {
            tokio::time::sleep(pause).await;
            Ok(piece)
        });
        Box::pin(async { Ok(http::Response::new(body.boxed())) })
    }
}

async fn read(
    pieces: Vec<Bytes>,
    pause: Duration,
    keep: &Keep,
) -> Result<BoardSnapshot, SuiteError> {
    let make = move || pieces.clone();
    suite_over(Arc::new(Pieces { make, pause }))
        .board(&board(), keep)
        .await
}

async fn read_cut(text: &str, size: usize, keep: &Keep) -> Result<BoardSnapshot, SuiteError> {
    let pieces = text.as_bytes().chunks(size).map(Bytes::copy_from_slice);
    read(pieces.collect(), Duration::ZERO, keep).await
}

fn ids(cards: &[Card]) -> Vec<CardId> {
    cards.iter().map(|card| card.id.clone()).collect()
}

fn numbered<const N: usize>(numbers: [u128; N]) -> Vec<CardId> {
    numbers.map(CardId::from).into()
}

/// Its stages come last, and it has every kind of token that a cut could split.
fn mixed_board() -> String {
    let ended = |state: &str, ago: u64| json!({"state": state, "attemptCount": 1, "stateSince": NOW - Duration::from_secs(ago)});
    let hold = json!({"agentId": "agt_ivy", "reservedUntil": NOW});
    let cards = [
        card_row(
            1,
            json!({"title": "Zoë's \"login\" \\ ]}\u{1}", "priority": -1.5e-7}),
        ),
        card_row(
            2,
            json!({"currentStageKey": "review", "spec": {"size": [12.5e300, true, null]}}),
        ),
        card_row(3, json!({"currentStageKey": "review", "reservation": hold})),
        card_row(4, json!({"openChildCount": 1})),
        card_row(5, ended("completed", 30)),
        card_row(6, ended("input-required", 10)),
        card_row(7, ended("rejected", 20)),
        card_row(8, json!({"attemptCount": "many"})),
        json!(12345),
    ];
    let stages = json!([{"key": "build"}, {"key": "review", "ownerKind": "human"}]);
    let board = json!({"count": 12345, "gates": [[1], {}], "cards": cards, "name": "Web", "stages": stages, "last": 1.25});
    serde_json::to_string_pretty(&board).unwrap()
}

#[tokio::test(start_paused = true)]
async fn only_the_cards_that_were_asked_for_are_kept() {
    let text = mixed_board();
    let keep = Keep {
        live: true,
        named: numbered([5, 99]).into_iter().collect(),
        past: 2,
    };
    let board = read_cut(&text, text.len(), &keep).await.unwrap();
    assert_eq!(ids(&board.cards), numbered([1, 3, 5]));
    assert_eq!(ids(&board.past), numbered([6, 7]));
    assert_eq!(board.unreadable, numbered([8]));
    assert_eq!(board.bytes, text.len() as u64);

    let bare = read_cut(&text, text.len(), &Keep::default()).await.unwrap();
    assert_eq!(
        (bare.cards, bare.past, bare.stages),
        (vec![], vec![], board.stages)
    );
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_reads_the_same_wherever_it_is_cut() {
    let text = Bytes::from(mixed_board());
    let keep = Keep {
        past: 9,
        ..Keep::live()
    };
    let whole = read(vec![text.clone()], Duration::ZERO, &keep)
        .await
        .unwrap();
    for at in 0..text.len() {
        let halves = vec![text.slice(..at), text.slice(at..)];
        assert_eq!(
            read(halves, Duration::ZERO, &keep).await.as_ref(),
            Ok(&whole),
            "cut at {at}"
        );
    }
    assert_eq!(read_cut(&mixed_board(), 1, &keep).await, Ok(whole));
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_that_stops_early_or_is_not_json_is_refused() {
    let text = Bytes::from(mixed_board());
    let stopped = (0..text.len()).map(|at| text.slice(..at));
    let broken = [
        r#"{"stages":[],"cards":[{},]}"#,
        r#"{"stages":[],"cards":[{} {}]}"#,
        r#"{"stages":[],"cards":[],}"#,
        r#"{"stages":[],"cards":[]}{}"#,
        r#"{"stages":[],"cards":null}"#,
        r#"{"stages":[],"cards":[],7:7}"#,
    ];
    for text in stopped.chain(broken.map(Bytes::from)) {
        let error = read(vec![text.clone()], Duration::ZERO, &Keep::live())
            .await
            .unwrap_err();
        assert_eq!(error.code, "malformed_response", "{text:?}");
    }
}

/// A snapshot of a little over `mebibytes`, one piece to each.
fn padded(mebibytes: usize) -> Vec<Bytes> {
    let reference = Bytes::from(format!("\"{}\",", "x".repeat(1 << 20)));
    let mut pieces = vec![Bytes::from(r#"{"stages":[],"cards":[],"references":["#)];
    pieces.extend(vec![reference; mebibytes]);
    pieces.push(Bytes::from("0]}"));
    pieces
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_past_the_limit_is_refused_by_naming_the_limit() {
    assert!(
        read(padded(255), Duration::ZERO, &Keep::live())
            .await
            .is_ok()
    );
    let error = read(padded(256), Duration::ZERO, &Keep::live())
        .await
        .unwrap_err();
    assert!(error.is_too_large());
    assert!(error.to_string().contains("256 MiB"), "{error}");
    assert!(error.cure().contains("256 MiB"), "{}", error.cure());
}

#[tokio::test(start_paused = true)]
async fn a_large_snapshot_gets_more_time_and_a_trickle_does_not() {
    let steady = read(padded(100), Duration::from_millis(120), &Keep::live()).await;
    assert!(steady.is_ok(), "{steady:?}");
    let trickle = read(padded(10), Duration::from_secs(2), &Keep::live()).await;
    assert_eq!(trickle.unwrap_err().code, "unreachable");
}
