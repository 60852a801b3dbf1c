use std::sync::Arc;

use aws::Query;
use effects::Chance;
use futures::TryStreamExt;
use futures::future::try_join_all;
use itertools::Itertools;
use placement::{
    BoardId, Candidate, Candidates, CardId, Filter, FilterResult, Listed, NoChoice, Outcome,
    Status, Time,
};
use serde_json::{Value, json};

use super::packing;
use super::*;
use crate::format::tests::store;

const START: Time = Time::from_millis(1_772_439_300_000);

fn decision(chance: &Chance) -> Decision {
    let (id, board, card): (DecisionId, _, _) = (chance.id(), BoardId::from(1), CardId::from(1));
    serde_json::from_value(json!({
        "id": id, "boardId": board, "cardId": card, "stageKey": "build", "policy": placement::POLICY,
        "chosen": "agt_0", "createdAt": START, "attemptsBefore": 0,
    }))
    .unwrap()
}

fn settlement(status: Status) -> Settlement {
    let outcome = Outcome {
        exact_detail: None,
        status,
        by: None,
        at: Some(START),
        detail: None,
        run_id: None,
        defeated: Vec::new(),
    };
    Settlement {
        reservation: None,
        reservation_refused: None,
        outcome,
    }
}

/// A workspace of `agents`, whose first `members` are in the candidate set.
fn candidates(agents: usize, members: usize) -> Candidates {
    let chance = Chance::seeded(2);
    let id = |prefix| format!("{prefix}_{}", chance.hex(10));
    let listed = |_| Listed {
        agent_id: (*id("agt")).into(),
        principal_id: Some((*id("prn")).into()),
        capable: true,
    };
    let workspace: Arc<[Listed]> = (0..agents).map(listed).collect();
    let filters = [Filter::Roster, Filter::Capability, Filter::Idle].map(FilterResult::passed);
    let member = |it: &Listed| Candidate {
        filters: filters.to_vec(),
        capable: None,
        ..it.as_outsider(true)
    };
    let detailed = workspace
        .iter()
        .take(members)
        .map(member)
        .enumerate()
        .collect();
    Candidates {
        workspace,
        history_read: true,
        detailed,
    }
}

async fn record(store: &Store, decision: &Decision, candidates: &Candidates) {
    store
        .table
        .write(
            store
                .new_decision(decision, candidates)
                .await
                .unwrap()
                .write,
        )
        .await
        .unwrap();
}

async fn pages(store: &Store, mut listing: Listing, limit: usize) -> Vec<Vec<Record>> {
    let mut pages = Vec::new();
    loop {
        let page = store.decision_page(listing.clone(), limit).await.unwrap();
        assert!(page.records.len() <= limit);
        pages.push(page.records);
        match page.next {
            Some(next) => listing.after = Some(next.to_string().parse().unwrap()),
            None => return pages,
        }
    }
}

fn ids(records: impl IntoIterator<Item = Record>) -> Vec<DecisionId> {
    records
        .into_iter()
        .map(|record| record.decision.id)
        .collect()
}

#[tokio::test]
async fn any_filter_in_pages_of_any_size_lists_each_match_once_and_in_order() {
    let store = store().await;
    let chance = Chance::seeded(3);
    let pick = |count: u8| chance.draw::<u8>() % count;
    let time = || START + Duration::from_millis(pick(4).into());
    let status = || [Status::Claimed, Status::Expired][usize::from(pick(2))];
    let mut written = Vec::new();
    for _ in 0..60 {
        let chosen = (pick(3) > 0).then(|| (*format!("agt_{}", pick(2))).into());
        let mut made = Decision {
            board_id: u128::from(pick(2)).into(),
            card_id: u128::from(pick(2)).into(),
            stage_key: (*format!("stage {}", pick(2))).into(),
            reason: chosen.is_none().then_some(NoChoice::NoneEligible),
            chosen,
            created_at: time(),
            ..decision(&chance)
        };
        record(&store, &made, &Candidates::default()).await;
        if made.chosen.is_some() && pick(4) > 0 {
            let settled = settlement(status());
            store.table.write(settle(&made.id, &settled)).await.unwrap();
            made.outcome = Some(settled.outcome);
        }
        written.push(made);
    }
    written.sort_by_key(|made| made.created_at);

    for _ in 0..40 {
        let like = &written[usize::from(pick(60))];
        let sometimes = || pick(4) == 0;
        let filter = DecisionFilter {
            board: (pick(2) == 0).then(|| like.board_id.clone()),
            card: sometimes().then(|| like.card_id.clone()),
            agent: like.chosen.clone().filter(|_| sometimes()),
            stage: sometimes().then(|| like.stage_key.clone()),
            reason: like.reason.filter(|_| sometimes()),
            outcome: sometimes().then(status),
            since: sometimes().then(time),
            before: sometimes().then(time),
        };
        let matches = |made: &&Decision| {
            filter.board.iter().all(|it| *it == made.board_id)
                && filter.card.iter().all(|it| *it == made.card_id)
                && filter
                    .agent
                    .iter()
                    .all(|it| Some(it) == made.chosen.as_ref())
                && filter.stage.iter().all(|it| *it == made.stage_key)
                && filter.reason.iter().all(|it| Some(*it) == made.reason)
                && filter
                    .outcome
                    .iter()
                    .all(|it| made.outcome.iter().any(|outcome| outcome.status == *it))
                && filter.since.iter().all(|it| made.created_at >= *it)
                && filter.before.iter().all(|it| made.created_at < *it)
        };
        let mut wanted = written
            .iter()
            .filter(matches)
            .map(|made| made.id.clone())
            .collect_vec();
        let listing = Listing {
            filter: filter.clone(),
            oldest_first: pick(2) == 0,
            ..Listing::default()
        };
        if !listing.oldest_first {
            wanted.reverse();
        }
        let paged = pages(&store, listing.clone(), usize::from(pick(20)) + 1).await;
        assert_eq!(ids(paged.into_iter().flatten()), wanted, "{listing:?}");
        assert_eq!(
            ids(store
                .decisions(listing)
                .try_collect::<Vec<_>>()
                .await
                .unwrap()),
            wanted
        );
    }
}

