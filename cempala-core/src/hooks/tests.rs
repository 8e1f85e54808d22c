use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Map, Value, json};

use super::{HookEvent, fence, hook};
use crate::{Agent, Caller, Cempala, Options, ReserveRequest};

const KEYS: &str = "session_id|agent_id|cwd|prompt|tool_name|tool_input|file_path|notebook_path|command|conversationId|\
                    workspacePaths|toolCall|args|TargetFile|session|pid|directory|attended|filePath|patchText";
const TEXTS: &str =
    r"apply_patch|(\*\*\* (Add File|Move to): ?|\n|/|\.\.|~|held|\x00|é|\\){0,6}|[0-9a-f]{8}-0000-[17]000-8000-0{12}";

fn payloads() -> impl Strategy<Value = Value> {
    let object = |values: BoxedStrategy<Value>| {
        prop::collection::vec((KEYS, values), 0..5).prop_map(|members| Value::Object(Map::from_iter(members)))
    };
    let leaves = prop_oneof![
        8 => TEXTS.prop_map(Value::from),
        1 => any::<u32>().prop_map(Value::from),
        1 => any::<Option<bool>>().prop_map(Value::from),
        1 => prop::collection::vec(TEXTS, 0..2).prop_map(Value::from),
    ];
    object(leaves.prop_recursive(2, 12, 4, object).boxed())
}

fn seeded() -> Config {
    Config { cases: 150, rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..Config::default() }
}

#[test]
fn no_payload_panics_or_stops_the_agent() {
    let home = tempfile::tempdir().unwrap();
    let options = Options::new(home.path().to_str().unwrap());
    let (cempala, runtime) = (Cempala::new(options.clone()), tokio::runtime::Runtime::new().unwrap());
    for &agent in Agent::ALL {
        let session = cempala.with_caller(Caller { host_pid: Caller::parent_pid(), ..Caller::agent(agent.as_str()) });
        runtime.block_on(session.reserve(ReserveRequest::new(vec![format!("held/{agent}")]))).unwrap();
    }
    let refusals = std::cell::Cell::new(0);
    proptest!(seeded(), |(payload in payloads(), cut in 0..4000usize)| {
        // An edit of a reserved file, with random members added or replaced.
        let mut edit = json!({"tool_input": {"file_path": "held"}, "toolCall": {"args": {"TargetFile": "held"}}});
        payload.as_object().into_iter().flatten().for_each(|(key, value)| edit[key] = value.clone());
        let payload = edit.to_string().into_bytes();
        let with_hooks = Agent::ALL.iter().filter(|agent| agent.profile().hooks.is_some());
        for (&agent, event) in with_hooks.flat_map(|agent| [(agent, HookEvent::Turn), (agent, HookEvent::Edit)]) {
            let reply = hook(&options, agent, event, &payload[..cut.min(payload.len())]);
            assert_eq!((reply.code, reply.stderr.as_str()), (0, ""));
            assert!(reply.stdout.is_empty() || serde_json::from_str::<Value>(&reply.stdout).is_ok());
            refusals.set(refusals.get() + u32::from(reply.stdout.contains("Cempala refused")));
        }
    });
    assert!(refusals.get() > 0, "no payload got as far as the reservations");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_text_leaves_the_fence(text in r#"(</cempala-untrusted>|[\n\r"\\\x1b\u{85}\u{2028}\u{202e}\u{e0041}＜}]|.){0,20}"#) {
        let record = json!({"content": text});
        let fenced = fence::fence(std::slice::from_ref(&record));
        let lines: Vec<_> = fenced.split(['\n', '\r', '\u{85}', '\u{2028}']).collect();
        let [_, "<cempala-untrusted>", line, "</cempala-untrusted>"] = lines[..] else { panic!("{fenced}") };
        assert!(!line.contains(['<', '>', '＜', '\x1b', '\u{202e}', '\u{e0041}']));
        assert_eq!(serde_json::from_str::<Value>(line).unwrap(), record);
    }
}
