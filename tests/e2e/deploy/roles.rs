//! Each function's role against the calls that the function makes.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};

use serde_json::Value;
use sim::{Agent, Ending};

use super::template::*;
use crate::paid::Market;
use crate::rig::{AwsCall, Cloud, Rig, wait};

/// An action and what it is done to, as in `dynamodb:Query Table/index`.
type Permissions = BTreeSet<String>;

static GRANTS: LazyLock<HashMap<&str, Permissions>> = LazyLock::new(|| {
    functions()
        .map(|(name, function)| (name, granted(function)))
        .collect()
});

fn granted(function: &Value) -> Permissions {
    let role = properties(owner(&function["Role"]));
    assert_eq!(role["ManagedPolicyArns"], Value::Null);
    let statements = list(&role["Policies"])
        .iter()
        .flat_map(|it| list(&it["PolicyDocument"]["Statement"]));
    let pairs =
        statements.flat_map(|it| itertools::iproduct!(list(&it["Action"]), list(&it["Resource"])));
    pairs
        .map(|(action, resource)| {
            format!("{} {}", action.as_str().unwrap(), resource_name(resource))
        })
        .collect()
}

/// A resource of the stack, a table's indexes or a secret. Anything wider fails.
fn resource_name(resource: &Value) -> String {
    let Some(arn) = resource["!Sub"][0].as_str() else {
        return owner(resource).to_owned();
    };
    let name = &resource["!Sub"][1]["Name"];
    let table = || name["!If"][2]["!Ref"].as_str().unwrap();
    match arn.split_once("${AWS::AccountId}:").unwrap().1 {
        "table/${Name}" => table().to_owned(),
        "table/${Name}/index/*" => format!("{}/index", table()),
        "secret:${Name}-??????" => name["!Sub"]
            .as_str()
            .unwrap()
            .replace("superdispatch/${Environment}/", ""),
        other => panic!("{other} is not one of ours"),
    }
}

fn queue_of(function: &Value) -> Option<&str> {
    function["Events"]
        .get("Queue")
        .map(|event| owner(&event["Properties"]["Queue"]))
}

/// What IAM asks of `call`. It authorises a transaction item by item.
fn needed_by(call: &AwsCall) -> Vec<String> {
    let (operation, body) = (call.operation.as_str(), call.body.parse::<Value>().unwrap());
    let on_table = |action: &str, table: Option<&str>| {
        let table = if table == Some(local::TABLE) {
            "Table"
        } else {
            "TasksTable"
        };
        format!(
            "dynamodb:{action} {table}{}",
            if body["IndexName"].is_string() {
                "/index"
            } else {
                ""
            }
        )
    };
    if let Some(url) = body["QueueUrl"].as_str() {
        // A local queue is named after the function that reads it.
        let queue = queue_of(function(url.rsplit_once("superdispatch-").unwrap().1)).unwrap();
        return vec![format!(
            "sqs:{} {queue}",
            operation.trim_end_matches("Batch")
        )];
    }
    match operation {
        "TransactWriteItems" => (list(&body["TransactItems"]).iter().flat_map(entries))
            .map(|(kind, write)| on_table(&format!("{kind}Item"), write["TableName"].as_str()))
            .collect(),
        "BatchGetItem" | "BatchWriteItem" => entries(&body["RequestItems"])
            .map(|(table, _)| on_table(operation, Some(table)))
            .collect(),
        _ => vec![on_table(operation, body["TableName"].as_str())],
    }
}

/// Each function's name, with a permission that it used.
fn used(calls: &[AwsCall]) -> impl Iterator<Item = (&'static str, String)> {
    let attributed = calls.iter().filter_map(|call| Some((call.function?, call)));
    attributed.flat_map(|(name, call)| {
        needed_by(call)
            .into_iter()
            .map(move |needed| (name, needed))
    })
}

/// Those of `calls` that AWS would deny. The rig asks after every test.
pub fn denied(calls: &[AwsCall]) -> BTreeSet<(&'static str, String)> {
    used(calls)
        .filter(|(name, needed)| !GRANTS[name].contains(needed))
        .collect()
}

/// What Lambda does in a function's name: it writes the log, and polls the queue.
fn used_by_lambda(function: &Value) -> Vec<String> {
    let logs = owner(&function["Role"]).replace("Role", "Logs");
    let polls = ["ReceiveMessage", "DeleteMessage", "GetQueueAttributes"];
    let polling = itertools::iproduct!(polls, queue_of(function))
        .map(|(action, queue)| format!("sqs:{action} {queue}"));
    polling
        .chain(["CreateLogStream", "PutLogEvents"].map(|action| format!("logs:{action} {logs}")))
        .collect()
}

