//! Timeouts, visibility and concurrency against the lease arithmetic, and the tables against their schemas.

use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use placement::rules::DOUBT;
use serde_json::{Value, json};

use super::template::*;
use crate::architecture::root;

const GATEWAY_TIMEOUT: Duration = Duration::from_secs(30);

fn seconds(value: &Value) -> Duration {
    Duration::from_secs(value.as_u64().unwrap())
}

/// Each function that a queue triggers: its properties, the trigger's and the queue's.
fn consumers() -> Vec<(&'static Value, &'static Value, &'static Value)> {
    let triggers =
        functions().flat_map(|(_, it)| entries(&it["Events"]).map(move |(_, event)| (it, event)));
    let found: Vec<_> = triggers
        .filter(|(_, event)| event["Type"] == "SQS")
        .map(|(function, event)| {
            (
                function,
                &event["Properties"],
                properties(owner(&event["Properties"]["Queue"])),
            )
        })
        .collect();
    assert_eq!(
        found.len() * 2,
        resources(&TEMPLATE, "AWS::SQS::Queue").len(),
        "a queue has no reader"
    );
    found
}

#[test]
fn every_function_is_deployed() {
    let folders = fs::read_dir(root().join("functions")).unwrap();
    let built: BTreeSet<_> = folders
        .map(|it| it.unwrap().file_name().into_string().unwrap())
        .collect();
    assert_eq!(
        functions()
            .map(|(name, _)| name.to_owned())
            .collect::<BTreeSet<_>>(),
        built
    );
}

#[test]
fn a_function_that_asks_for_holds_can_wait_until_their_doubt_has_passed() {
    for name in ["card-ready", "sweep"] {
        assert!(seconds(&function(name)["Timeout"]) > DOUBT, "{name}");
    }
}

#[test]
fn a_message_returns_only_after_its_invocation_and_any_doubt_that_it_left() {
    for (function, _, queue) in consumers() {
        let (timeout, hidden) = (
            seconds(&function["Timeout"]),
            seconds(&queue["VisibilityTimeout"]),
        );
        assert!(
            hidden >= timeout + DOUBT && hidden >= timeout * 6,
            "{queue}"
        );
        assert!(
            queue["RedrivePolicy"]["maxReceiveCount"].as_u64() >= Some(5),
            "{queue}"
        );
    }
}

/// A batching window can wait 20 s on a quiet queue, and a hold must move within the 3 s before its end.
#[test]
fn nothing_delays_a_timer_or_cuts_its_chain() {
    for (function, trigger, _) in consumers() {
        assert_eq!(trigger["MaximumBatchingWindowInSeconds"], Value::Null);
        assert_eq!(
            trigger["FunctionResponseTypes"],
            json!(["ReportBatchItemFailures"])
        );
        assert_eq!(function["RecursiveLoop"], "Allow");
    }
}

/// Leases, not a limit of one, keep racing passes apart. A reservation fails the deploy in a new account.
#[test]
fn concurrency_is_bounded_at_each_queue_and_never_reserved() {
    for (_, trigger, _) in consumers() {
        let most = &trigger["ScalingConfig"]["MaximumConcurrency"];
        let least = most["!Ref"]
            .as_str()
            .map_or(most, |name| &TEMPLATE["Parameters"][name]["MinValue"]);
        assert!(least.as_u64() >= Some(2), "{trigger}");
    }
    assert!(functions().all(|(_, function)| function["ReservedConcurrentExecutions"].is_null()));
}

#[test]
fn a_sweep_ends_before_the_next_firing_and_is_never_retried() {
    let (sweep, never) = (
        function("sweep"),
        json!({"MaximumRetryAttempts": 0, "MaximumEventAgeInSeconds": 60}),
    );
    let schedule = &sweep["Events"]["Minute"]["Properties"];
    assert_eq!(schedule["ScheduleExpression"], "rate(1 minute)");
    assert!(seconds(&sweep["Timeout"]) <= Duration::from_mins(1));
    assert_eq!(
        (&schedule["RetryPolicy"], &sweep["EventInvokeConfig"]),
        (&never, &never)
    );
}

#[test]
fn the_gateway_outwaits_its_functions_and_throttles_the_relay_apart() {
    for (_, integration) in resources(&TEMPLATE, "AWS::ApiGatewayV2::Integration") {
        assert!(
            seconds(&properties(owner(&integration["IntegrationUri"]))["Timeout"])
                < GATEWAY_TIMEOUT
        );
    }
    let stage = properties("Stage");
    let relay = &stage["RouteSettings"][properties("RelayRoute")["RouteKey"].as_str().unwrap()];
    assert_eq!(stage["StageName"], "$default");
    assert_eq!(
        relay["ThrottlingRateLimit"]["!Ref"],
        "RelayRequestsPerSecond"
    );
    assert_eq!(
        stage["DefaultRouteSettings"]["ThrottlingRateLimit"]["!Ref"],
        "OperatorRequestsPerSecond"
    );
}

#[test]
fn the_tables_are_the_ones_that_the_code_is_tested_on() {
    let keys = |hash, range| json!([{"AttributeName": hash, "KeyType": "HASH"}, {"AttributeName": range, "KeyType": "RANGE"}]);
    for (name, schema) in [("Table", store::SCHEMA), ("TasksTable", tasks::SCHEMA)] {
        let table = properties(name);
        let indexes = schema.indexes.iter().map(|index| {
            let keys = keys(index.name, index.sort);
            json!({"IndexName": index.name, "KeySchema": keys, "Projection": {"ProjectionType": "KEYS_ONLY"}})
        });
        let attributes = schema
            .indexes
            .iter()
            .flat_map(|index| [index.name, index.sort])
            .chain(["pk", "sk"]);
        let texts = list(&table["AttributeDefinitions"])
            .iter()
            .filter(|it| it["AttributeType"] == "S");
        assert_eq!(table["KeySchema"], keys("pk", "sk"));
        assert_eq!(table["GlobalSecondaryIndexes"], indexes.collect::<Value>());
        assert_eq!(
            texts
                .map(|it| it["AttributeName"].as_str().unwrap())
                .collect::<BTreeSet<_>>(),
            attributes.collect()
        );
        assert_eq!(
            table["TimeToLiveSpecification"],
            json!({"AttributeName": "expires", "Enabled": true})
        );
        assert_eq!(
            TEMPLATE["Resources"][name]["DeletionPolicy"],
            "RetainExceptOnCreate"
        );
    }
}

#[test]
fn every_schedule_is_named_after_its_environment_and_function() {
    for (name, function) in functions() {
        let events = function["Events"]
            .as_object()
            .into_iter()
            .flat_map(|events| events.values());
        for schedule in events.filter(|event| event["Type"] == "ScheduleV2") {
            assert_eq!(
                schedule["Properties"]["Name"], function["FunctionName"],
                "{name}"
            );
        }
    }
}

#[test]
fn every_fixed_name_is_one_environments_own() {
    let fixed = [
        "FunctionName",
        "QueueName",
        "LogGroupName",
        "TableName",
        "RoleName",
        "AlarmName",
        "TopicName",
    ];
    for (name, resource) in entries(&TEMPLATE["Resources"]).chain(entries(&MONITORING["Resources"]))
    {
        for value in fixed
            .iter()
            .filter_map(|property| resource["Properties"].get(property))
        {
            assert!(
                value["!Ref"].is_string() || value.to_string().contains("-${Environment}"),
                "{name}"
            );
        }
    }
}
