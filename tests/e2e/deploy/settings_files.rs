//! A setting goes from an environment's file, through a parameter, to the name that the code reads.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::template::*;

/// What only `superdispatch serve` takes.
const LOCAL_ONLY: [&str; 2] = [
    "SUPERDISPATCH_DATA_DIR",
    "SUPERDISPATCH_TASKS_ALLOW_LOOPBACK",
];

fn names_in(environment: &str) -> BTreeSet<String> {
    let file = read(format!("infra/environments/{environment}.env"));
    let lines = file.lines().filter(|line| !line.starts_with('#'));
    lines
        .filter_map(|line| Some(line.split_once('=')?.0.trim().to_owned()))
        .collect()
}

/// As `release.sh` spells it.
fn parameter(setting: &str) -> String {
    let words = setting.trim_start_matches("SUPERDISPATCH_").split('_');
    words
        .map(|word| word[..1].to_owned() + &word[1..].to_lowercase())
        .collect()
}

fn variables() -> BTreeMap<&'static str, &'static Value> {
    let all = functions()
        .map(|(_, function)| function)
        .chain([&TEMPLATE["Globals"]["Function"]]);
    all.flat_map(|function| entries(&function["Environment"]["Variables"]))
        .collect()
}

#[test]
fn the_defaults_give_every_parameter_that_the_scripts_do_not() {
    let by_scripts = [
        "Environment",
        "Release",
        "StaleSweepSeconds",
        "RestoredTable",
        "RestoredTasksTable",
    ];
    let given = names_in("defaults")
        .into_iter()
        .map(|name| parameter(&name))
        .chain(by_scripts.map(Into::into));
    let declared = entries(&TEMPLATE["Parameters"]).map(|(name, _)| name.to_owned());
    assert_eq!(given.collect::<BTreeSet<_>>(), declared.collect());
    for environment in ["dev", "staging", "prod"] {
        assert!(
            names_in(environment).is_subset(&names_in("defaults")),
            "{environment}"
        );
    }
}

#[test]
fn each_variable_gets_its_own_parameter_and_is_read_by_the_code() {
    let (code, settable) = (deployed_code(), names_in("defaults"));
    for (name, value) in variables() {
        assert!(
            !settable.contains(name) || value["!Ref"] == parameter(name),
            "{name} gets {value}"
        );
        assert!(
            code.contains(&format!(
                "\"{}\"",
                name.strip_suffix("_SECRET_ID").unwrap_or(name)
            )),
            "{name}"
        );
    }
}

#[test]
fn each_setting_that_the_code_reads_can_be_given() {
    let (code, variables) = (deployed_code(), variables());
    let is_name = |text: &&str| {
        text.bytes()
            .all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
    };
    let read = code
        .split('"')
        .filter(|text| text.starts_with("SUPERDISPATCH_"))
        .filter(is_name);
    let is_given = |name: &str| {
        variables.contains_key(name) || variables.contains_key(&*format!("{name}_SECRET_ID"))
    };
    let missing: BTreeSet<_> = read
        .filter(|name| !is_given(name) && !LOCAL_ONLY.contains(name))
        .collect();
    assert_eq!(
        missing,
        BTreeSet::new(),
        "add them to infra/template.yaml and infra/environments/defaults.env"
    );
}

#[test]
fn no_secret_is_in_a_functions_environment() {
    let variables = variables();
    for name in variables
        .keys()
        .filter_map(|name| name.strip_suffix("_SECRET_ID"))
    {
        assert!(!variables.contains_key(name), "{name}");
    }
    assert!(!read("infra/template.yaml").contains("{{resolve:"));
}
