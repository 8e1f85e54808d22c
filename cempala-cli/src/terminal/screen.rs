//! The whole terminal, for a view that redraws itself. Dropping it gives the terminal back as it was.

use std::io;

use super::Page;
use super::live::can_redraw;

/// The other screen, no cursor, and no wrapping where a terminal thinks a character wider than Unicode does.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &str = "\x1b[?7h\x1b[?25h\x1b[?1049l";

pub struct Screen {
    shown: Frame,
    input: Input,
}

/// What is on the screen. The same text must be drawn again at a new size.
#[derive(Default, PartialEq)]
struct Frame {
    text: String,
    columns: Option<usize>,
    rows: usize,
}

impl Screen {
    /// `None` unless standard output is a terminal that can be redrawn.
    pub fn take() -> Option<Self> {
        if !can_redraw(&io::stdout()) {
            return None;
        }
        Page::stdout().write_raw(ENTER).ok()?;
        Some(Self { shown: Frame::default(), input: Input::take() })
    }

    pub fn rows(&self) -> usize {
        terminal_size::terminal_size_of(io::stdout()).map_or(24, |(_, height)| height.0.into())
    }

    /// Writes nothing if nothing has changed. Fails once the terminal is gone.
    pub fn draw(&mut self, page: &Page) -> io::Result<()> {
        let rows = self.rows();
        let lines: Vec<_> = page.render().lines().take(rows).map(|line| format!("\x1b[2K{line}")).collect();
        // Erasing starts on the next row, so that it cannot take the last character of a full one.
        let rest = if lines.len() < rows { "\r\n\x1b[J" } else { "" };
        let frame = Frame { text: format!("\x1b[H{}{rest}", lines.join("\r\n")), columns: page.width, rows };
        if frame != self.shown {
            page.write_raw(&frame.text)?;
            self.shown = frame;
        }
        Ok(())
    }

    /// Resolves when the terminal is resized or a key is pressed: true if the person wants to leave.
    pub async fn wants_to_leave(&mut self) -> bool {
        self.input.wants_to_leave().await
    }

    pub fn how_to_leave(&self) -> &'static str {
        if self.input.reads_keys() { "q to quit" } else { "Ctrl-C to quit" }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _terminal_is_gone = Page::stdout().write_raw(LEAVE);
    }
}

#[cfg(unix)]
use unix::Input;

#[cfg(unix)]
mod unix {
    use std::io;

    use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr};
    use tokio::io::AsyncReadExt;
    use tokio::signal::unix::{Signal, SignalKind, signal};

    use crate::terminal::live::is_in_foreground;

    /// q, Ctrl-C, Ctrl-D and Ctrl-\.
    const KEYS_TO_LEAVE: &[u8] = b"qQ\x03\x04\x1c";

    pub struct Input {
        keyboard: Option<Keyboard>,
        resized: Option<Signal>,
    }

    impl Input {
        pub fn take() -> Self {
            Self { keyboard: Keyboard::take(), resized: signal(SignalKind::window_change()).ok() }
        }

        pub fn reads_keys(&self) -> bool {
            self.keyboard.is_some()
        }

        pub async fn wants_to_leave(&mut self) -> bool {
            tokio::select! {
                Some(key) = async { Some(self.keyboard.as_mut()?.stdin.read_u8().await) } => {
                    match key {
                        Ok(key) => KEYS_TO_LEAVE.contains(&key),
                        Err(_terminal_is_gone) => true,
                    }
                }
                Some(()) = async { self.resized.as_mut()?.recv().await } => false,
                else => std::future::pending().await,
            }
        }
    }

    /// Standard input, which gives each key as it is pressed until this is dropped.
    struct Keyboard {
        stdin: tokio::io::Stdin,
        modes_before: Termios,
    }

    impl Keyboard {
        fn take() -> Option<Self> {
            if !is_in_foreground() {
                return None;
            }
            let modes_before = tcgetattr(io::stdin()).ok()?;
            let mut modes = modes_before.clone();
            // Keys send no signals: Ctrl-Z would leave the shell on this screen, with no cursor.
            modes.local_modes -= LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG;
            // A read waits for one byte, however long that takes.
            modes.special_codes[SpecialCodeIndex::VMIN] = 1;
            modes.special_codes[SpecialCodeIndex::VTIME] = 0;
            tcsetattr(io::stdin(), OptionalActions::Now, &modes).ok()?;
            Some(Self { stdin: tokio::io::stdin(), modes_before })
        }
    }

    impl Drop for Keyboard {
        fn drop(&mut self) {
            let _terminal_is_gone = tcsetattr(io::stdin(), OptionalActions::Now, &self.modes_before);
        }
    }
}

/// On Windows, Ctrl-C leaves and the next redraw finds a new size.
#[cfg(not(unix))]
struct Input;

#[cfg(not(unix))]
impl Input {
    fn take() -> Self {
        Self
    }

    fn reads_keys(&self) -> bool {
        false
    }

    async fn wants_to_leave(&mut self) -> bool {
        std::future::pending().await
    }
}
