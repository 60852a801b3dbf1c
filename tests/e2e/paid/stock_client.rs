//! The manual's payer, which is the unmodified `@x402/fetch`, pays on anvil through the x402 project's facilitator.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use super::anvil::{Anvil, TRANSFER, setting};
use super::{CHAIN_ID, Market, ONE_FND, OWNER, PAYER, merged, round_trip, text};
use crate::architecture::root;

/// The addresses of the private keys 0x0101… and 0x0202….
const WALLET: &str = "0x1a642f0e3c3af545e7acbd38b07251b3990914f1";
const FACILITATOR: &str = "0x5050a4f4b3f9338c3472dcc01a87c76a144b3c9c";

fn node(script: &str, key_byte: &str) -> Command {
    let mut node = Command::new("node");
    node.arg(script)
        .current_dir(setting("NODE_TOOLS"))
        .env("PRIVATE_KEY", format!("0x{}", key_byte.repeat(32)))
        .kill_on_drop(true);
    node
}

fn write_payer(name: &str) {
    let manual = fs::read_to_string(root().join("docs/paid-tasks-x402.md")).unwrap();
    let example = manual
        .split("```js\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let tools = PathBuf::from(setting("NODE_TOOLS"));
    let rest = fs::read_to_string(tools.join("after-paying.mjs")).unwrap();
    fs::write(tools.join(name), example.to_owned() + &rest).unwrap();
}

/// Pays for a task through the facilitator under `path`, and gives what the payer printed.
async fn pay_and_be_replayed(path: &str) -> Value {
    let chain = Anvil::start(CHAIN_ID).await;
    let fnd = chain.deploy().await;
    chain.invoke(PAYER, &fnd, TRANSFER, &[WALLET], 5).await;
    chain
        .call(
            "anvil_setBalance",
            json!([FACILITATOR, format!("{ONE_FND:#x}")]),
        )
        .await;
    chain.call("evm_setIntervalMining", json!([2])).await;
    let mut facilitator = node("facilitator.mjs", "02");
    facilitator
        .env("RPC_URL", &chain.rpc.url)
        .env("API_KEY", "its key");
    let mut facilitator = facilitator.stdout(Stdio::piped()).spawn().unwrap();
    let mut printed = BufReader::new(facilitator.stdout.take().unwrap()).lines();
    let facilitator_url = printed.next_line().await.unwrap().unwrap() + path;
    let mut market = Market::open_with(&[
        ("SUPERDISPATCH_TASKS_RPC_URL", &chain.rpc.url),
        ("SUPERDISPATCH_TASKS_TOKENS", &format!("{fnd}:18")),
        ("SUPERDISPATCH_TASKS_CONFIRMATIONS", "12"),
        ("SUPERDISPATCH_TASKS_FACILITATOR_URL", &facilitator_url),
        ("SUPERDISPATCH_TASKS_FACILITATOR_KEY", "its key"),
        ("SUPERDISPATCH_TASKS_TOKEN_NAME", "Test FND"),
        ("SUPERDISPATCH_TASKS_TOKEN_VERSION", "1"),
    ])
    .await;
    market
        .switch_to(json!({"isPublished": true, "pricePerTask": 2.5}))
        .await;

    let script = format!("payer{}.mjs", path.len());
    write_payer(&script);
    let mut payer = node(&script, "01");
    payer
        .env("DISPATCH_URL", &market.operator.url)
        .env("PIPELINE", &market.pipeline)
        .env("FND", &fnd);
    let output = tokio::time::timeout(Duration::from_mins(2), payer.output())
        .await
        .unwrap()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let paid: Value = serde_json::from_slice(&output.stdout).unwrap();
    let task = &paid["ended"];
    assert_eq!(
        (&paid["status"], round_trip(task), &task["result"]),
        (&json!(202), "> <200".into(), &json!({"score": 0.1}))
    );
    assert_eq!(
        paid["tokens"],
        json!([{"taskId": task["id"], "token": paid["token"]}])
    );

    let receipt = chain
        .call(
            "eth_getTransactionReceipt",
            json!([task["transactionHash"]]),
        )
        .await;
    let number = |hex: &Value| u128::from_str_radix(&text(hex)[2..], 16).unwrap();
    let head = chain.call("eth_blockNumber", json!([])).await;
    assert!(number(&head) + 1 - number(&receipt["blockNumber"]) >= 12);
    let balance_of = json!({"to": fnd, "data": format!("0x70a08231{:0>64}", &OWNER[2..])});
    assert_eq!(
        number(&chain.call("eth_call", json!([balance_of, "latest"])).await),
        5 * ONE_FND / 2
    );

    let published: Value = printed.next_line().await.unwrap().unwrap().parse().unwrap();
    let order = market.order("Audit the vault");
    let same = market
        .pay_with(&order, &published, Some("a stranger's own key"))
        .await;
    assert_eq!(same.json, json!({"task": {"id": task["id"]}}));
    let other = merged(order, json!({"title": "Work for a stranger"}));
    assert_eq!(market.pay_with(&other, &published, None).await.status, 409);
    assert_eq!(market.script.count(), 1);

    let mut forged = published.clone();
    forged["payload"]["authorization"]["nonce"] = "1".repeat(64).into();
    assert_eq!(
        market.pay_with(&other, &forged, None).await.json["error"],
        "invalid_exact_evm_payload_signature"
    );
    paid
}

#[tokio::test]
#[ignore = "needs anvil; .ci/checks/anvil.sh runs it"]
async fn the_stock_client_pays_and_reads_its_result_and_a_stranger_who_replays_it_gets_nothing() {
    // Side by side, since each waits 24 s for its blocks.
    let (answered, unanswered) = tokio::join!(
        pay_and_be_replayed(""),
        pay_and_be_replayed("/losing-answers")
    );
    let transaction = &answered["ended"]["transactionHash"];
    assert_eq!(
        answered["receipt"],
        json!({"success": true, "transaction": transaction, "network": "eip155:31337", "payer": WALLET})
    );
    assert!(unanswered["receipt"].is_null());
}
