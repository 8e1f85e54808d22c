//! A record as a patch that `git apply` takes. It is always UTF-8, since any other content is given as binary.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag};

use super::contents::Contents;
use super::path::RelativePath;
use super::record::{FileChange, Record, Version};

/// A larger file is not compared or merged line by line.
const LARGEST_TEXT: u64 = 32 << 20;
/// A larger file is only named.
const LARGEST_BINARY: u64 = 100 << 20;
const CONTEXT_LINES: usize = 3;
/// After this, a file's diff is still right, but may be longer than it need be.
const PATIENCE: Duration = Duration::from_secs(2);
const NO_CONTENT: &str = "0000000000000000000000000000000000000000";
const BASE_85: &[u8; 85] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
const BYTES_PER_LINE: usize = 52;

#[derive(Default)]
pub(super) struct Lines {
    pub inserted: u64,
    pub deleted: u64,
}

/// What cannot be in the patch is named first, in lines that git passes over.
pub(super) fn write(record: &Record, contents: &Contents, out: &mut impl Write) -> io::Result<()> {
    let mut shown = Vec::new();
    for entry in record.entries.iter().filter(|entry| entry.concerns_a_file()) {
        match reason_to_leave_out(entry, contents)? {
            Some(reason) => writeln!(out, "# {} was {}: {reason}", entry.path.quoted(""), what_happened(entry))?,
            None => shown.push(entry),
        }
    }
    for path in &record.not_kept {
        writeln!(out, "# {} was changed: no copy of it could be kept", path.quoted(""))?;
    }
    for entry in shown {
        match entry.files() {
            [Some(before), Some(after)] if before.kind != after.kind => {
                write_file(&entry.path, Some(before), None, contents, out)?;
                write_file(&entry.path, None, Some(after), contents, out)?;
            }
            [before, after] => write_file(&entry.path, before, after, contents, out)?,
        }
    }
    Ok(())
}

fn what_happened(entry: &FileChange) -> &'static str {
    match entry.files() {
        [None, _] => "added",
        [_, None] => "deleted",
        _ => "changed",
    }
}

fn reason_to_leave_out(entry: &FileChange, contents: &Contents) -> io::Result<Option<String>> {
    if entry.is_ignored {
        return Ok(Some("git ignores it, so its content is not shown".into()));
    }
    match entry.files() {
        [Some(before), Some(after)] if before.content == after.content && before.git_mode() == after.git_mode() => {
            Ok(Some(format!("its permissions went from {:o} to {:o}", before.mode, after.mode)))
        }
        [_, Some(after)] if size(after, contents)? > LARGEST_BINARY => Ok(Some("it is too large for a patch".into())),
        _ => Ok(None),
    }
}

fn write_file(
    path: &RelativePath,
    before: Option<&Version>,
    after: Option<&Version>,
    contents: &Contents,
    out: &mut impl Write,
) -> io::Result<()> {
    writeln!(out, "diff --git {} {}", path.quoted("a/"), path.quoted("b/"))?;
    match (before.map(Version::git_mode), after.map(Version::git_mode)) {
        (None, Some(mode)) => writeln!(out, "new file mode {mode:o}")?,
        (Some(mode), None) => writeln!(out, "deleted file mode {mode:o}")?,
        (Some(old), Some(new)) if old != new => writeln!(out, "old mode {old:o}\nnew mode {new:o}")?,
        _ => {}
    }
    let [old_id, new_id] = [before, after].map(|version| version.map_or(NO_CONTENT, |version| &version.content));
    if old_id == new_id {
        return Ok(());
    }
    let mode = match (before.map(Version::git_mode), after.map(Version::git_mode)) {
        (Some(old), Some(new)) if old == new => format!(" {old:o}"),
        _ => String::new(),
    };
    let (Some(old), Some(new)) = (text_of(before, contents)?, text_of(after, contents)?) else {
        writeln!(out, "index {old_id}..{new_id}{mode}")?;
        let bytes = after.map(|version| contents.read(&version.content)).transpose()?;
        return write_binary(&bytes.unwrap_or_default(), out);
    };
    writeln!(out, "index {old_id:.8}..{new_id:.8}{mode}")?;
    if old != new {
        writeln!(out, "--- {}", before.map_or("/dev/null".into(), |_| path.quoted("a/")))?;
        writeln!(out, "+++ {}", after.map_or("/dev/null".into(), |_| path.quoted("b/")))?;
        write_hunks(&lines_of(&old), &lines_of(&new), out)?;
    }
    Ok(())
}

fn size(version: &Version, contents: &Contents) -> io::Result<u64> {
    Ok(contents.path(&version.content).metadata()?.len())
}

/// A version's bytes, unless it is binary or too large to take apart in lines.
pub(super) fn lined_bytes(version: &Version, contents: &Contents) -> io::Result<Option<Vec<u8>>> {
    if size(version, contents)? > LARGEST_TEXT {
        return Ok(None);
    }
    Ok(Some(contents.read(&version.content)?).filter(|bytes| !bytes.contains(&0)))
}

/// Empty for no version, and `None` for one that is no text.
fn text_of(version: Option<&Version>, contents: &Contents) -> io::Result<Option<String>> {
    match version {
        Some(version) => Ok(lined_bytes(version, contents)?.and_then(|bytes| String::from_utf8(bytes).ok())),
        None => Ok(Some(String::new())),
    }
}

/// As git splits them: a carriage return ends none.
fn lines_of(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

fn compare(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + PATIENCE))
}

pub(super) fn count_lines(entry: &FileChange, contents: &Contents) -> io::Result<Lines> {
    let mut lines = Lines::default();
    let [before, after] = entry.files();
    if let (Some(old), Some(new)) = (text_of(before, contents)?, text_of(after, contents)?) {
        for change in compare(&lines_of(&old), &lines_of(&new)).iter().filter(|it| it.tag() != DiffTag::Equal) {
            lines.deleted += change.old_range().len() as u64;
            lines.inserted += change.new_range().len() as u64;
        }
    }
    Ok(lines)
}

fn write_hunks(old: &[&str], new: &[&str], out: &mut impl Write) -> io::Result<()> {
    for hunk in similar::group_diff_ops(compare(old, new), CONTEXT_LINES) {
        writeln!(out, "{}", similar::udiff::UnifiedHunkHeader::new(&hunk))?;
        for change in hunk.iter().flat_map(|operation| operation.iter_changes(old, new)) {
            write!(out, "{}{}", change.tag(), change.value())?;
            if !change.value().ends_with('\n') {
                writeln!(out, "\n\\ No newline at end of file")?;
            }
        }
    }
    Ok(())
}

/// Git's own form: deflated, and then in lines of base 85 that each begin with a letter for their length.
fn write_binary(bytes: &[u8], out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "GIT binary patch\nliteral {}", bytes.len())?;
    for chunk in miniz_oxide::deflate::compress_to_vec_zlib(bytes, 1).chunks(BYTES_PER_LINE) {
        // `A` stands for 1, and comes after the ten digits.
        let mut line = vec![BASE_85[9 + chunk.len()]];
        for group in chunk.chunks(4) {
            let mut padded = [0; 4];
            padded[..group.len()].copy_from_slice(group);
            let number = u32::from_be_bytes(padded);
            line.extend((0..5).rev().map(|place| BASE_85[(number / 85_u32.pow(place) % 85) as usize]));
        }
        line.push(b'\n');
        out.write_all(&line)?;
    }
    writeln!(out)
}
