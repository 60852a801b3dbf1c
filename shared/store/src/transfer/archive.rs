//! An export: a header, the items in the order of their keys, and a checksum that shows it to be whole.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};

use aws::Key;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Entry, TableName};
use crate::format::{FORMAT, Format};

/// An item holds 400 KB, which no record of ours expands beyond this from.
const MAX_LINE_BYTES: u64 = 64 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    superdispatch_export: Format,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Trailer {
    items: usize,
    sha256: String,
}

/// Why a file cannot be imported. Each completes a sentence about the file.
#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    /// It does not start as an export does.
    #[error("is not a store: give a file from `superdispatch export`, or superdispatch.sqlite")]
    NotAnExport,
    /// It was written in a format that this release cannot use.
    #[error("is newer than this release: it needs one that reads format {0}, and this one reads {ours}", ours = FORMAT.format)]
    Newer(u32),
    /// A line is wrong, or missing.
    #[error("is damaged at line {line}: {fault}")]
    Damaged {
        /// Which, from 1.
        line: usize,
        fault: String,
    },
    #[error("cannot be read: {0}")]
    Unreadable(io::Error),
}

/// Takes items in any order and writes them in one. Only their keys are kept in memory.
pub struct ArchiveWriter<Spool> {
    spool: Spool,
    spooled_bytes: u64,
    places: BTreeMap<(TableName, Key), (u64, usize)>,
}

impl<Spool: Read + Write + Seek> ArchiveWriter<Spool> {
    /// A writer whose lines wait in the empty file `spool`.
    pub fn new(spool: Spool) -> Self {
        Self {
            spool,
            spooled_bytes: 0,
            places: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, entry: &Entry) -> io::Result<()> {
        let line = entry.to_line()?;
        self.spool.write_all(line.as_bytes())?;
        self.places.insert(
            (entry.table, entry.item.key()),
            (self.spooled_bytes, line.len()),
        );
        self.spooled_bytes += line.len() as u64;
        Ok(())
    }

    /// Writes the export of a table in `format`, and returns how many items it has.
    pub fn finish(mut self, format: Format, mut out: impl Write) -> io::Result<usize> {
        writeln!(
            out,
            "{}",
            serde_json::to_string(&Header {
                superdispatch_export: format
            })?
        )?;
        let mut hash = Sha256::new();
        let mut line = Vec::new();
        for &(start, length) in self.places.values() {
            line.resize(length, 0);
            self.spool.seek(SeekFrom::Start(start))?;
            self.spool.read_exact(&mut line)?;
            hash.update(&line);
            line.push(b'\n');
            out.write_all(&line)?;
        }
        let trailer = Trailer {
            items: self.places.len(),
            sha256: hex::encode(hash.finalize()),
        };
        writeln!(out, "{}", serde_json::to_string(&trailer)?)?;
        out.flush().map(|()| trailer.items)
    }
}

/// Reads an export. Only its end proves it whole, so read it through once before writing anything.
pub struct ArchiveReader<R> {
    source: R,
    line: usize,
    items: usize,
    hash: Sha256,
}

impl<R: BufRead> ArchiveReader<R> {
    /// Reads the header.
    pub fn open(source: R) -> Result<Self, ArchiveError> {
        let mut reader = Self {
            source,
            line: 0,
            items: 0,
            hash: Sha256::new(),
        };
        let first = reader.next_line()?.unwrap_or_default();
        let header: Header =
            serde_json::from_slice(first.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&first))
                .map_err(|_| ArchiveError::NotAnExport)?;
        match header.superdispatch_export.oldest_reader {
            needed if needed > FORMAT.format => Err(ArchiveError::Newer(needed)),
            _ => Ok(reader),
        }
    }

    /// The next item, or `None` once the checksum has been read and is right.
    pub fn next_entry(&mut self) -> Result<Option<Entry>, ArchiveError> {
        let line = self
            .next_line()?
            .ok_or_else(|| self.damaged("the file ends before its checksum"))?;
        let fault = match Entry::from_line(&line) {
            Ok(entry) => {
                self.items += 1;
                self.hash.update(&line);
                return Ok(Some(entry));
            }
            Err(fault) => fault,
        };
        let trailer: Trailer = serde_json::from_slice(&line).map_err(|_| self.damaged(fault))?;
        if trailer
            != (Trailer {
                items: self.items,
                sha256: hex::encode(self.hash.finalize_reset()),
            })
        {
            return Err(
                self.damaged("the items do not match the checksum, so some were changed or lost")
            );
        }
        self.next_line()?.map_or(Ok(None), |_| {
            Err(self.damaged("there is more after the checksum"))
        })
    }

    /// The next line that is not blank, without its line end.
    fn next_line(&mut self) -> Result<Option<Vec<u8>>, ArchiveError> {
        let mut line = Vec::new();
        while line.is_empty() {
            self.line += 1;
            let read = (&mut self.source)
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut line);
            if read.map_err(ArchiveError::Unreadable)? == 0 {
                return Ok(None);
            }
            line.truncate(line.trim_ascii_end().len());
        }
        Ok(Some(line))
    }

    fn damaged(&self, fault: impl ToString) -> ArchiveError {
        ArchiveError::Damaged {
            line: self.line,
            fault: fault.to_string(),
        }
    }
}
