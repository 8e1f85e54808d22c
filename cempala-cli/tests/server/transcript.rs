//! `check_task` with `part: "transcript"`.

use serde_json::json;

use crate::support::*;

#[test]
fn pages_fit_and_add_up_to_the_transcript() {
    let world = World::new();
    let mut lead = world.client("small");
    let remarks: Vec<_> = (0..100).map(|number| format!("{number} {}", "\"é🌸".repeat(40))).collect();
    let steps: String = remarks.iter().map(|remark| format!("say {remark}\n")).collect();
    let task = lead.dispatch(&steps, json!({"wait_seconds": 80}));
    assert_has(&task, json!({"status": "completed", "transcript": null}));

    let (mut whole, mut offset, mut pages) = (String::new(), json!(0), 0);
    while !offset.is_null() {
        let mut page =
            lead.ok("check_task", json!({"task_id": task["task_id"], "part": "transcript", "offset": offset}));
        assert!(lead.reply_bytes <= 10_000, "{}", lead.reply_bytes);
        whole += text(&page["transcript"]);
        offset = page["next_offset"].take();
        pages += 1;
    }
    assert_eq!(whole, remarks.iter().map(|remark| format!("said    {remark}\n")).collect::<String>());
    assert!((4..8).contains(&pages), "{pages}");
    let past_the_end = json!({"task_id": task["task_id"], "part": "transcript", "offset": whole.len() + 1});
    lead.refused("invalid_input", "check_task", past_the_end);
}

#[test]
fn a_task_with_no_transcript_says_why() {
    let world = World::new();
    let mut lead = world.client("claude-code");
    let pending = lead.ok("create_task", json!({"description": "later"}));
    let older = lead.dispatch("say hi", json!({}));
    std::fs::remove_file(std::path::Path::new(text(&older["output_file"])).with_file_name("transcript.txt")).unwrap();

    for (task, reason) in [(pending, "started no agent"), (older, "a version of Cempala that kept none")] {
        let task = lead.ok("check_task", json!({"task_id": task["task_id"], "part": "transcript"}));
        assert!(task["transcript"].is_null() && task["notes"].to_string().contains(reason), "{task}");
    }
}
