//! What stops a release before it has called anything.
#![cfg(target_os = "linux")]

use std::os::unix::fs::symlink;
use std::process::Command;

use tempfile::TempDir;

use crate::architecture::root;

/// What `release.sh` says with only the basic tools on its path, so that it cannot reach AWS.
fn refusal(arguments: &[&str]) -> String {
    let (tools, path) = (TempDir::new().unwrap(), std::env::var_os("PATH").unwrap());
    for tool in ["bash", "basename", "dirname", "mktemp", "rm"] {
        let found = std::env::split_paths(&path)
            .map(|folder| folder.join(tool))
            .find(|it| it.exists());
        symlink(found.unwrap(), tools.path().join(tool)).unwrap();
    }
    let mut release = Command::new(root().join("infra/release.sh"));
    let output = release
        .args(arguments)
        .env("PATH", tools.path())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_wrong_tag_and_every_missing_tool_are_named() {
    assert!(refusal(&["prod"]).contains("usage: release.sh ENV TAG"));
    assert!(refusal(&["prod", "main"]).contains("'main' is not a tag"));
    assert!(refusal(&["prod", "v1.2.3"]).contains("not on PATH: aws sam jq curl superdispatch"));
}
