//! A table in CSV, as a spreadsheet saves it: any delimiter, title rows above it, and local number formats.

use itertools::Itertools;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How far down the row of column names is looked for.
const MAX_TITLE_ROWS: usize = 30;
/// An error quotes this much of its cell.
const QUOTED_CHARS: usize = 40;
const YES: [&str; 10] = [
    "true",
    "t",
    "yes",
    "y",
    "1",
    "1.0",
    "wahr",
    "vrai",
    "verdadero",
    "vero",
];
const NO: [&str; 9] = [
    "false", "f", "no", "n", "0", "0.0", "falsch", "faux", "falso",
];

/// The wanted columns of a table.
pub(super) struct Sheet<const N: usize> {
    names: [&'static str; N],
    /// Each row's line, and its cells. Those of a column that the table lacks are empty.
    rows: Vec<(u64, [String; N])>,
}

/// One cell, which can say where it is.
#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    pub text: &'a str,
    pub line: u64,
    column: &'static str,
}

/// `Cost (USD)` and `costUsd` are both `cost_usd`.
fn is_named(cell: &str, name: &str) -> bool {
    let letters = |text: &str| {
        text.to_lowercase()
            .replace(|c: char| !c.is_alphanumeric(), "")
    };
    letters(cell) == letters(name)
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = csv::StringRecord> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    // Text in memory, with rows of any length, has no way to fail.
    reader.into_records().flatten()
}

/// Without the blanks around it, and the quotes that a blank before them kept the reader from seeing.
fn trimmed(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || c.is_control() || c == '"')
}

impl<const N: usize> Sheet<N> {
    /// Finds the row that has the first `required` of `names`, and reads the rows below it.
    pub fn read(bytes: &[u8], names: [&'static str; N], required: usize) -> Result<Self, String> {
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let columns = |record: &csv::StringRecord| {
            names.map(|name| record.iter().position(|cell| is_named(cell, name)))
        };
        let is_header = |record: &_| columns(record)[..required].iter().all(Option::is_some);
        let found = DELIMITERS.into_iter().find_map(|delimiter| {
            let mut records = records(&text, delimiter);
            let header = records.by_ref().take(MAX_TITLE_ROWS).find(is_header)?;
            Some((header, records))
        });
        let Some((header, records)) = found else {
            let names = names[..required].join(", ");
            return Err(format!(
                "no row names the columns {names}: add one at the top, and save the file as CSV"
            ));
        };

        let positions = columns(&header);
        let mut rows = Vec::new();
        for record in records.filter(|record| !is_header(record)) {
            let line = record.position().map_or(0, csv::Position::line);
            if record
                .iter()
                .skip(header.len())
                .any(|cell| !cell.trim().is_empty())
            {
                return Err(format!(
                    "line {line} has more cells than there are columns: quote any cell that holds the delimiter"
                ));
            }
            let cell = |position: Option<usize>| record.get(position?).map(trimmed);
            rows.push((
                line,
                positions.map(|it| cell(it).unwrap_or_default().to_owned()),
            ));
        }
        Ok(Self { names, rows })
    }

    pub fn rows(&self) -> impl Iterator<Item = [Cell<'_>; N]> {
        self.rows.iter().map(|(line, cells)| {
            std::array::from_fn(|column| Cell {
                text: &cells[column],
                line: *line,
                column: self.names[column],
            })
        })
    }
}

/// The digits and marks of a number, without its currency and the blanks or apostrophes that group it.
fn bare(number: &str) -> String {
    let is_ornament = |c: char| c.is_whitespace() || "$'’".contains(c);
    number
        .to_lowercase()
        .replace("usd", "")
        .replace(is_ornament, "")
}

/// The decimal mark that a number shows beyond doubt. `0,557` and `1.234,5` do; `1,234` does not.
fn shown_mark(number: &str) -> Option<char> {
    let number = bare(number);
    let last = number.rfind(['.', ','])?;
    let (whole, rest) = number.split_at(last);
    let mark = rest.chars().next()?;
    if whole.contains(mark) {
        return Some(if mark == '.' { ',' } else { '.' });
    }
    let could_group =
        rest.len() == 4 && whole.len() <= 3 && whole.starts_with(|c| ('1'..='9').contains(&c));
    (!could_group).then_some(mark)
}

/// The decimal mark of a table's numbers, if any of them shows it.
pub(super) fn decimal_mark<'a>(numbers: impl Iterator<Item = Cell<'a>>) -> Option<char> {
    let marks = numbers.filter_map(|cell| shown_mark(cell.text));
    marks.dedup().exactly_one().ok()
}

impl Cell<'_> {
    pub fn is_empty(self) -> bool {
        self.text.is_empty()
    }

    /// An error that says where this cell is, what it holds, and `cure`.
    pub fn refuse(self, cure: &str) -> String {
        let text: String = self.text.chars().take(QUOTED_CHARS).collect();
        format!("line {} ({} is {text:?}): {cure}", self.line, self.column)
    }

    pub fn yes_or_no(self) -> Result<bool, String> {
        match self.text.to_lowercase().as_str() {
            word if YES.contains(&word) => Ok(true),
            word if NO.contains(&word) => Ok(false),
            _ => Err(self.refuse("write true or false")),
        }
    }

    /// The number from 0 to `max` that this cell holds, if it holds anything.
    pub fn number(self, table_mark: Option<char>, max: f64) -> Result<Option<f64>, String> {
        if self.is_empty() {
            return Ok(None);
        }
        let number = bare(self.text);
        let plain = match shown_mark(self.text).or(table_mark) {
            Some(',') => number.replace('.', "").replace(',', "."),
            None if number.contains(',') => {
                return Err(
                    self.refuse("the comma may mark decimals or thousands: write 1.234 or 1234")
                );
            }
            _ => number.replace(',', ""),
        };
        match plain.parse() {
            Ok(number) if (0.0..=max).contains(&number) => Ok(Some(number)),
            _ => Err(self.refuse(&format!("write a number from 0 to {max}, or nothing"))),
        }
    }
}
