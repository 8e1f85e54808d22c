//! Tables that fit the terminal.

use super::{Page, Span};

/// The spaces between two columns.
const GUTTER: usize = 2;
/// Text that is cut to less than this width says little.
const LEGIBLE: usize = 6;

pub struct Column {
    title: &'static str,
    /// The width down to which it gives way first. `None` for a column that should stay whole.
    least: Option<usize>,
    is_number: bool,
}

impl Column {
    /// Cut only when nothing else helps.
    pub fn whole(title: &'static str) -> Self {
        Self { title, least: None, is_number: false }
    }

    pub fn number(title: &'static str) -> Self {
        Self { is_number: true, ..Self::whole(title) }
    }

    /// Gives way, down to `least` columns.
    pub fn text(title: &'static str, least: usize) -> Self {
        Self { least: Some(least), ..Self::whole(title) }
    }
}

impl Page {
    /// A line of titles and a line for each row. A column with nothing in it is left out, and so is an empty table.
    pub fn table<const N: usize>(&mut self, columns: [Column; N], rows: impl IntoIterator<Item = [Span; N]>) {
        let rows: Vec<_> = rows.into_iter().collect();
        if rows.is_empty() {
            return;
        }
        let titles = columns.each_ref().map(|column| Span::bold(column.title));
        let room = self.width.unwrap_or(usize::MAX);
        let mut widths = [0; N];
        for (at, width) in widths.iter_mut().enumerate() {
            let widest_cell = rows.iter().map(|row| row[at].width()).max().unwrap_or(0);
            if widest_cell > 0 {
                *width = widest_cell.max(titles[at].width()).min(room);
            }
        }
        shrink(&mut widths, &columns, room);

        self.line(lay_out(&titles, &columns, &widths));
        for row in &rows {
            self.line(lay_out(row, &columns, &widths));
        }
    }
}

/// One row's cells, each cut or padded to its column's width.
fn lay_out(row: &[Span], columns: &[Column], widths: &[usize]) -> Vec<Span> {
    let mut line = Vec::new();
    for (at, &width) in widths.iter().enumerate() {
        if width == 0 {
            continue;
        }
        if !line.is_empty() {
            line.push(Span::spaces(GUTTER));
        }
        let cell = row[at].clipped(width);
        let padding = Span::spaces(width.saturating_sub(cell.width()));
        line.extend(if columns[at].is_number { [padding, cell] } else { [cell, padding] });
    }
    line
}

/// Narrows one column by one character at a time, until the table fits.
fn shrink(widths: &mut [usize], columns: &[Column], room: usize) {
    while table_width(widths) > room {
        let readiest = (0..widths.len()).max_by_key(|&at| Readiness::of(&columns[at], at, widths[at]));
        let Some(at) = readiest else { return };
        widths[at] -= 1;
    }
}

fn table_width(widths: &[usize]) -> usize {
    let with_gutters: usize = widths.iter().filter(|width| **width > 0).map(|width| width + GUTTER).sum();
    with_gutters.saturating_sub(GUTTER)
}

/// How readily a column gives up a character. The fields are compared in their order, and the greatest is narrowed.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Readiness {
    width_to_spare: usize,
    is_text_that_stays_legible: bool,
    /// The first column names its row, so it is cut last.
    is_expendable: bool,
    width: usize,
}

impl Readiness {
    fn of(column: &Column, position: usize, width: usize) -> Self {
        let is_text_that_stays_legible = column.least.is_some() && width > LEGIBLE;
        Self {
            width_to_spare: column.least.map_or(0, |least| width.saturating_sub(least)),
            is_text_that_stays_legible,
            is_expendable: is_text_that_stays_legible || (position > 0 && width > 0),
            width,
        }
    }
}
