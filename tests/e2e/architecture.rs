//! Which crate may use which, and how long a file may be.

use std::fs;
use std::path::{Path, PathBuf};

const MAX_LINES: usize = 1000;
const SOURCE_ENDINGS: [&str; 7] = ["rs", "sh", "py", "js", "mjs", "css", "yaml"];
const PURE: [&str; 5] = ["primitives", "access", "placement", "advice", "learning"];
/// Crates that give a pure crate a clock, a socket or a thread.
const IMPURE: [&str; 5] = ["tokio", "reqwest", "axum", "aws-", "lambda"];

/// Whether the crate in `folder` may depend on ours named `used`.
fn may_use(folder: &str, used: &str) -> bool {
    let pure = PURE.contains(&used);
    let basic = pure || used == "effects";
    let among = |names: &[&str]| names.contains(&used);
    match folder {
        "shared/primitives" => false,
        "shared/access" | "shared/effects" | "shared/extract" | "shared/placement" => {
            used == "primitives"
        }
        "shared/advice" | "shared/learning" => used == "placement",
        "shared/page" => used == "effects",
        "shared/wire" => pure,
        "shared/settings" => among(&["primitives", "effects"]),
        "shared/suite" | "shared/sim" => basic,
        "shared/aws" => among(&["effects", "settings"]),
        "shared/embedded" | "shared/tasks" => among(&["effects", "settings", "aws"]),
        "shared/store" => basic || used == "aws",
        "shared/dispatch" => basic || among(&["wire", "settings", "suite", "aws", "store"]),
        "infra/local" => !among(&["sim", "superdispatch"]),
        "infra/cli" => true,
        function if function.starts_with("functions/") => {
            root().join("shared").join(used).exists() && !among(&["sim", "embedded"])
        }
        other => panic!("{other} is new: say here what it may use"),
    }
}

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
}

fn manifest(folder: &Path) -> Option<toml::Table> {
    Some(
        fs::read_to_string(folder.join("Cargo.toml"))
            .ok()?
            .parse()
            .unwrap(),
    )
}

/// Each crate's folder and name, with the names of what its product code depends on.
pub fn crates() -> Vec<(String, String, Vec<String>)> {
    let folders = ["functions", "infra", "shared"]
        .into_iter()
        .flat_map(|group| children(&root().join(group)));
    let described = folders.filter_map(|folder| {
        let manifest = manifest(&folder)?;
        let used = manifest.get("dependencies").and_then(toml::Value::as_table);
        Some((
            folder
                .strip_prefix(root())
                .ok()?
                .to_str()?
                .replace('\\', "/"),
            manifest["package"]["name"].as_str()?.to_owned(),
            used.into_iter()
                .flat_map(toml::Table::keys)
                .cloned()
                .collect(),
        ))
    });
    described.collect()
}

#[test]
fn each_crate_uses_only_what_its_layer_allows() {
    let crates = crates();
    let is_ours = |used: &str| crates.iter().any(|(_, name, _)| name == used);
    let mut breaches = Vec::new();
    for (folder, name, dependencies) in &crates {
        for used in dependencies {
            let is_impure = IMPURE.iter().any(|prefix| used.starts_with(prefix));
            if (is_ours(used) && !may_use(folder, used))
                || (PURE.contains(&name.as_str()) && is_impure)
            {
                breaches.push(format!("{folder} uses {used}"));
            }
        }
    }
    assert!(is_ours("dispatch"), "the crates were not found");
    assert_eq!(breaches, [""; 0]);
}

pub fn sources(folder: &Path) -> Vec<PathBuf> {
    let is_source = |path: &Path| {
        SOURCE_ENDINGS
            .iter()
            .any(|ending| path.extension() == Some(ending.as_ref()))
    };
    let found = children(folder).flat_map(|path| match path.is_dir() {
        true if path.ends_with("node_modules") => Vec::new(),
        true => sources(&path),
        false => Vec::from_iter(is_source(&path).then_some(path)),
    });
    found.collect()
}

#[test]
fn no_source_file_is_over_a_thousand_lines() {
    let folders = [".ci", "functions", "infra", "shared", "tests"];
    let mut files: Vec<_> = folders
        .iter()
        .flat_map(|folder| sources(&root().join(folder)))
        .collect();
    assert!(
        files.iter().any(|file| file.ends_with(file!())),
        "the sources were not found"
    );
    files.retain(|file| fs::read_to_string(file).unwrap().lines().count() > MAX_LINES);
    assert_eq!(files, [] as [PathBuf; 0]);
}
