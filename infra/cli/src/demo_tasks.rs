//! `superdispatch demo --tasks`: a payer, a sample pipeline and a simulated chain, over loopback HTTP.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use axum::{Router, http};
use effects::Effects;
use serde::Deserialize;
use serde_json::json;
use settings::Environment;
use sim::paid::{
    Erc20Transfer, SamplePipeline, SimChain, SimFacilitator, SimWallet, decode_header,
    encode_header,
};
use tasks::{AccountWithToken, Balance, LedgerEntry, PipelineId, RegisteredPipeline, Task};
use tokio::net::TcpListener;

use crate::client::{Client, Method};
use crate::output::{self, print};
use crate::tasks::{OneTask, balance_table, describe, entry_table, insight_table, until_ended};

const CHAIN_ID: u64 = 31337;
const CONFIRMATIONS: usize = 3;
const FND: &str = "0xf4d0000000000000000000000000000000000001";
const PAYER_WALLET: &str = "0x1111111111111111111111111111111111111111";
const OWNER_WALLET: &str = "0x2222222222222222222222222222222222222222";
const VISITOR: SimWallet = SimWallet("0x3333333333333333333333333333333333333333");
const PRICE: &str = "2.5";
const PAID_FND: u128 = 20;
const WORK: [(&str, &str, &str); 4] = [
    (
        "observer",
        "Count the words",
        "The sample answers this one at once",
    ),
    ("architect", "Split the service", "queue, table, worker"),
    (
        "planner",
        "Plan the release",
        "The sample is busy at first, and asks for a retry",
    ),
    (
        "auditor",
        "Audit the contract",
        "The sample fails at this, so the payer is refunded",
    ),
];

/// The chain, the facilitator and the pipeline, each on its own port.
pub struct Marketplace {
    effects: Effects,
    facilitator_url: String,
    chain: SimChain,
    node_url: String,
    pipeline: SamplePipeline,
    endpoint: String,
}

async fn listen(routes: Router) -> Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
        .await
        .context("cannot listen on 127.0.0.1")?;
    let url = format!("http://{}/", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(url)
}

impl Marketplace {
    pub async fn open(effects: &Effects) -> Result<Self> {
        let chain = SimChain::new(CHAIN_ID, effects.clock);
        let pipeline = SamplePipeline::new(effects);
        let node_url = listen(chain.router()).await?;
        let endpoint = listen(pipeline.router()).await?;
        Ok(Self {
            effects: effects.clone(),
            facilitator_url: listen(SimFacilitator::new(&chain).router()).await?,
            chain,
            node_url,
            pipeline,
            endpoint,
        })
    }

    /// `settings`, with paid tasks on.
    pub fn turn_on(&self, settings: Environment) -> Environment {
        settings
            .with("SUPERDISPATCH_TASKS_RPC_URL", &self.node_url)
            .with("SUPERDISPATCH_TASKS_CHAIN_ID", CHAIN_ID.to_string())
            .with("SUPERDISPATCH_TASKS_TOKENS", format!("{FND}:18"))
            .with(
                "SUPERDISPATCH_TASKS_CONFIRMATIONS",
                CONFIRMATIONS.to_string(),
            )
            .with("SUPERDISPATCH_TASKS_FACILITATOR_URL", &self.facilitator_url)
            .with("SUPERDISPATCH_TASKS_TOKEN_NAME", "Demo FND")
            .with("SUPERDISPATCH_TASKS_TOKEN_VERSION", "1")
            .with("SUPERDISPATCH_TASKS_ALLOW_LOOPBACK", "on")
    }

    /// Pays for a task by x402, as a client does that has a wallet and no account.
    async fn pay_by_x402(&self, url: &str, pipeline: PipelineId) -> Result<()> {
        #[derive(Deserialize)]
        struct Paid {
            task: Task,
            token: String,
        }
        let order = json!({"pipelineId": pipeline, "role": "observer", "title": "Pay by x402", "description": "No account is needed"});
        let post = async |request: http::request::Builder| {
            let request = request.method("POST").uri(format!("{url}/v1/tasks"));
            anyhow::Ok(
                self.effects
                    .http
                    .send(request.body(order.to_string().into())?)
                    .await?,
            )
        };
        let header = |answer: &effects::Response, name: &str| {
            let message = answer
                .headers()
                .get(name)
                .and_then(|value| decode_header(value.as_bytes()));
            message.with_context(|| format!("the answer {} has no {name}", answer.status()))
        };

        let asked = post(http::Request::builder()).await?;
        let terms = header(&asked, "payment-required")?;
        print(&format!(
            "\nA wallet with no account asks for a task, and gets {} with the terms of x402.",
            asked.status()
        ))?;
        let payment = VISITOR.pay(&terms, self.effects.clock.now(), &self.effects.chance);
        let payment = encode_header(&payment.context("the terms cannot be paid")?);
        let paid = post(http::Request::builder().header("payment-signature", payment)).await?;
        let receipt = header(&paid, "payment-response")?;
        let Paid { task, token } = serde_json::from_slice(paid.body())?;
        print(&format!(
            "It signs for {} FND and asks again: {}, with a token for this task and the receipt of {}.",
            task.amount_fnd,
            paid.status(),
            receipt["transaction"].as_str().unwrap_or_default()
        ))?;
        self.chain.grow(CONFIRMATIONS - 1);
        let ended = until_ended(&Client::local(url, &token)?, task.id).await?;
        print(&format!(
            "Once that is confirmed, the task runs.\n\n{}",
            describe(ended.json()?)
        ))
    }

