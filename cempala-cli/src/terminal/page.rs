//! Text laid out for one stream. Whatever is put on a page is escaped, so the only escapes on it are its colours.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use terminal_size::terminal_size_of;
use unicode_width::UnicodeWidthStr;

use super::text::{EMOJI_SELECTOR, clean, clip, one_line};

/// A piece of one line, in one style.
#[derive(Clone, Default)]
pub struct Span {
    text: String,
    style: Style,
}

/// Defines a constructor of [`Span`] for each style.
macro_rules! styles {
    ($($name:ident = $style:expr,)*) => {$(
        pub fn $name(text: impl AsRef<str>) -> Self {
            Self { text: one_line(text.as_ref()), style: $style }
        }
    )*};
}

impl Span {
    styles! {
        plain = Style::new(),
        dim = Style::new().dimmed(),
        bold = Style::new().bold(),
        good = AnsiColor::Green.on_default(),
        bad = AnsiColor::Red.on_default(),
        warning = AnsiColor::Yellow.on_default(),
        active = AnsiColor::Cyan.on_default(),
    }

    pub fn width(&self) -> usize {
        self.text.width()
    }

    pub(super) fn clipped(&self, columns: usize) -> Self {
        Self { text: clip(&self.text, columns).into(), style: self.style }
    }

    pub(super) fn spaces(columns: usize) -> Self {
        Self::plain(" ".repeat(columns))
    }
}

#[derive(Clone, Copy)]
enum Stream {
    Stdout,
    Stderr,
}

/// Lines that are gathered, and then written at once.
pub struct Page {
    text: String,
    /// `None` where nothing need fit, as in a pipe.
    pub(super) width: Option<usize>,
    stream: Stream,
}

impl Page {
    pub fn stdout() -> Self {
        Self::new(Stream::Stdout)
    }

    pub fn stderr() -> Self {
        Self::new(Stream::Stderr)
    }

    fn new(stream: Stream) -> Self {
        let terminal_size = match stream {
            Stream::Stdout => terminal_size_of(io::stdout()),
            Stream::Stderr => terminal_size_of(io::stderr()),
        };
        let columns = terminal_size.map(|(width, _)| width.0).or_else(columns_from_env);
        Self { text: String::new(), width: columns.map(usize::from), stream }
    }

    /// One line, cut to fit.
    pub fn line(&mut self, spans: impl IntoIterator<Item = Span>) {
        let mut room = self.width.unwrap_or(usize::MAX);
        for span in spans {
            self.push(&span.clipped(room));
            let Some(left) = room.checked_sub(span.width()) else { break };
            room = left;
        }
        self.end_line();
    }

    /// One line that is neither cut nor trimmed.
    pub fn whole_line(&mut self, span: Span) {
        self.push(&span);
        self.text.push('\n');
    }

    /// An empty line, unless the page is empty or already ends in one.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// Text, wrapped to fit.
    pub fn say(&mut self, text: &str) {
        self.wrap(&Span::default(), &Span::default(), text);
    }

    /// A label in a margin of so many columns, and text wrapped beside it.
    pub fn field(&mut self, label: Span, margin: usize, text: &str) {
        let padding = " ".repeat(margin.saturating_sub(label.width()));
        self.wrap(&Span { text: label.text + &padding, ..label }, &Span::spaces(margin), text);
    }

    /// Like [`Self::field`], for a name or a path, whose line ends must not start what looks like another.
    pub fn fact(&mut self, label: Span, margin: usize, text: &str) {
        self.field(label, margin, &text.replace('\n', "\\n"));
    }

    /// `span`, cut to share a line with `other`. It keeps at least a quarter of the line.
    pub fn fit_beside(&self, span: Span, other: &Span) -> Span {
        let Some(width) = self.width else { return span };
        span.clipped(width.saturating_sub(other.width()).max(width / 4))
    }

    /// Someone else's text, with a bar before each line so that none can pass for Cempala's own.
    pub fn quote(&mut self, text: &str) {
        self.wrap(&Span::dim("│ "), &Span::dim("│ "), text.trim_end());
    }

    /// A command or a snippet to copy, which wrapping would break.
    pub fn verbatim(&mut self, text: &str) {
        for line in clean(text).lines() {
            self.text.push_str(line);
            self.text.push('\n');
        }
    }

    /// Wraps `text`, with `first` before its first line and `rest` before each of the others.
    fn wrap(&mut self, first: &Span, rest: &Span, text: &str) {
        let mut text = clean(text).replace("\r\n", "\n").replace('\t', "    ");
        if self.width.is_some() {
            // The wrapping cannot see the column that this adds.
            text.retain(|c| c != EMOJI_SELECTOR);
        }
        let room = self.width.map_or(usize::MAX, |width| width.saturating_sub(rest.width()).max(2));
        let options = textwrap::Options::new(room).word_splitter(textwrap::WordSplitter::NoHyphenation);
        for (at, line) in textwrap::wrap(&text, options).iter().enumerate() {
            self.push(if at == 0 { first } else { rest });
            self.text += line;
            self.end_line();
        }
    }

    fn push(&mut self, Span { text, style }: &Span) {
        if !text.is_empty() {
            self.text += &format!("{style}{text}{style:#}");
        }
    }

    fn end_line(&mut self) {
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
    }

    /// Its lines, in colour if its stream takes that.
    pub(super) fn render(&self) -> String {
        let choice = match self.stream {
            Stream::Stderr => anstream::AutoStream::choice(&io::stderr()),
            Stream::Stdout => anstream::AutoStream::choice(&io::stdout()),
        };
        match choice {
            anstream::ColorChoice::Never => anstream::adapter::strip_str(&self.text).to_string(),
            _ => self.text.clone(),
        }
    }

    /// Writes to its stream as it is, on Windows too.
    pub(super) fn write_raw(&self, text: &str) -> io::Result<()> {
        let mut stream: Box<dyn Write> = match self.stream {
            Stream::Stderr => Box::new(anstream::AutoStream::always_ansi(io::stderr())),
            Stream::Stdout => Box::new(anstream::AutoStream::always_ansi(io::stdout())),
        };
        stream.write_all(text.as_bytes()).and_then(|()| stream.flush())
    }

    pub(super) fn write(&self) -> io::Result<()> {
        self.write_raw(&self.render())
    }

    /// For remarks, whose loss is no failure. A report goes through [`Format`](super::Format).
    pub fn print(&self) {
        let _stream_is_closed = self.write();
    }

    /// Tells the person something on standard error.
    pub fn remark(text: &str) {
        let mut page = Self::stderr();
        page.say(text);
        page.print();
    }
}

fn columns_from_env() -> Option<u16> {
    let columns = std::env::var("COLUMNS").ok()?;
    columns.parse().ok().filter(|columns| *columns > 0)
}
