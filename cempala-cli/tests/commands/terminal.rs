//! What only a terminal shows.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};
use serde_json::json;

use crate::HOSTILE;
use crate::support::{World, eventually};

/// A command on a terminal of 80 by 24.
struct Terminal {
    child: Child,
    keyboard: File,
    device: File,
    written: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    fn run(world: &World, arguments: &[&str], variables: &[(&str, &str)]) -> Self {
        let keyboard = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
        grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let device = File::from(rustix::fs::open(ptsname(&keyboard, []).unwrap(), flags, Mode::empty()).unwrap());
        tcsetwinsize(&device, Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let end = || device.try_clone().unwrap();
        let mut command = world.prepare(arguments);
        command.env("TERM", "xterm").envs(variables.iter().copied()).stdin(end()).stdout(end()).stderr(end());

        let written = Arc::<Mutex<Vec<u8>>>::default();
        let (mut screen, seen, mut chunk) = (keyboard.try_clone().unwrap(), written.clone(), [0; 4096]);
        std::thread::spawn(move || {
            while let Ok(length @ 1..) = screen.read(&mut chunk) {
                seen.lock().extend(&chunk[..length]);
            }
        });
        Self { child: command.spawn().unwrap(), keyboard, device, written }
    }

    /// All that has been written, once that holds `part`.
    fn shows(&self, part: &str) -> String {
        eventually(part, || {
            Some(String::from_utf8_lossy(&self.written.lock()).into_owned()).filter(|all| all.contains(part))
        })
    }

    fn interrupt(&self) {
        kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
    }

    fn exit_code(&mut self) -> Option<i32> {
        eventually("the exit", || self.child.try_wait().unwrap()).code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _already_gone = (self.child.kill(), self.child.wait());
    }
}

#[test]
fn ctrl_c_cancels_a_run_but_only_leaves_one_that_is_followed() {
    let world = World::new();
    world.init_repository();
    let steps = format!("write half.txt\npid agent\nrun make {HOSTILE}\nawait never");
    let mut run = Terminal::run(&world, &["run", "codex", &steps], &[]);
    let live = run.shows("shell: make");
    assert!(!["\x1b]", "\x1b[2J", "\u{9b}", "\u{202e}"].iter().any(|escape| live.contains(escape)), "{live:?}");

    let id = world.data(&["tasks"])[0]["task_id"].take();
    let mut follow = Terminal::run(&world, &["show", id.as_str().unwrap(), "--follow"], &[]);
    follow.shows("shell: make");
    follow.interrupt();
    follow.shows("Stopped waiting");
    assert_eq!((follow.exit_code(), &world.data(&["tasks"])[0]["status"]), (Some(130), &json!("running")));

    run.interrupt();
    crate::assert_shows(&run.shows("half.txt"), &["cancelling the task", "cancelled"]);
    assert_eq!((run.exit_code(), &world.data(&["tasks"])[0]["status"]), (Some(130), &json!("cancelled")));
    assert!(!crate::support::is_alive(world.pid("agent")));
}

#[test]
fn ctrl_c_before_a_run_has_begun_stops_it_too() {
    let world = World::new();
    world.shown(&["tasks"]);
    let lock = world.database();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let mut run = Terminal::run(&world, &["run", "codex", "await never"], &[]);
    run.shows("starting");
    run.interrupt();
    run.shows("cancelling the task");
    drop(lock);
    assert_eq!((run.exit_code(), &world.data(&["tasks"])[0]["status"]), (Some(130), &json!("cancelled")));
}

#[test]
fn run_shows_a_question_and_reads_its_answer() {
    let world = World::new();
    let mut run = Terminal::run(&world, &["run", "codex", "await go"], &[]);
    run.keyboard.write_all(b"typed ahead\n").unwrap();
    run.shows("typed ahead");
    let mut worker = world.worker();

    let asking = worker.ask("user", &format!("tabs or spaces? {HOSTILE}"));
    let screen = run.shows("Type your answer");
    crate::assert_shows(&screen, &["codex asks:", "tabs or spaces?"]);
    assert!(!screen.contains(['\u{7}', '\u{9b}', '\u{202e}']), "{screen:?}");
    run.keyboard.write_all(b"always tabs\n").unwrap();
    assert_eq!(worker.reply(asking)["data"]["answer"]["content"], "always tabs");

    worker.ask("user", "how wide?");
    eventually("the second prompt", || (run.shows("how wide?").matches("Type your answer").count() == 2).then_some(()));
    run.keyboard.write_all(b"\n").unwrap();
    run.shows("cempala send --reply");

    // The task's end is not held up by a question that is still being asked.
    worker.ask("user", "anything else?");
    run.shows("anything else?");
    world.signal("go");
    assert_eq!(run.exit_code(), Some(0));
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let world = World::new();
    world.shown(&["run", "codex", "the end"]);
    let is_coloured = |variables| Terminal::run(&world, &["tasks"], variables).shows("the end").contains('\x1b');
    assert!(is_coloured(&[]));
    assert!(!is_coloured(&[("NO_COLOR", "1")]));
    assert!(!is_coloured(&[("TERM", "dumb")]));
}

#[test]
fn watch_fits_the_screen_and_gives_it_back() {
    let world = World::new();
    let mut watch = Terminal::run(&world, &["watch"], &[]);
    watch.shows("q to quit");
    let mut claude = world.client("claude-code");
    claude.ok("reserve", json!({"resources": (0..40).map(|n| format!("file{n}")).collect::<Vec<_>>()}));
    claude.ok("send_message", json!({"to_agent": "codex", "content": "still in view"}));
    assert!(watch.shows("still in view").split("\x1b[H").all(|frame| frame.lines().count() <= 24));

    watch.keyboard.write_all(b"q").unwrap();
    assert_eq!(watch.exit_code(), Some(0));
    watch.shows("\x1b[?25h\x1b[?1049l");
    assert!(tcgetattr(&watch.device).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ISIG));
}

#[test]
fn an_idle_watch_ends_when_its_reader_does() {
    let world = World::new();
    let mut watch = world.start(&["watch"]);
    watch.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    assert!(eventually("the exit", || watch.try_wait().unwrap()).success());
}
