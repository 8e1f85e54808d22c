//! Stores an agent's output and feeds it to the parser as it arrives, and keeps the transcript.

use std::fs::File;
use std::io::{self, Write};
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use super::lines::Lines;
use super::process::{Event, Stream};
use crate::agents::{Parser, Signal, Verdict};
use crate::{TEXT_LIMIT, transcript};

const OUTPUT_LIMIT: u64 = 1 << 30;
const STDERR_TAIL: usize = 16 << 10;

/// All that has been heard from a run.
pub(super) struct Recorder {
    pub has_exited: bool,
    /// `None` until then, and if the host has taken it.
    pub exit_code: Option<i32>,
    pub reading: Reading,
    lines: Lines,
    /// Of each open stream, for as long as it can be written.
    logs: [Option<File>; 2],
    open_streams: u8,
    stderr_tail: Vec<u8>,
    bytes: u64,
    /// Why a log stops short.
    storage_fault: Option<io::Error>,
}

/// What the parser has made of the output so far.
pub(super) struct Reading {
    /// `None` once it has given its verdict.
    parser: Option<Box<dyn Parser>>,
    transcript: transcript::Writer,
    /// The input of a CLI that has a turn, until that is over.
    replies: Option<Sender<String>>,
    pub activity: Option<String>,
    pub final_event_at: Option<Instant>,
    /// When the agent answered, if its CLI has stayed on for something that it left running.
    pub lingering_since: Option<Instant>,
    pub is_hopeless: bool,
}

impl Reading {
    pub fn parser(&self) -> Option<&dyn Parser> {
        self.parser.as_deref()
    }

    /// `age` is how long the CLI has run.
    pub fn tick(&mut self, age: Duration) {
        self.advance(|parser| parser.tick(age));
    }

    pub fn give_messages(&mut self, text: Option<&str>) {
        self.advance(|parser| {
            parser.give_messages(text);
            Signal::Nothing
        });
    }

    fn take(&mut self, line: &[u8]) {
        self.advance(|parser| parser.line(line));
    }

    fn advance(&mut self, step: impl FnOnce(&mut dyn Parser) -> Signal) {
        let Some(parser) = &mut self.parser else { return };
        let signal = step(parser.as_mut());
        for line in parser.take_input() {
            let _cli_has_gone = self.replies.as_ref().map(|replies| replies.send(line));
        }
        for entry in parser.take_entries() {
            self.transcript.add(entry);
        }
        match signal {
            Signal::Nothing => {}
            Signal::Activity(activity) => {
                self.activity = Some(activity);
                self.lingering_since = None;
            }
            Signal::Lingering => self.lingering_since = Some(Instant::now()),
            Signal::Final => {
                self.final_event_at.get_or_insert_with(Instant::now);
                self.replies = None;
            }
            Signal::Hopeless => self.is_hopeless = true,
        }
    }
}

impl Recorder {
    /// `logs` are for the output and the errors.
    pub fn new(
        parser: Box<dyn Parser>,
        replies: Option<Sender<String>>,
        logs: [File; 2],
        transcript: transcript::Writer,
    ) -> Self {
        Self {
            has_exited: false,
            exit_code: None,
            reading: Reading {
                parser: Some(parser),
                transcript,
                replies,
                activity: None,
                final_event_at: None,
                lingering_since: None,
                is_hopeless: false,
            },
            lines: Lines::default(),
            logs: logs.map(Some),
            open_streams: 2,
            stderr_tail: Vec::new(),
            bytes: 0,
            storage_fault: None,
        }
    }

    pub fn hear(&mut self, event: Event) {
        match event {
            Event::Exited(code) => {
                self.has_exited = true;
                self.exit_code = code;
            }
            Event::Closed(stream) => {
                self.open_streams -= 1;
                if stream == Stream::Output {
                    self.lines.flush(|line| self.reading.take(line));
                }
            }
            Event::Printed(stream, bytes) => {
                self.store(stream, &bytes);
                if stream == Stream::Output {
                    self.lines.feed(&bytes, |line| self.reading.take(line));
                } else {
                    self.stderr_tail.extend_from_slice(&bytes);
                    self.stderr_tail.drain(..self.stderr_tail.len().saturating_sub(STDERR_TAIL));
                }
            }
        }
    }

    /// When a log cannot be written the run goes on without it: the agent's work and answer matter more.
    fn store(&mut self, stream: Stream, bytes: &[u8]) {
        self.bytes += bytes.len() as u64;
        if self.is_full() {
            return;
        }
        let log = &mut self.logs[stream as usize];
        if let Some(file) = log
            && let Err(fault) = file.write_all(bytes)
        {
            *log = None;
            self.storage_fault = Some(fault);
        }
    }

    pub fn is_full(&self) -> bool {
        self.bytes > OUTPUT_LIMIT
    }

    pub fn has_heard_all(&self) -> bool {
        self.has_exited && self.open_streams == 0
    }

    pub fn is_false_start(&self) -> bool {
        let stderr = String::from_utf8_lossy(&self.stderr_tail);
        self.reading.parser.as_ref().is_some_and(|parser| parser.is_false_start(&stderr))
    }

    /// `exit_code` is the agent's if it exited of its own accord. Later output is still stored.
    pub fn verdict(&mut self, exit_code: Option<i32>) -> Verdict {
        let parser = self.reading.parser.take();
        let stderr = String::from_utf8_lossy(&self.stderr_tail);
        let mut verdict = parser.map(|parser| parser.finish(exit_code, &stderr)).unwrap_or_default();
        if verdict.result.len() > TEXT_LIMIT {
            verdict.result.truncate(verdict.result.floor_char_boundary(TEXT_LIMIT));
            verdict.notes.push(format!("The answer was cut at {TEXT_LIMIT} bytes; all of it is in output_file."));
        }
        if let Some(fault) = &self.storage_fault {
            verdict.notes.push(format!("output_file is incomplete: {fault}."));
        } else if self.is_full() {
            verdict.notes.push("output_file is incomplete: it ends at 1 GiB.".into());
        }
        self.reading.transcript.end_message();
        if let Some(fault) = self.reading.transcript.fault() {
            verdict.notes.push(format!("The transcript is incomplete: {fault}."));
        }
        verdict
    }
}
