//! The transcript of a task whose parts have their own.

use std::fs::File;
use std::io::{self, Write};

use camino::Utf8Path;

use super::FILE_NAME;
use crate::files;

/// Adds the transcript in the folder `part` to that in `folder`.
pub(crate) fn append(folder: &Utf8Path, heading: &str, part: &Utf8Path) -> io::Result<()> {
    let mut whole = files::private_file().append(true).open(folder.join(FILE_NAME))?;
    let gap = if whole.metadata()?.len() == 0 { "" } else { "\n" };
    writeln!(whole, "{gap}{heading}:")?;
    io::copy(&mut File::open(part.join(FILE_NAME))?, &mut whole).map(drop)
}
