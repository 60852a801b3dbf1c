//! Reading the files of `infra/`.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use serde_json::Value;

use crate::architecture::{root, sources};

pub static TEMPLATE: LazyLock<Value> = LazyLock::new(|| yaml("infra/template.yaml"));
pub static MONITORING: LazyLock<Value> = LazyLock::new(|| yaml("infra/monitoring.yaml"));

pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

/// `!Ref Name` reads as `{"!Ref": "Name"}`.
fn yaml(path: &str) -> Value {
    serde_json::to_value(serde_norway::from_str::<serde_norway::Value>(&read(path)).unwrap())
        .unwrap()
}

pub fn entries(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    object
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (name.as_str(), value))
}

/// The items of a list, or a lone value as a list of one.
pub fn list(value: &Value) -> &[Value] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// The name and the properties of each resource of one type.
pub fn resources(template: &'static Value, kind: &str) -> Vec<(&'static str, &'static Value)> {
    let of_kind = entries(&template["Resources"]).filter(|(_, resource)| resource["Type"] == kind);
    let found: Vec<_> = of_kind
        .map(|(name, resource)| (name, &resource["Properties"]))
        .collect();
    assert!(!found.is_empty(), "there is no {kind}");
    found
}

pub fn properties(resource: &str) -> &'static Value {
    &TEMPLATE["Resources"][resource]["Properties"]
}

/// The resource whose attribute `value` is.
pub fn owner(value: &Value) -> &str {
    value["!GetAtt"]
        .as_str()
        .and_then(|path| path.split('.').next())
        .unwrap()
}

/// Each function's name, which is its folder's, and its properties.
pub fn functions() -> impl Iterator<Item = (&'static str, &'static Value)> {
    let functions = resources(&TEMPLATE, "AWS::Serverless::Function").into_iter();
    functions.map(|(_, function)| {
        (
            function["CodeUri"]
                .as_str()
                .unwrap()
                .trim_end_matches(".zip"),
            function,
        )
    })
}

pub fn function(name: &str) -> &'static Value {
    functions().find(|(found, _)| *found == name).unwrap().1
}

/// The code that is deployed, without its tests.
pub fn deployed_code() -> String {
    let files = ["functions", "shared"]
        .into_iter()
        .flat_map(|folder| sources(&root().join(folder)));
    let is_test = |path: &Path| {
        path.strip_prefix(root())
            .unwrap()
            .iter()
            .any(|part| part == "tests" || part == "tests.rs")
    };
    let files = files.filter(|path| !is_test(path) && !path.starts_with(root().join("shared/sim")));
    files
        .map(|path| {
            read(path)
                .split("#[cfg(test)]\nmod tests {")
                .next()
                .unwrap()
                .to_owned()
        })
        .collect()
}
