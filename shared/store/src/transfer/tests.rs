use std::io::Cursor;

use super::*;
use crate::format::{FORMAT, Format};

fn entries() -> Vec<Entry> {
    let entry = |table, sort: &str, value: Attribute| Entry {
        table,
        item: Item::at(&Key::new("p", sort)).with(BODY, value),
    };
    vec![
        entry(TableName::Placement, "bytes", vec![0, 255, 10].into()),
        entry(
            TableName::Placement,
            "large",
            Attribute::json(&vec!["é\n"; 500]),
        ),
        entry(
            TableName::Placement,
            "lookalike",
            "{\n\"not\": \"a record\"}".into(),
        ),
        entry(
            TableName::Placement,
            "small",
            r#"{"z":1.50,"a":1e3}"#.into(),
        ),
        entry(
            TableName::Tasks,
            "amount",
            Attribute::number("12345678901234567890.123456789012345678"),
        ),
    ]
}

fn export<'a>(format: Format, entries: impl IntoIterator<Item = &'a Entry>) -> String {
    let mut writer = ArchiveWriter::new(Cursor::new(Vec::new()));
    let mut out = Vec::new();
    entries
        .into_iter()
        .for_each(|entry| writer.add(entry).unwrap());
    writer.finish(format, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

fn read(text: &str) -> Result<Vec<Entry>, ArchiveError> {
    let mut reader = ArchiveReader::open(text.as_bytes())?;
    std::iter::from_fn(|| reader.next_entry().transpose()).collect()
}

#[test]
fn every_kind_of_value_comes_back_to_the_byte_in_the_order_of_its_key() {
    let text = export(FORMAT, entries().iter().rev());
    assert_eq!(read(&text).unwrap(), entries());
    assert!(
        text.contains(r#""body":{"zstd":["é\n","#),
        "a compressed record is readable"
    );
}

#[test]
fn an_export_that_passed_through_a_windows_editor_is_still_read() {
    let text = format!(
        "\u{feff}{}\r\n",
        export(FORMAT, &entries()).replace('\n', "\r\n")
    );
    assert_eq!(read(&text).unwrap(), entries());
}

#[test]
fn an_export_that_is_cut_anywhere_is_refused() {
    let text = export(FORMAT, &entries()[2..]);
    for length in 0..text.trim_end().len() {
        assert!(read(&text[..length]).is_err(), "cut at {length}");
    }
}

#[test]
fn a_refusal_says_whether_the_file_is_damaged_newer_or_no_store() {
    let text = export(FORMAT, &entries());
    for (file, wanted) in [
        (
            text.replace("1.50", "1.51"),
            "is damaged at line 7: the items do not match the checksum",
        ),
        (text.replace("\"tasks\"", "tasks"), "is damaged at line 6"),
        (text.repeat(2), "is damaged at line 8: there is more"),
        (
            export(
                Format {
                    format: 3,
                    oldest_reader: 2,
                },
                [],
            ),
            "is newer than this release",
        ),
        ("id,name\n".to_owned(), "is not a store"),
    ] {
        let error = read(&file).unwrap_err().to_string();
        assert!(error.starts_with(wanted), "{error}");
    }
}

#[test]
fn an_export_of_a_newer_format_that_only_adds_is_read() {
    assert_eq!(
        read(&export(
            Format {
                format: 2,
                oldest_reader: 1
            },
            &entries()
        ))
        .unwrap(),
        entries()
    );
}
