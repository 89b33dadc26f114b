//! Tables as `oc get` prints them.

use std::io::{self, Write};

use tabwriter::TabWriter;

use super::output;
use crate::text::message;

const YELLOW: u8 = 33;

pub struct Row<const N: usize> {
    pub cells: [String; N],
    /// On a terminal, its first cell then has a colour.
    pub needs_a_look: bool,
}

pub fn print<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = Row<N>>) -> io::Result<()> {
    let mut table = TabWriter::new(Vec::new()).padding(3);
    let mut marks = Vec::new();
    for row in [Row { cells: headings.map(String::from), needs_a_look: false }].into_iter().chain(rows) {
        writeln!(table, "{}", row.cells.map(|cell| message::line(&cell, 2000)).join("\t"))?;
        marks.push(row.needs_a_look);
    }
    let aligned = table.into_inner().map_err(|error| io::Error::other(error.to_string()))?;
    for (line, needs_a_look) in String::from_utf8_lossy(&aligned).lines().zip(marks) {
        match line.find(' ').filter(|_| needs_a_look).map(|end| line.split_at(end)) {
            Some((name, rest)) => output::coloured(name, YELLOW, rest)?,
            None => output::result(line),
        }
    }
    Ok(())
}
