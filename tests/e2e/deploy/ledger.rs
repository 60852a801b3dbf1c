//! The table of paid tasks outlasts turning them off, on the emulator that `.ci/checks/deploy.sh` starts.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::emulator::{aws, emulator, succeeds};
use super::template::{TEMPLATE, entries};

const STACK: &str = "superdispatch-ledger";

/// `{"!Ref": …}` as CloudFormation's JSON spells it.
fn spelt_out(value: &Value) -> Value {
    let entry = |(key, value): (&str, &Value)| {
        let key = if key == "!Ref" {
            "Ref".into()
        } else {
            key.replace('!', "Fn::")
        };
        (key, spelt_out(value))
    };
    match value {
        Value::Object(_) => entries(value).map(entry).collect(),
        Value::Array(items) => items.iter().map(spelt_out).collect(),
        _ => value.clone(),
    }
}

/// The template's table of paid tasks, with what it refers to.
fn present_template() -> Value {
    let only = |section: &str, names: &[&str]| -> Value {
        names
            .iter()
            .map(|&name| (name, spelt_out(&TEMPLATE[section][name])))
            .collect()
    };
    let mut template = json!({
        "Parameters": only("Parameters", &["Environment", "Release", "TasksChainId"]),
        "Conditions": only("Conditions", &["IsProd", "HasTasks"]),
        "Resources": only("Resources", &["TasksTable"]),
        "Outputs": {"TasksTable": {"Condition": "HasTasks", "Value": {"Ref": "TasksTable"}}},
    });
    // Like the functions, this changes with each release. Else the emulator would see nothing to deploy.
    template["Resources"]["Stamp"] = json!({"Type": "AWS::SSM::Parameter",
        "Properties": {"Name": STACK, "Type": "String", "Value": {"Ref": "Release"}}});
    template
}

/// The same part of release 0.1.0's template.
fn first_template() -> Value {
    let mut template = present_template();
    template["Resources"]["TasksTable"]["Condition"] = "HasTasks".into();
    template
}

/// Runs `line` with the functions that the release scripts are made of, in `folder`.
fn with_lib(folder: &TempDir, line: &str) {
    let script = format!(
        "source infra/lib.sh; environment=ledger stack={STACK} bucket={STACK} \
         deploy_role=arn:aws:iam::000000000000:role/deploy; cd \"$1\"; {line}"
    );
    succeeds(
        Command::new("bash")
            .args(["-c", &script, "lib.sh"])
            .arg(folder.path()),
    );
}

fn release(folder: &TempDir, name: &str, template: Value, chain_id: &str) {
    let parameters = json!({"Environment": "ledger", "Release": name, "TasksChainId": chain_id});
    fs::write(folder.path().join("template.json"), template.to_string()).unwrap();
    fs::write(
        folder.path().join("parameters.json"),
        parameters.to_string(),
    )
    .unwrap();
    let keep = format!("for file in *.json; do keep {name}/$file <$file; done");
    with_lib(
        folder,
        &format!("{keep}; deploy template.json parameters.json"),
    );
}

/// The table that the stack has now, and how many items are in it.
fn ledger() -> (Value, Value) {
    let resources = aws(&format!(
        "cloudformation describe-stack-resources --stack-name {STACK}"
    ));
    let mut resources = resources["StackResources"].as_array().unwrap().iter();
    let table = resources.find(|it| it["LogicalResourceId"] == "TasksTable");
    let name = &table.expect("the table has left the stack")["PhysicalResourceId"];
    let count = aws(&format!(
        "dynamodb scan --table-name {} --query Count",
        name.as_str().unwrap()
    ));
    (name.clone(), count)
}

#[test]
#[ignore = "needs an emulator: .ci/checks/deploy.sh runs it"]
fn the_ledger_outlasts_a_release_and_a_rollback_that_turn_paid_tasks_off() {
    emulator();
    let folder = TempDir::new().unwrap();
    aws(&format!("s3api create-bucket --bucket {STACK}"));
    release(&folder, "off", first_template(), "");
    release(&folder, "on", first_template(), "1");
    let (table, _) = ledger();
    let balance = json!({"pk": {"S": "ledger"}, "sk": {"S": "balance"}});
    aws(&format!(
        "dynamodb put-item --table-name {} --item {balance}",
        table.as_str().unwrap()
    ));
    let kept = (table, json!(1));

    let assert_kept = |release: &str| {
        let stamp = aws(&format!(
            "ssm get-parameter --name {STACK} --query Parameter.Value"
        ));
        assert_eq!((stamp, ledger()), (json!(release), kept.clone()));
    };

    for (name, chain_id) in [("upgraded-off", ""), ("upgraded-on", "1")] {
        release(&folder, name, present_template(), chain_id);
        assert_kept(name);
    }
    for earlier in ["off", "on"] {
        with_lib(&folder, &format!("redeploy {earlier}"));
        assert_kept(earlier);
    }
}
