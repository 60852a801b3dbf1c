//! What commands print. Other people's text stays text: it can never steer the terminal.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use comfy_table::{ContentArrangement, Table, presets};
use indicatif::ProgressBar;

/// Control characters, and those that reorder a line.
fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` on one line.
pub fn plain(text: &str) -> String {
    text.replace(steers, " ")
}

/// Prints lines for people.
pub fn print(text: &str) -> Result<()> {
    print_json(&text.replace(|c| c != '\n' && steers(c), " "))
}

/// Prints JSON, or JSON Lines, byte for byte.
pub fn print_json(text: &str) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", text.trim_end())?)
}

/// Prints `shell`'s completion script. It is gathered first, since the generator panics on a closed pipe.
pub fn print_completions(shell: clap_complete::Shell, mut command: clap::Command) -> Result<()> {
    let name = command.get_name().to_owned();
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, name, &mut script);
    Ok(io::stdout().write_all(&script)?)
}

/// Whether `error` only says that our reader, such as `head`, has seen enough.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Aligned columns, wrapped to fit a terminal. With no rows it is `if_empty`.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    if_empty: &str,
) -> String {
    grid(&header, rows, if_empty)
}

/// A [`table`] whose number of columns is known only as the program runs.
pub fn grid(
    header: &[&str],
    rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>,
    if_empty: &str,
) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic);
    table.set_header(header.iter().map(|name| name.to_uppercase()));
    table.add_rows(
        rows.into_iter()
            .map(|row| row.into_iter().map(|cell| plain(&cell))),
    );
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    if table.is_empty() {
        if_empty.to_owned()
    } else {
        table.trim_fmt()
    }
}

/// One labelled value a line.
pub fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let fields: Vec<_> = fields.into_iter().collect();
    let width = fields
        .iter()
        .map(|(label, _)| label.len())
        .max()
        .unwrap_or_default();
    fields
        .iter()
        .map(|(label, value)| format!("{label:width$}  {}\n", plain(value)))
        .collect()
}

/// A cell whose value may be missing.
pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// The word that the API uses for an enum's variant.
pub fn word(variant: &impl serde::Serialize) -> String {
    serde_json::to_string(variant)
        .unwrap_or_default()
        .trim_matches('"')
        .to_owned()
}

/// Shows a spinner on standard error, if that is a terminal, until `work` is done.
pub async fn spinning<T>(message: &'static str, work: impl Future<Output = T>) -> T {
    let spinner = ProgressBar::new_spinner().with_message(message);
    spinner.enable_steady_tick(Duration::from_millis(100));
    let result = work.await;
    spinner.finish_and_clear();
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_can_neither_start_a_row_nor_steer_the_terminal() {
        let rows = [["a\nb\u{1b}[2J".to_owned(), "\u{202e}c".to_owned()]];
        assert_eq!(
            table(["title", "by"], rows, "None."),
            "TITLE    BY\na b [2J   c"
        );
    }
}
