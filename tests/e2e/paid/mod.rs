//! Paid tasks: the real host, a chain behind JSON-RPC and a pipeline, over loopback sockets in real time.

mod access;
mod answers;
mod anvil;
mod commands;
mod contention;
mod crashes;
mod finality;
mod input;
mod lambda;
mod lists;
mod owners;
mod payments;
mod pipeline;
mod settling;
mod speed;
mod stage;
mod stock_client;
mod x402;

use std::sync::Arc;

use axum::Router;
use effects::{Clock, Http};
use embedded::Embedded;
use local::{Functions, Host};
use serde_json::{Value, json};
use settings::Environment;
use sim::paid::{Erc20Transfer, SimChain, SimFacilitator};
use tokio::net::TcpListener;

use self::pipeline::Scripted;
use crate::processes::{eventually, loopback_effects};
use crate::rig::{self, TOKEN};

const CHAIN_ID: u64 = 31337;
/// With 18 decimals.
const FND: &str = "0xf4d0000000000000000000000000000000000001";
/// With 6.
const IFND: &str = "0xf4d0000000000000000000000000000000000002";
const PAYER: &str = "0xaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa1";
const OWNER: &str = "0xbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb2";
const STRANGER: &str = "0xccccccccccccccccccccccccccccccccccccccc3";
const ONE_FND: u128 = 10u128.pow(18);

async fn bind() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

async fn listen(routes: Router) -> String {
    let (listener, url) = bind().await;
    tokio::spawn(axum::serve(listener, routes).into_future());
    url
}

fn chain_settings(node_url: &str) -> [(&'static str, String); 4] {
    [
        ("SUPERDISPATCH_TASKS_RPC_URL", node_url.into()),
        ("SUPERDISPATCH_TASKS_CHAIN_ID", CHAIN_ID.to_string()),
        ("SUPERDISPATCH_TASKS_TOKENS", format!("{FND}:18,{IFND}:6")),
        ("SUPERDISPATCH_TASKS_CONFIRMATIONS", "1".into()),
    ]
}

fn x402_settings(facilitator_url: &str) -> [(&'static str, &str); 3] {
    [
        ("SUPERDISPATCH_TASKS_FACILITATOR_URL", facilitator_url),
        ("SUPERDISPATCH_TASKS_TOKEN_NAME", "Test FND"),
        ("SUPERDISPATCH_TASKS_TOKEN_VERSION", "1"),
    ]
}

fn transfer(token: &str, from: &str, to: &str, units: u128) -> Erc20Transfer {
    Erc20Transfer {
        token: token.into(),
        from: from.into(),
        to: to.into(),
        units,
    }
}

/// `base`, with the fields of `changes`.
fn merged(mut base: Value, changes: Value) -> Value {
    base.as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    base
}

fn text(value: &Value) -> String {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not text"))
        .to_owned()
}

/// What the API answered.
#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    headers: http::HeaderMap,
    text: String,
    /// Its amounts are rounded to floats.
    pub json: Value,
}

/// Someone with a token, or with none if it is empty.
#[derive(Clone)]
pub struct Caller {
    url: String,
    token: String,
    http: Http,
}

impl Caller {
    fn with_token(&self, token: &str) -> Self {
        Self {
            token: token.into(),
            ..self.clone()
        }
    }

    async fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: String,
    ) -> Reply {
        let url = format!("{}{path}", self.url);
        let mut request = rig::request_as(&self.token, method, &url, headers, body);
        if self.token.is_empty() {
            request.headers_mut().remove("authorization");
        }
        let (head, body) = self.http.send(request).await.unwrap().into_parts();
        let text = String::from_utf8(body.into()).unwrap();
        Reply {
            status: head.status.as_u16(),
            headers: head.headers,
            json: text.parse().unwrap_or_default(),
            text,
        }
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &[], String::new()).await
    }

    async fn post(&self, path: &str, body: &Value) -> Reply {
        self.send("POST", path, &[], body.to_string()).await
    }

    async fn patch(&self, path: &str, body: &Value) -> Reply {
        self.send("PATCH", path, &[], body.to_string()).await
    }

    /// Makes an account, as the operator.
    async fn open_account(&self, wallet: &str) -> Self {
        let made = self
            .post(
                "/v1/accounts",
                &json!({"name": "Someone", "walletAddress": wallet}),
            )
            .await;
        assert_eq!(made.status, 201, "{made:?}");
        self.with_token(&text(&made.json["token"]))
    }
}

/// A dispatcher with a payer, and an owner whose pipeline costs 1 FND a task.
pub struct Market {
    chain: SimChain,
    facilitator: SimFacilitator,
    script: Scripted,
    pub operator: Caller,
    payer: Caller,
    owner: Caller,
    pipeline: String,
    signing_secret: String,
}

impl Market {
    async fn open() -> Self {
        Self::open_with(&[]).await
    }

    async fn open_with(changed: &[(&str, &str)]) -> Self {
        Self::open_over(Arc::new(Embedded::in_memory()), changed).await
    }

    /// A market whose dispatcher reaches AWS through `cloud`.
    pub async fn open_over(cloud: Http, changed: &[(&str, &str)]) -> Self {
        Self::open_on(SimChain::new(CHAIN_ID, Clock::System), cloud, changed).await
    }

