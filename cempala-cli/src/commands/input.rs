//! Text that a command takes from an argument, standard input or a file.

use std::io::{self, IsTerminal, Read};
use std::time::Duration;

use cempala_core::{Error, Result, TEXT_LIMIT};

use crate::terminal::Page;

/// How long a pipe may stay open before the person is told what the command waits for.
const QUIET_WAIT: Duration = Duration::from_secs(1);
/// UTF-16 takes up to twice the bytes of UTF-8, and a mark. Input that fills this is over the limit in any encoding.
const MOST_INPUT_BYTES: u64 = 2 * TEXT_LIMIT as u64 + 4;

/// The argument and whatever is piped in, or else what is typed. `what` names the text.
pub async fn text_and_stdin(argument: Option<String>, what: &str) -> Result<String> {
    let argument = argument.filter(|text| text != "-");
    if io::stdin().is_terminal() {
        if let Some(text) = argument {
            return Ok(text);
        }
        let end = if cfg!(windows) { "Ctrl-Z and Enter" } else { "Ctrl-D" };
        Page::remark(&format!("Type the {what}, then {end} on a line of its own."));
        return read_stdin(what);
    }
    let piped = read_pipe(what).await?;
    Ok(match argument {
        None => piped,
        Some(text) if piped.trim().is_empty() => text,
        Some(text) => {
            let newline = if piped.ends_with('\n') { "" } else { "\n" };
            format!("{text}\n\n<stdin>\n{piped}{newline}</stdin>")
        }
    })
}

/// It waits as long as the pipe is open, as a slow command cannot be told from one that will never write.
async fn read_pipe(what: &str) -> Result<String> {
    let remark = tokio::spawn(async {
        tokio::time::sleep(QUIET_WAIT).await;
        let nothing = if cfg!(windows) { "NUL" } else { "/dev/null" };
        Page::remark(&format!("Waiting for standard input to end. If it has nothing to add, run with < {nothing}."));
    });
    let what = what.to_owned();
    let piped = tokio::task::spawn_blocking(move || read_stdin(&what)).await;
    remark.abort();
    piped.map_err(|cause| Error::invalid_input(format!("cannot read standard input: {cause}")))?
}

fn read_stdin(what: &str) -> Result<String> {
    let bytes =
        read_bounded(io::stdin()).map_err(|cause| Error::invalid_input(format!("cannot read the {what}: {cause}")))?;
    // A byte order mark makes this decode UTF-16 instead.
    let (text, encoding, has_replacements) = encoding_rs::UTF_8.decode(&bytes);
    if text.len() > TEXT_LIMIT {
        return Err(Error::too_large(format!("the {what} is over {TEXT_LIMIT} bytes; put it in a file and name that")));
    }
    if has_replacements {
        Page::remark(&format!("Some bytes of standard input are not {}, and were replaced.", encoding.name()));
    }
    Ok(text.into_owned())
}

/// An argument that is a JSON object's text, or else the text of the file that it names.
pub fn json_or_file(argument: String) -> Result<String> {
    if argument.trim_start().starts_with('{') {
        return Ok(argument);
    }
    let bytes = std::fs::File::open(&argument).and_then(read_bounded).map_err(|cause| {
        Error::invalid_input(format!("{argument:.200} is neither JSON nor a file to read: {cause}"))
    })?;
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    Ok(text.into_owned())
}

fn read_bounded(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MOST_INPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}