    /// Takes five tasks through the dispatcher at `url`, and prints what the API says of them.
    pub async fn trade(&self, url: &str, root_token: &str) -> Result<()> {
        print("A real dispatcher, with a sample pipeline and a simulated chain behind JSON-RPC.")?;
        print(
            "Amounts are in FND, which stands for whichever ERC-20 tokens the operator accepts.",
        )?;
        let operator = Client::local(url, root_token)?;
        let open_account = async |name: &str, wallet: &str| {
            let request = operator.request(Method::POST, "/v1/accounts");
            let made = request
                .json(&json!({"name": name, "walletAddress": wallet}))
                .send()
                .await?;
            anyhow::Ok(made.json::<AccountWithToken>()?.token)
        };
        let payer_token = open_account("Payer", PAYER_WALLET).await?;
        let payer = Client::local(url, &payer_token)?;
        let owner = Client::local(url, &open_account("Owner", OWNER_WALLET).await?)?;

        let new = json!({
            "name": "Sample",
            "roles": WORK.map(|(role, ..)| role),
            "endpoint": self.endpoint,
            "paymentAddress": OWNER_WALLET,
            "pricePerTask": PRICE,
            "isPublished": true,
        });
        let registered = owner
            .request(Method::POST, "/v1/pipelines")
            .json(&new)
            .send()
            .await?;
        let RegisteredPipeline {
            pipeline,
            signing_secret,
        } = registered.json()?;
        self.pipeline.trust(signing_secret);

        let token = FND.into();
        let from = PAYER_WALLET.into();
        let to = OWNER_WALLET.into();
        let payment = self.chain.mine(vec![Erc20Transfer {
            token,
            from,
            to,
            units: PAID_FND * 10u128.pow(18),
        }]);
        let submit = |(role, title, description)| {
            let dispatch = json!({
                "pipelineId": pipeline.id,
                "role": role,
                "title": title,
                "description": description,
                "amountFnd": PRICE,
                "transactionHash": payment,
            });
            payer
                .request(Method::POST, "/v1/tasks")
                .json(&dispatch)
                .send()
        };
        print(&format!(
            "The owner registers it at {PRICE} FND a task, and the payer transfers {PAID_FND} FND."
        ))?;
        if let Err(refusal) = submit(WORK[0]).await {
            print(&format!(
                "A task that cites the transfer at once is refused: {refusal}."
            ))?;
        }
        self.chain.grow(CONFIRMATIONS - 1);
        print("More blocks are mined, and the payer funds a task for each role.")?;
        for work in WORK {
            let OneTask { task } = submit(work).await?.json()?;
            print(&format!(
                "\n{}",
                describe(until_ended(&payer, task.id).await?.json()?)
            ))?;
        }

        self.pay_by_x402(url, pipeline.id).await?;

        #[derive(Deserialize)]
        struct Books {
            #[serde(default)]
            entries: Vec<LedgerEntry>,
            #[serde(default)]
            balances: Vec<Balance>,
        }
        let insights = owner
            .get("/v1/pipelines")
            .segment(pipeline.id)
            .segment("insights")
            .send()
            .await?;
        let access = output::fields([
            ("Console", format!("{url}/console/tasks")),
            ("Root token", root_token.to_owned()),
            ("Payer's token", payer_token.clone()),
            ("Payment", payment.clone()),
        ]);
        let sections = [
            entry_table(
                payer
                    .get("/v1/ledger")
                    .send()
                    .await?
                    .json::<Books>()?
                    .entries,
            ),
            balance_table(
                payer
                    .get("/v1/balances")
                    .send()
                    .await?
                    .json::<Books>()?
                    .balances,
            ),
            insight_table(insights.json()?),
            access,
        ];
        print(&format!("\n{}", sections.join("\n\n")))
    }
}
