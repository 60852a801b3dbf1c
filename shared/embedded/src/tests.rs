use std::time::Duration;

use aws::{Item, Key, Schema, Table, Write, Written};
use effects::{Chance, Clock, Network};
use tokio::time::{Instant, sleep};

use super::*;

fn effects() -> Effects {
    Effects {
        clock: Clock::System,
        chance: Chance::seeded(1),
        http: Network::loopback().unwrap().shared(),
    }
}

async fn table(aws: &Aws) -> Table {
    let table = aws.table("things");
    table
        .create_if_absent(Schema { indexes: &[] })
        .await
        .unwrap();
    table
}

fn first(name: &str) -> Write {
    Write::put(Item::at(&Key::new(name, "-"))).only_if_absent()
}

#[tokio::test]
async fn a_lost_condition_reaches_the_sdk_as_one_and_undoes_its_transaction() {
    let table = table(&Embedded::in_memory().aws(&effects()).await).await;
    assert!(table.write(first("a")).await.unwrap().is_applied());
    assert!(!table.write(first("a")).await.unwrap().is_applied());
    assert!(!matches!(
        table.transact(vec![first("b"), first("a")]).await.unwrap(),
        Written::Applied
    ));
    assert!(table.get(&Key::new("b", "-")).await.unwrap().is_none());
}

#[tokio::test]
async fn a_folder_serves_one_user_at_a_time_and_keeps_its_items_for_the_next() {
    let folder = tempfile::tempdir().unwrap();
    let embedded = Embedded::on_file(folder.path()).unwrap();
    table(&embedded.aws(&effects()).await)
        .await
        .write(first("a"))
        .await
        .unwrap();
    assert!(matches!(
        Embedded::on_file(folder.path()),
        Err(OpenError::InUse(_))
    ));

    drop(embedded);
    let table = table(
        &Embedded::on_file(folder.path())
            .unwrap()
            .aws(&effects())
            .await,
    )
    .await;
    assert!(table.get(&Key::new("a", "-")).await.unwrap().is_some());
}

#[test]
fn a_damaged_table_is_refused_with_its_folder_and_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("dynamodb.sqlite"), "x".repeat(4096)).unwrap();
    let error = Embedded::on_file(folder.path()).unwrap_err().to_string();
    assert!(
        error.contains(folder.path().to_str().unwrap()) && error.contains("not a valid"),
        "{error}"
    );
}

#[tokio::test]
async fn the_loopback_port_reaches_the_same_table() {
    let embedded = Embedded::in_memory();
    let over_socket = Aws::stand_in(&embedded.listen().await.unwrap(), &effects()).await;
    table(&over_socket).await.write(first("a")).await.unwrap();
    let table = table(&embedded.aws(&effects()).await).await;
    assert!(table.get(&Key::new("a", "-")).await.unwrap().is_some());
}

#[tokio::test(start_paused = true)]
async fn a_message_waits_out_its_delay_and_is_dead_after_five_receives() {
    let aws = Embedded::in_memory().aws(&effects()).await;
    let url = make_queue(&aws, "work", Duration::from_secs(10))
        .await
        .unwrap();
    let waiting = async |url: &str| {
        aws.sqs()
            .receive_message()
            .queue_url(url)
            .send()
            .await
            .unwrap()
            .messages()
            .len()
    };
    let sent = Instant::now();
    aws.queue(&url)
        .send("hello", Duration::from_secs(60))
        .await
        .unwrap();

    let mut received_after = Vec::new();
    for _ in 0..30 {
        sleep(Duration::from_secs(7)).await;
        if waiting(&url).await == 1 {
            received_after.push(sent.elapsed().as_secs());
        }
    }
    assert_eq!(received_after, [63, 77, 91, 105, 119]);
    assert_eq!(
        waiting(&dead_letter_queue(&aws, "work").await.unwrap()).await,
        1
    );
}
