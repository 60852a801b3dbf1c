//! Alarms and the dashboard watch what exists, and the manual explains each alarm.

use serde_json::Value;

use super::template::*;

const PREFIX: &str = "superdispatch-${Environment}-";

/// A metric's namespace and name, and the value of its one dimension.
fn watched_metrics() -> Vec<[String; 3]> {
    let text = |value: &Value| {
        value
            .get("!Sub")
            .or(value.get("!Ref"))
            .unwrap_or(value)
            .as_str()
            .unwrap()
            .to_owned()
    };
    let alarms = resources(&MONITORING, "AWS::CloudWatch::Alarm").into_iter();
    let alarmed = alarms.map(|(_, it)| {
        [
            &it["Namespace"],
            &it["MetricName"],
            &it["Dimensions"][0]["Value"],
        ]
        .map(text)
    });
    let board: Value = text(&MONITORING["Resources"]["Dashboard"]["Properties"]["DashboardBody"])
        .parse()
        .unwrap();
    let rows = list(&board["widgets"])
        .iter()
        .flat_map(|widget| list(&widget["properties"]["metrics"]));
    alarmed
        .chain(rows.map(|row| [&row[0], &row[1], &row[3]].map(text)))
        .collect()
}

fn is_named(kind: &str, property: &str, name: &str) -> bool {
    resources(&TEMPLATE, kind)
        .iter()
        .any(|(_, resource)| resource[property]["!Sub"] == name)
}

#[test]
fn every_watched_metric_is_one_that_something_emits() {
    let code = deployed_code();
    let mut silent = watched_metrics();
    silent.retain(|[namespace, metric, subject]| match namespace.as_str() {
        "SuperDispatch" => !code.contains(&format!("\"{metric}\"")),
        "AWS/SQS" => !is_named("AWS::SQS::Queue", "QueueName", subject),
        "AWS/Lambda" => !is_named("AWS::Serverless::Function", "FunctionName", subject),
        _ => subject != "${Gateway}",
    });
    assert_eq!(silent, [] as [[String; 3]; 0]);
}

#[test]
fn every_dead_letter_queue_has_an_alarm() {
    let watched = watched_metrics();
    for (_, queue) in resources(&TEMPLATE, "AWS::SQS::Queue") {
        let name = queue["QueueName"]["!Sub"].as_str().unwrap();
        assert!(
            queue["RedrivePolicy"].is_object() || watched.iter().any(|[.., it]| it == name),
            "{name}"
        );
    }
}

#[test]
fn every_alarm_notifies_and_is_in_the_manual() {
    let manual = read("docs/alarms.md");
    for (_, alarm) in resources(&MONITORING, "AWS::CloudWatch::Alarm") {
        let name = alarm["AlarmName"]["!Sub"]
            .as_str()
            .unwrap()
            .trim_start_matches(PREFIX);
        assert_eq!(alarm["AlarmActions"][0]["!Ref"], "AlarmTopic");
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
}
