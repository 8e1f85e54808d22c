//! The marked lines that put Cempala on a shell's PATH. Start-up files need not be UTF-8, so this works on bytes.

use std::ops::Range;

use crate::{Error, Result};

pub(super) const POSIX: &str = r#"# >>> cempala: added by `cempala install` >>>
case ":${PATH}:" in
  *":${HOME}/.cempala/bin:"*) ;;
  *) export PATH="${HOME}/.cempala/bin${PATH:+:${PATH}}" ;;
esac
# <<< cempala <<<
"#;

pub(super) const FISH: &str = r#"# >>> cempala: added by `cempala install` >>>
contains -- "$HOME/.cempala/bin" $PATH; or set -gx PATH "$HOME/.cempala/bin" $PATH
# <<< cempala <<<
"#;

/// The two blocks that installations of 0.5 can have.
pub(super) const FROM_0_5: [&str; 2] = [
    r#"# cempala installer — added by install.sh
case ":$PATH:" in
  *":$HOME/.cempala/bin:"*) ;;
  *) PATH="$HOME/.cempala/bin${PATH:+:$PATH}"; export PATH ;;
esac
"#,
    "# cempala installer — added by install.sh\nexport PATH=\"$HOME/.cempala/bin:$PATH\"\n",
];

const KNOWN: [&str; 4] = [POSIX, FISH, FROM_0_5[0], FROM_0_5[1]];

/// One of the known blocks, where a file has it.
struct Found {
    bytes: Range<usize>,
    text: &'static str,
}

/// The file with exactly one block: in the place of the first that it has, or else at its end.
pub(super) fn add(file: &[u8], block: &str) -> Result<Vec<u8>> {
    if file.contains(&0) {
        return Err(Error::invalid_input("it is not plain text; save it as UTF-8"));
    }
    if let Some(line) = edited_line(file) {
        return Err(edited(line));
    }
    let blocks = find(file);
    let Some((first, extras)) = blocks.split_first() else {
        // One line break always goes first, so that removal can restore a missing final newline. The block has
        // plain line feeds in any file, since shells cannot run it otherwise.
        return Ok([file, if file.is_empty() { b"" } else { b"\n" }, block.as_bytes()].concat());
    };
    let mut file = cut(file, extras);
    if first.text != block {
        file.splice(first.bytes.start..first.bytes.end.min(file.len()), block.bytes());
    }
    Ok(file)
}

/// The file without any block that Cempala wrote.
pub(super) fn remove(file: &[u8]) -> Vec<u8> {
    cut(file, &find(file))
}

/// The line of a marker whose block is not as Cempala wrote it.
pub(super) fn edited_line(file: &[u8]) -> Option<usize> {
    let blocks = find(file);
    let is_marker = |line: &[u8]| {
        KNOWN.iter().filter_map(|block| block.lines().next()).any(|marker| line.trim_ascii() == marker.as_bytes())
    };
    let starts_a_block = |offset: usize| blocks.iter().any(|block| block.bytes.start == offset);
    let index = lines(file).iter().position(|&(offset, line)| is_marker(line) && !starts_a_block(offset))?;
    Some(index + 1)
}

pub(super) fn edited(line: usize) -> Error {
    Error::conflict(format!("the PATH block on line {line} has been edited, so it was left alone"))
}

fn cut(file: &[u8], blocks: &[Found]) -> Vec<u8> {
    let mut file = file.to_vec();
    for block in blocks.iter().rev() {
        let mut start = block.bytes.start;
        let end = block.bytes.end.min(file.len());
        let newline: &[u8] = if file[start..end].contains(&b'\r') { b"\r\n" } else { b"\n" };
        // The line break before the block goes with it, unless it parts two of the user's lines.
        if let Some(above) = file[..start].strip_suffix(newline)
            && (end == file.len() || above.is_empty() || above.ends_with(b"\n"))
        {
            start = above.len();
        }
        file.drain(start..end);
    }
    file
}

fn find(file: &[u8]) -> Vec<Found> {
    let mut blocks = Vec::new();
    for (start, _) in lines(file) {
        blocks.extend(KNOWN.iter().find_map(|text| block_at(file, start, text)));
    }
    blocks
}

/// Compares line by line, whatever the line endings.
fn block_at(file: &[u8], start: usize, text: &'static str) -> Option<Found> {
    let mut file_lines = file[start..].split_inclusive(|byte| *byte == b'\n');
    let mut end = start;
    for wanted in text.lines() {
        let line = file_lines.next()?;
        if line.trim_ascii_end() != wanted.as_bytes() {
            return None;
        }
        end += line.len();
    }
    Some(Found { bytes: start..end, text })
}

/// Each line with its offset. A byte order mark is no part of the first.
fn lines(file: &[u8]) -> Vec<(usize, &[u8])> {
    let text = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
    let mut offset = file.len() - text.len();
    let mut lines = Vec::new();
    for line in text.split_inclusive(|byte| *byte == b'\n') {
        lines.push((offset, line));
        offset += line.len();
    }
    lines
}
