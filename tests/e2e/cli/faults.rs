//! What goes wrong, and how the command says so.

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn each_kind_of_failure_has_its_exit_code_and_one_line_with_the_cure() {
    let desk = Desk::start().await;
    // Bound but not listening, so it refuses connections and nobody else can take the port.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (closed, not_ours) = (closed.local_addr().unwrap().to_string(), &desk.suite.url);
    for (words, token, code, cure) in [
        (
            format!("status --url {closed}"),
            rig::TOKEN,
            3,
            "Start `superdispatch serve`",
        ),
        ("status".to_owned(), "", 4, "set SUPERDISPATCH_TOKEN"),
        ("status".to_owned(), "hunter2", 4, "the token was refused"),
        ("status --token-file /".to_owned(), "", 2, "cannot read /"),
        (
            "status --url http://dispatcher.invalid".to_owned(),
            "hunter2",
            2,
            "use https",
        ),
        (
            format!("status --url {not_ours}"),
            "hunter2",
            5,
            "SUPERDISPATCH_URL",
        ),
        (
            "boards add Wbe".to_owned(),
            rig::TOKEN,
            5,
            "boards available",
        ),
        (
            format!("decisions pld_{}", "0".repeat(24)),
            rig::TOKEN,
            5,
            "check the id",
        ),
    ] {
        let ran = ran(desk.command(&words).env("SUPERDISPATCH_TOKEN", token)).await;
        assert_eq!(
            (ran.code, ran.out.as_str(), ran.err.lines().count()),
            (Some(code), "", 1),
            "{words}: {ran:?}"
        );
        assert!(
            ran.err.contains(cure) && !ran.err.contains("hunter2"),
            "{words}: {ran:?}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_argument_is_named_and_changes_nothing() {
    let desk = Desk::start().await;
    for (words, named) in [
        ("pause", "<BOARD>"),
        ("pause --all --until 2020-01-01", "has passed"),
        ("drain agt_ada --for soon", "such as 90s"),
        ("boards add web --window 31", "from 0 to 30"),
        ("decisions --card card_0000000000000001", "--board"),
        ("decisions --outcome lost", "claimed-by-other"),
        ("why web 17", "not a card id"),
    ] {
        let ran = desk.run(words).await;
        assert!(
            ran.code == Some(2) && ran.err.contains(named),
            "{words}: {ran:?}"
        );
    }
    assert_eq!(desk.ok("changes").await, "No changes.\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_file_works_as_an_editor_saves_it() {
    let (desk, file) = (Desk::start().await, tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, format!("\u{feff}{}\r\n", rig::TOKEN)).unwrap();
    let ran = ran(desk
        .command("status --token-file")
        .arg(file.path())
        .env("SUPERDISPATCH_TOKEN", "stale"))
    .await;
    assert_eq!(ran.code, Some(0), "{ran:?}");
}
