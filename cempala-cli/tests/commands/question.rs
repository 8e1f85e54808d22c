use std::io::{BufRead, BufReader};

use crate::support::{World, text};
use crate::{Ran, assert_shows};

#[test]
fn with_no_terminal_run_says_how_to_answer_and_goes_on_waiting() {
    let world = World::new();
    let mut run = world.start(&["run", "codex", "await go\nsay finished"]);
    let mut worker = world.worker();
    let asking = worker.ask("user", "which port?");

    let mut remarks = BufReader::new(run.stderr.take().unwrap()).lines().map(Result::unwrap);
    let [heading, question, advice] = [(); 3].map(|()| remarks.next().unwrap());
    assert_eq!([heading, question], ["codex asks:", "│ which port?"]);
    assert_shows(&world.shown(&["show", text(&world.data(&["tasks"])[0]["task_id"])]), &["which port?", &advice]);

    let command = advice.strip_prefix("To answer: cempala ").unwrap().replace("TEXT", "8080");
    world.shown(&command.split(' ').collect::<Vec<_>>());
    assert_eq!(worker.reply(asking)["data"]["answer"]["content"], "8080");
    world.signal("go");
    assert_eq!(Ran::of(run).exits(0).out, "finished\n");
    assert!(!remarks.any(|line| line.contains("asks:")));
}