/// Locally a secret is a setting, so the rig sees no call for it.
fn secrets_of(function: &str) -> &[&str] {
    match function {
        "relay" => &["relay-secret"],
        "card-ready" | "sweep" | "train" => &["service-credential"],
        "api" => &["service-credential", "operator-token-sha256"],
        "task-api" => &[
            "tasks-rpc-url",
            "tasks-facilitator-key",
            "operator-token-sha256",
        ],
        "task-dispatch" => &["tasks-rpc-url", "tasks-facilitator-key"],
        _ => &[],
    }
}

/// What a function needs outside a working day, which the test therefore takes on trust.
const SELDOM_USED: [(&str, &str); 7] = [
    // Its `main` reads the table's format.
    ("card-ready", "dynamodb:GetItem Table"),
    // It runs the same pass as `card-ready`, whose timers usually remove a finished card's state first.
    ("sweep", "dynamodb:DeleteItem Table"),
    // A job that is too long for one invocation goes back on the queue.
    ("train", "sqs:SendMessage TrainQueue"),
    // Once a minute it looks for tasks that a crash left behind, and queues them.
    ("task-dispatch", "dynamodb:Query TasksTable/index"),
    ("task-dispatch", "sqs:SendMessage TaskQueue"),
    // It notes reversed credits for the list of problems.
    ("task-dispatch", "dynamodb:PutItem Table"),
    // It probes a pipeline that could not be reached, and reads it back with its count.
    ("task-dispatch", "dynamodb:Query TasksTable"),
];

/// Each kind of work once, by each function that does it.
async fn a_working_day() -> Vec<AwsCall> {
    let rig = Rig::start_with(&[("SUPERDISPATCH_LEARNED", "shadow")]).await;
    let (board, _) = rig.staffed_board(["elm", "oak"]).await;
    for (number, ending) in [Ending::Completed, Ending::Crashed, Ending::Completed]
        .into_iter()
        .enumerate()
    {
        // A new outsider makes a new list of the workspace to store.
        rig.world()
            .add_agent(Agent::new(&format!("outsider{number}")));
        let card = rig.ready_card(&board).await;
        wait(if number == 2 { 30 } else { 0 }).await;
        let holder = rig.holder(&card).unwrap();
        rig.world().claim(&holder, &board);
        wait(if number == 0 { 1 } else { 10 }).await;
        rig.world().end_run(&card, ending);
        rig.world().archive(&card);
        wait(10).await;
        if number == 1 {
            rig.cut_relay();
        }
    }
    let ([lonely], _) = rig.boards_of_one_agent().await;
    for _ in 0..2 {
        rig.ready_card(&lonely).await;
    }
    rig.ok("POST", "/v1/models/train", Value::Null).await;
    wait(8 * 60).await;
    for path in [
        "/v1/doctor",
        "/v1/status",
        "/v1/plan",
        "/v1/stats",
        "/v1/decisions",
        "/v1/suggestions",
    ] {
        rig.get(path).await;
    }
    for (method, path) in [
        ("PUT", "/v1/pause"),
        ("DELETE", "/v1/pause"),
        ("DELETE", &format!("/v1/boards/{board}")),
    ] {
        rig.ok(method, path, Value::Null).await;
    }
    wait(5).await;
    rig.cloud.take_calls()
}

/// The roles of `names` allow all that was done in `calls`, and nothing else.
fn assert_roles_fit(names: &[&str], calls: &[AwsCall]) {
    let seldom = SELDOM_USED.map(|(name, needed)| (name, needed.to_owned()));
    let (mut needed, mut granted) = (
        BTreeSet::from_iter(used(calls).chain(seldom)),
        BTreeSet::new(),
    );
    needed.retain(|(name, _)| names.contains(name));
    for (name, function) in functions().filter(|(name, _)| names.contains(name)) {
        let secrets = secrets_of(name)
            .iter()
            .map(|secret| format!("secretsmanager:GetSecretValue {secret}"));
        needed.extend(
            secrets
                .chain(used_by_lambda(function))
                .map(|permission| (name, permission)),
        );
        granted.extend(
            GRANTS[name]
                .iter()
                .map(|permission| (name, permission.clone())),
        );
    }
    let (lacking, unused) = (&needed - &granted, &granted - &needed);
    assert!(
        lacking.is_empty() && unused.is_empty(),
        "lacking: {lacking:#?}, unused: {unused:#?}"
    );
}

#[tokio::test(start_paused = true)]
async fn each_role_of_placing_allows_what_its_function_does_and_nothing_else() {
    assert_roles_fit(
        &["relay", "card-ready", "sweep", "suggest", "train", "api"],
        &a_working_day().await,
    );
}

#[tokio::test]
async fn so_does_each_role_of_paid_tasks() {
    let cloud = Cloud::new();
    let market = Market::open_over(Arc::new(cloud.clone()), &[]).await;
    let task = market.run("complete", &market.pay(2)).await;
    market.operator.get("/v1/tasks").await;
    market
        .operator
        .get(&format!(
            "/v1/pipelines/{}/insights",
            task["agentId"].as_str().unwrap()
        ))
        .await;
    assert_roles_fit(&["task-api", "task-dispatch"], &cloud.take_calls());
}
