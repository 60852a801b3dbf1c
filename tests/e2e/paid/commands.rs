//! The commands of paid tasks, as a process.

use serde_json::Value;

use super::{Caller, Market, OWNER, STRANGER, text};
use crate::processes::command;

/// The exit code, and both outputs.
async fn run(caller: &Caller, line: &str) -> (Option<i32>, String) {
    let mut command = command("superdispatch");
    command
        .env("SUPERDISPATCH_URL", &caller.url)
        .env("SUPERDISPATCH_TOKEN", &caller.token);
    let output = command.args(line.split(' ')).output().await.unwrap();
    (
        output.status.code(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

async fn expect(caller: &Caller, line: &str, code: i32, part: &str) -> String {
    let (exited, printed) = run(caller, line).await;
    assert!(
        exited == Some(code) && printed.contains(part),
        "{line}: {exited:?}\n{printed}"
    );
    printed
}

#[tokio::test]
async fn a_pipeline_is_registered_paid_and_looked_into_from_the_command_line() {
    let market = Market::open().await;
    let (payer, owner) = (&market.payer, &market.owner);
    expect(
        &market.operator,
        &format!("accounts create Third --wallet {STRANGER}"),
        0,
        "sdacct_",
    )
    .await;
    expect(&market.operator, "accounts", 0, "Third").await;
    let register = format!(
        "pipelines register Lint --roles Auditor,planner --price 0.1 --pay-to {OWNER} --json"
    );
    let registered = expect(
        owner,
        &format!("{register} --endpoint {}", market.script.url),
        0,
        "sdsign_",
    )
    .await;
    let id = text(&registered.parse::<Value>().unwrap()["pipeline"]["id"]);

    let submit = format!(
        "tasks submit --pipeline {id} --role auditor --amount 0.100000000000000001 --wait --payment"
    );
    expect(
        payer,
        &format!("{submit} {} complete", "7".repeat(64)),
        1,
        "A task costs 0.1 FND",
    )
    .await;
    let payment = market.pay(1);
    expect(
        payer,
        &format!("{submit} {payment} complete"),
        0,
        "← 200 Completed",
    )
    .await;
    expect(
        payer,
        &format!("{submit} {payment} fail"),
        1,
        "failed, refunded",
    )
    .await;

    expect(payer, "balance", 0, "0.899999999999999999").await;
    expect(
        payer,
        "balance --json",
        0,
        r#""balanceFnd":0.899999999999999999"#,
    )
    .await;
    expect(payer, "ledger", 0, "refund").await;
    expect(payer, "tasks --status failed", 0, "Lint").await;
    expect(payer, "logs --min-status 400", 0, "inbound").await;
    assert_eq!(
        expect(
            owner,
            &format!("logs --export --pipeline {id}"),
            0,
            "outbound"
        )
        .await
        .lines()
        .count(),
        4
    );
    expect(owner, &format!("insights {id}"), 0, "1 with 500").await;
    expect(
        owner,
        &format!("pipelines change {id} --price 2"),
        0,
        "2 FND",
    )
    .await;
    expect(owner, &format!("pipelines sync {id}"), 0, "active").await;
    expect(owner, &format!("pipelines deactivate {id}"), 0, "inactive").await;
    expect(payer, "pipelines", 0, "inactive").await;
    expect(
        payer,
        "tasks show tsk_000000000000000000000000",
        5,
        "check the id",
    )
    .await;
}

#[tokio::test]
async fn the_demo_takes_five_tasks_through_and_refunds_the_one_that_fails() {
    let output = command("superdispatch")
        .args(["demo", "--tasks", "--seconds", "1"])
        .output()
        .await
        .unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    assert_eq!(printed.matches("← 200 Completed").count(), 4, "{printed}");
    for part in [
        "1 of 3 confirmations",
        "402 Payment Required with the terms of x402",
        "← 429",
        "failed, refunded",
        " 12.5",
    ] {
        assert!(printed.contains(part), "no {part} in {printed}");
    }
}