#[tokio::test]
async fn a_rare_filter_leads_and_common_ones_that_seldom_meet_give_an_empty_page_rather_than_reading_on()
 {
    let store = store().await;
    let chance = Chance::seeded(4);
    // Board 1 is at `review` and board 2 at `build`, but for the first decision and the last.
    let made = |sequence: u64| {
        let (board, stage, chosen) = match sequence {
            0 | 4_199 => (1, "build", Some("rare".into())),
            _ if sequence.is_multiple_of(2) => (1, "review", None),
            _ => (2, "build", None),
        };
        let decision = Decision {
            board_id: board.into(),
            stage_key: stage.into(),
            chosen,
            ..decision(&chance)
        };
        Record {
            decision,
            sequence,
            candidates: StoredCandidates::default(),
        }
    };
    store
        .put_decisions(&(0..4_200).map(made).collect_vec())
        .await
        .unwrap();
    let sequences = async |filter| {
        let paged = pages(
            &store,
            Listing {
                filter,
                ..Listing::default()
            },
            1,
        )
        .await;
        paged
            .iter()
            .map(|page| page.iter().map(|it| it.sequence).collect_vec())
            .collect_vec()
    };

    let common = DecisionFilter {
        board: Some(1.into()),
        stage: Some("build".into()),
        ..DecisionFilter::default()
    };
    assert_eq!(
        sequences(common.clone()).await,
        [vec![4_199], vec![], vec![0]]
    );
    assert_eq!(
        sequences(DecisionFilter {
            agent: Some("rare".into()),
            ..common
        })
        .await,
        [[4_199], [0]]
    );
}

#[tokio::test]
async fn pages_are_cut_by_size_and_every_decision_still_appears_once() {
    let store = store().await;
    let chance = Chance::seeded(5);
    let all = candidates(1_000, 20);
    let made = (0..12).map(|_| decision(&chance)).collect_vec();
    for decision in &made {
        record(&store, decision, &all).await;
    }
    let paged = pages(
        &store,
        Listing {
            oldest_first: true,
            ..Listing::default()
        },
        200,
    )
    .await;
    assert!(paged.len() > 1);
    for page in &paged {
        assert!(
            page.iter()
                .map(|it| it.candidates.to_json().get().len())
                .sum::<usize>()
                < 4_000_000
        );
    }
    assert_eq!(
        ids(paged.into_iter().flatten()),
        made.into_iter().map(|it| it.id).collect_vec()
    );
}

#[tokio::test]
async fn candidates_come_back_whole_however_many_are_detailed() {
    let store = store().await;
    let chance = Chance::seeded(6);
    for (agents, members) in [(0, 0), (5, 0), (5, 2), (5, 5), (2_000, 1_500)] {
        let made = decision(&chance);
        let all = candidates(agents, members);
        record(&store, &made, &all).await;
        let read = store.decision(&made.id).await.unwrap().unwrap();
        assert_eq!((&read.decision, &read.candidates.parse()), (&made, &all));
        assert_eq!(
            read.candidates.to_json().get(),
            serde_json::to_string(&all.iter().collect_vec()).unwrap()
        );
    }
}

#[tokio::test]
async fn a_blob_larger_than_a_query_page_comes_back_whole() {
    let store = store().await;
    let text = Chance::seeded(7).hex(150_000);
    let rotations = (0..8).map(|shift| {
        text.bytes()
            .map(|byte| byte + shift)
            .map(char::from)
            .collect()
    });
    let record: Vec<String> = rotations.collect();
    let packed = packing::pack(&record);
    assert!(packed.len() > 1 << 20);
    store
        .table
        .put_many(blobs::parts("blob", &packed))
        .await
        .unwrap();
    assert!(store.read_blob::<Vec<String>>("blob").await.unwrap() == record);
}