    async fn open_with_facilitator(cloud: Http) -> Self {
        let chain = SimChain::new(CHAIN_ID, Clock::System);
        let facilitator = SimFacilitator::new(&chain);
        let url = listen(facilitator.router()).await;
        Self {
            facilitator,
            ..Self::open_on(chain, cloud, &x402_settings(&url)).await
        }
    }

    async fn open_on(chain: SimChain, cloud: Http, changed: &[(&str, &str)]) -> Self {
        let script = Scripted::start().await;
        let operator = Self::serve(cloud, &listen(chain.router()).await, changed).await;
        let (payer, owner) = (
            operator.open_account(PAYER).await,
            operator.open_account(OWNER).await,
        );
        let mut market = Self {
            facilitator: SimFacilitator::new(&chain),
            chain,
            script,
            operator,
            payer,
            owner,
            pipeline: String::new(),
            signing_secret: String::new(),
        };
        market.switch_to(json!({})).await;
        market
    }

    /// Starts a dispatcher, and gives its operator. No board is opted in, so it never calls the suite.
    async fn serve(cloud: Http, node_url: &str, changed: &[(&str, &str)]) -> Caller {
        let (effects, (listener, url)) = (loopback_effects(), bind().await);
        let settings = rig::settings(&listen(Router::new()).await)
            .into_iter()
            .chain(chain_settings(node_url));
        let settings =
            Environment::from_iter(settings).with("SUPERDISPATCH_TASKS_ALLOW_LOOPBACK", "on");
        let settings = changed.iter().fold(settings, |settings, (name, value)| {
            settings.with(name, *value)
        });
        let backend = embedded::aws_over(cloud, &effects).await.into();
        let host = Host::start(
            settings.read(Functions::read).unwrap(),
            backend,
            effects.clone(),
            &url,
        )
        .await;
        tokio::spawn(host.unwrap().serve(listener, std::future::pending()));
        Caller {
            url,
            token: TOKEN.into(),
            http: effects.http,
        }
    }

    fn new_pipeline(&self, changes: Value) -> Value {
        let usual = json!({
            "name": "Scripted",
            "roles": ["auditor", "planner"],
            "endpoint": self.script.url,
            "paymentAddress": OWNER,
            "pricePerTask": 1,
        });
        merged(usual, changes)
    }

    /// Registers another pipeline, which tasks go to from now on.
    async fn switch_to(&mut self, changes: Value) {
        let made = self
            .owner
            .post("/v1/pipelines", &self.new_pipeline(changes))
            .await;
        assert_eq!(made.status, 201, "{made:?}");
        (self.pipeline, self.signing_secret) = (
            text(&made.json["pipeline"]["id"]),
            text(&made.json["signingSecret"]),
        );
    }

    fn pipeline_path(&self) -> String {
        format!("/v1/pipelines/{}", self.pipeline)
    }

    /// The payer transfers whole FND to the owner.
    pub fn pay(&self, fnd: u128) -> String {
        self.chain
            .mine(vec![transfer(FND, PAYER, OWNER, fnd * ONE_FND)])
    }

    /// A task of 1 FND. Its `title` tells the pipeline what to do.
    fn dispatch(&self, title: &str, payment: &str) -> Value {
        json!({"pipelineId": self.pipeline, "role": "auditor", "title": title, "amountFnd": 1, "transactionHash": payment})
    }

    async fn submit(&self, title: &str, payment: &str) -> Reply {
        self.payer
            .post("/v1/tasks", &self.dispatch(title, payment))
            .await
    }

    /// Funds a task, and gives its id.
    async fn fund(&self, title: &str, payment: &str) -> String {
        let funded = self.submit(title, payment).await;
        assert_eq!(funded.status, 202, "{funded:?}");
        text(&funded.json["task"]["id"])
    }

    /// The task, once `condition` holds of it.
    async fn when(&self, id: &str, condition: impl Fn(&Value) -> bool) -> Value {
        let path = format!("/v1/tasks/{id}");
        eventually(async || {
            Some(self.payer.get(&path).await.json["task"].take()).filter(&condition)
        })
        .await
    }

    async fn ended(&self, id: &str) -> Value {
        self.when(id, |task| task["completedAt"].is_string()).await
    }

    /// Funds a task, and gives it once it has ended.
    pub async fn run(&self, title: &str, payment: &str) -> Value {
        self.ended(&self.fund(title, payment).await).await
    }

    /// The payer's exact balance with the pipeline.
    async fn balance(&self) -> String {
        #[derive(serde::Deserialize)]
        struct Listed {
            balances: Vec<tasks::Balance>,
        }
        let listed = self
            .payer
            .get(&format!("/v1/balances?pipelineId={}", self.pipeline))
            .await;
        let Listed { balances } = serde_json::from_str(&listed.text).unwrap();
        balances
            .first()
            .map_or("none".into(), |balance| balance.balance_fnd.to_string())
    }
}

/// A task's logs, as `> <429 > <200`.
fn round_trip(task: &Value) -> String {
    let step = |log: &Value| {
        if log["direction"] == "outbound" {
            ">".into()
        } else {
            format!("<{}", log["statusCode"])
        }
    };
    itertools::join(task["logs"].as_array().unwrap().iter().map(step), " ")
}
