//! Payments on a real EVM node, in OpenZeppelin's ERC-20.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::{
    CHAIN_ID, Caller, Market, ONE_FND, OWNER, PAYER, STRANGER, loopback_effects, round_trip, text,
};
use crate::processes::eventually;

pub const TRANSFER: &str = "a9059cbb";
const APPROVE: &str = "095ea7b3";
const TRANSFER_FROM: &str = "23b872dd";

pub fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is set by .ci/checks/anvil.sh"))
}

pub struct Anvil {
    pub rpc: Caller,
    _process: Child,
}

impl Anvil {
    pub async fn start(chain_id: u64) -> Self {
        let mut anvil = Command::new(setting("ANVIL"));
        anvil.args([
            "--host",
            "127.0.0.1",
            "--port",
            "0",
            "--auto-impersonate",
            "--chain-id",
            &chain_id.to_string(),
        ]);
        let mut process = anvil
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let listening = async || {
            Some(
                lines
                    .next_line()
                    .await
                    .unwrap()?
                    .strip_prefix("Listening on ")?
                    .to_owned(),
            )
        };
        let url = format!("http://{}", eventually(listening).await);
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
        let node = Self {
            rpc: Caller {
                url,
                token: String::new(),
                http: loopback_effects().http,
            },
            _process: process,
        };
        for wallet in [PAYER, STRANGER] {
            node.call("anvil_setBalance", json!([wallet, format!("{ONE_FND:#x}")]))
                .await;
        }
        node
    }

    pub async fn call(&self, method: &str, params: Value) -> Value {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let mut reply = self
            .rpc
            .send(
                "POST",
                "/",
                &[("content-type", "application/json")],
                call.to_string(),
            )
            .await;
        assert!(reply.json["error"].is_null(), "{method}: {}", reply.text);
        reply.json["result"].take()
    }

    /// The receipt. The gas is given, so that a transaction that reverts is mined too.
    async fn transact(&self, from: &str, to: Option<&str>, data: String) -> Value {
        let transaction =
            json!({"from": from, "to": to, "data": format!("0x{data}"), "gas": "0x300000"});
        let hash = self.call("eth_sendTransaction", json!([transaction])).await;
        eventually(async || {
            Some(self.call("eth_getTransactionReceipt", json!([hash])).await)
                .filter(Value::is_object)
        })
        .await
    }

    /// A new token, of which the payer has 1,000.
    pub async fn deploy(&self) -> String {
        let code = std::fs::read_to_string(setting("TOKEN_BYTECODE")).unwrap();
        text(&self.transact(PAYER, None, code).await["contractAddress"])
    }

    /// Calls a function of `token` whose arguments are addresses and then whole tokens. Gives the hash.
    pub async fn invoke(
        &self,
        from: &str,
        token: &str,
        selector: &str,
        addresses: &[&str],
        whole: u128,
    ) -> String {
        let words: String = addresses
            .iter()
            .map(|address| format!("{:0>64}", &address[2..]))
            .collect();
        text(
            &self
                .transact(
                    from,
                    Some(token),
                    format!("{selector}{words}{:064x}", whole * ONE_FND),
                )
                .await["transactionHash"],
        )
    }

    async fn confirm(&self) {
        self.call("anvil_mine", json!([2])).await;
    }

    async fn market(&self, token: &str) -> Market {
        Market::open_with(&[
            ("SUPERDISPATCH_TASKS_RPC_URL", &self.rpc.url),
            ("SUPERDISPATCH_TASKS_TOKENS", &format!("{token}:18")),
            ("SUPERDISPATCH_TASKS_CONFIRMATIONS", "3"),
        ])
        .await
    }
}

async fn assert_unpaid(market: &Market, payment: &str, cause: &str) {
    let reply = market.submit("complete", payment).await;
    assert_eq!(
        (reply.status, &reply.json["cause"]),
        (402, &json!(cause)),
        "{}",
        reply.text
    );
}

#[tokio::test]
#[ignore = "needs anvil; .ci/checks/anvil.sh runs it"]
async fn a_real_transfer_funds_a_task_that_is_pushed_completed_and_logged() {
    let node = Anvil::start(CHAIN_ID).await;
    let fnd = node.deploy().await;
    let market = node.market(&fnd).await;
    let direct = node.invoke(PAYER, &fnd, TRANSFER, &[OWNER], 5).await;
    node.call("anvil_mine", json!([1])).await;
    assert_unpaid(&market, &direct, "unconfirmed").await;
    node.call("anvil_mine", json!([1])).await;
    let task = market.run("complete", &direct).await;
    assert_eq!(
        (&task["status"], round_trip(&task)),
        (&json!("completed"), "> <200".into())
    );

    node.invoke(PAYER, &fnd, APPROVE, &[STRANGER], 3).await;
    let relayed = node
        .invoke(STRANGER, &fnd, TRANSFER_FROM, &[PAYER, OWNER], 3)
        .await;
    node.confirm().await;
    assert_eq!(
        market.run("complete", &relayed).await["status"],
        "completed"
    );
    assert_eq!(market.balance().await, "6");
}

#[tokio::test]
#[ignore = "needs anvil; .ci/checks/anvil.sh runs it"]
async fn each_real_transaction_that_is_no_payment_gets_402_with_its_cause() {
    let (node, elsewhere) = (Anvil::start(CHAIN_ID).await, Anvil::start(1337).await);
    let (fnd, other_token) = (node.deploy().await, node.deploy().await);
    assert_eq!(
        elsewhere.deploy().await,
        fnd,
        "the token has one address on both chains"
    );
    let (market, misled) = (node.market(&fnd).await, elsewhere.market(&fnd).await);
    let on_another_chain = elsewhere.invoke(PAYER, &fnd, TRANSFER, &[OWNER], 4).await;
    let cases = [
        (
            node.invoke(PAYER, &fnd, TRANSFER, &[OWNER], 1001).await,
            "reverted",
        ),
        (
            node.invoke(PAYER, &other_token, TRANSFER, &[OWNER], 5)
                .await,
            "wrong-token",
        ),
        (
            node.invoke(PAYER, &fnd, APPROVE, &[OWNER], 5).await,
            "wrong-token",
        ),
        (
            node.invoke(PAYER, &fnd, TRANSFER, &[STRANGER], 5).await,
            "wrong-recipient",
        ),
        (
            node.invoke(STRANGER, &fnd, TRANSFER, &[OWNER], 5).await,
            "wrong-sender",
        ),
        (on_another_chain.clone(), "unknown-transaction"),
    ];
    tokio::join!(node.confirm(), elsewhere.confirm());
    for (payment, cause) in cases {
        assert_unpaid(&market, &payment, cause).await;
    }
    assert_unpaid(&misled, &on_another_chain, "wrong-chain").await;
    assert_eq!(
        (market.balance().await, market.script.count()),
        ("none".into(), 0)
    );
}