#[tokio::test]
async fn a_decision_in_a_large_workspace_is_a_small_item_that_shares_the_rest() {
    let store = store().await;
    let chance = Chance::seeded(8);
    let all = candidates(1_000, 20);
    let made = (0..10).map(|_| decision(&chance)).collect_vec();
    let new = try_join_all(
        made.iter()
            .map(|decision| store.new_decision(decision, &all)),
    )
    .await
    .unwrap();
    store
        .table
        .transact(new.into_iter().map(|new| new.write).collect())
        .await
        .unwrap();

    let items = store
        .table
        .get_many(made.iter().map(|it| key(&it.id)), Consistency::Strong)
        .await
        .unwrap();
    assert_eq!(
        items
            .values()
            .map(|item| item.text(WORKSPACE).unwrap())
            .unique()
            .count(),
        1
    );
    for item in items.into_values() {
        let sizes = item
            .0
            .into_iter()
            .map(|(name, value)| name.len() + aws::Attribute(value).bytes().len());
        assert!(sizes.sum::<usize>() <= 2_048);
    }
}

#[tokio::test]
async fn the_loser_of_a_race_leaves_no_candidates_behind() {
    let store = store().await;
    let made = decision(&Chance::seeded(9));
    let parts = Query::partition(blobs::of_candidates(&made.id));
    let new = store
        .new_decision(&made, &candidates(1_500, 1_500))
        .await
        .unwrap();
    assert_eq!(store.table.query(&parts).await.unwrap().len(), 1);
    store.abandon(new).await;
    assert_eq!(store.table.query(&parts).await.unwrap(), []);
}

#[tokio::test]
async fn the_first_settlement_stands() {
    let store = store().await;
    let made = decision(&Chance::seeded(10));
    record(&store, &made, &Candidates::default()).await;
    for status in [Status::Claimed, Status::Expired] {
        store
            .table
            .write(settle(&made.id, &settlement(status)))
            .await
            .unwrap();
    }
    let filter = DecisionFilter {
        outcome: Some(Status::Claimed),
        ..DecisionFilter::default()
    };
    assert_eq!(
        ids(pages(
            &store,
            Listing {
                filter,
                ..Listing::default()
            },
            5
        )
        .await
        .concat()),
        [made.id]
    );
}

#[tokio::test]
async fn only_a_retention_gives_decisions_an_expiry_in_seconds() {
    for (retention, expiry) in [
        (None, None),
        (
            Some(Duration::from_hours(24)),
            Some(START.as_seconds() + 86_400),
        ),
    ] {
        let store = store().await.keeping_decisions_for(retention);
        let made = decision(&Chance::seeded(11));
        record(&store, &made, &Candidates::default()).await;
        assert_eq!(
            store
                .table
                .get(&key(&made.id))
                .await
                .unwrap()
                .unwrap()
                .number("expires"),
            expiry
        );
    }
}

#[test]
fn imported_candidates_are_served_as_they_came_and_only_plain_outsiders_are_shared() {
    let outsider = json!({
        "candidate": { "agentId": "agt_oak", "principalId": null, "stationId": null, "source": "direct" },
        "filters": [{ "filter": "roster", "passed": false, "reason": "not-on-roster" }],
        "score": null, "capable": true, "stageHistory": null,
    });
    let mut older = outsider.clone();
    let mut newer = outsider.clone();
    older.as_object_mut().unwrap().remove("stageHistory");
    newer["unheardOf"] = json!(1);
    let list = json!([older, outsider, newer, "not a candidate", outsider]);

    let stored = StoredCandidates::imported(serde_json::from_str(&list.to_string()).unwrap());
    assert_eq!(
        stored
            .detailed
            .iter()
            .map(|(position, _)| *position)
            .collect_vec(),
        [0, 2, 3]
    );
    assert_eq!(stored.to_json().get().parse::<Value>().unwrap(), list);
}

#[tokio::test]
async fn any_text_is_refused_as_a_cursor_or_reads_back_the_same_and_lists_without_error() {
    let store = store().await;
    let chance = Chance::seeded(12);
    let edges = [
        "0".repeat(32),
        "f".repeat(32),
        format!("+{}", "1".repeat(31)),
        String::new(),
    ];
    let mutated = |_| {
        let mut text = chance.hex(16).chars().collect_vec();
        let at = usize::from(chance.draw::<u8>() % 32);
        let cut = usize::from(chance.draw::<bool>());
        let stranger = [chance.draw::<char>(), char::from(chance.draw::<u8>())];
        text.splice(at..at + cut, stranger.into_iter().filter(|_| chance.draw()));
        text.into_iter().collect::<String>()
    };
    let (accepted, refused): (Vec<_>, Vec<_>) = (edges.into_iter().chain((0..20_000).map(mutated)))
        .map(|text| text.parse::<Position>().map(|position| (position, text)))
        .partition_result();
    assert!(accepted.len() > 100 && refused.len() > 100);
    for (position, text) in &accepted {
        assert_eq!(position.to_string(), *text);
    }
    for ((position, _), oldest_first) in accepted.iter().take(10).cartesian_product([false, true]) {
        let listing = Listing {
            after: Some(*position),
            oldest_first,
            ..Listing::default()
        };
        assert_eq!(store.decision_page(listing, 1).await.unwrap().next, None);
    }
}
