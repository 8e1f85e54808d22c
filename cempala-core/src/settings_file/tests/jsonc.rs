use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::settings_file::jsonc::Jsonc;

fn trivia() -> impl Strategy<Value = String> {
    let pieces = &[" ", "\t", "\n", "\r\n", "\n    ", "/* é, } */", "// \"a\": [, \n", "//\r\n", "/*\n*/"];
    vec(select(pieces), 0..3).prop_map(|pieces| pieces.concat())
}

fn container(value: impl Strategy<Value = String>, is_object: bool) -> impl Strategy<Value = String> {
    let item = (trivia(), trivia(), value, trivia());
    (vec(item, 0..4), any::<bool>(), trivia()).prop_map(move |(items, trailing_comma, end)| {
        let items: Vec<_> = (items.iter().zip(["a", "b", "c"]))
            .map(|((before, between, value, after), key)| match is_object {
                true => format!("{before}\"{key}\"{between}:{between}{value}{after}"),
                false => format!("{before}{value}{after}"),
            })
            .collect();
        let inside = items.join(",") + if trailing_comma && !items.is_empty() { "," } else { "" } + &end;
        if is_object { format!("{{{inside}}}") } else { format!("[{inside}]") }
    })
}

fn document() -> impl Strategy<Value = String> {
    let leaf = select(&["1.50", "null", r#""\ud83d \\ud83d \ud83d\ude00""#, "\"// no, comment\"", "\"\\u00e9\\\"\""])
        .prop_map(String::from);
    let value = leaf.prop_recursive(2, 12, 3, |it| prop_oneof![container(it.clone(), true), container(it, false)]);
    let root = prop_oneof![9 => container(value, true), 1 => Just(String::new())];
    (select(&["", "\u{feff}"]), trivia(), root, trivia(), select(&["", "// end"]))
        .prop_map(|(bom, before, root, after, end)| format!("{bom}{before}{root}{after}{end}"))
}

const POINTERS: &[&str] = &["/a", "/b", "/c", "/a/a", "/a/b", "/a/0", "/b/1", "/new", "/new/deep", "/a/new"];

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn add_then_remove_is_the_identity(text in document(), parents in vec(select(POINTERS), 1..3), oldest_first: bool) {
        let mut document = Jsonc::parse(&text).unwrap();
        let entry = json!({"command": "C:\\my \"bin\"\n", "args": ["é"]});
        let mut added = Vec::new();
        for (count, parent) in parents.iter().enumerate() {
            let (pointer, outcome) = match document.get(parent) {
                Some(Value::Array(items)) => (format!("{parent}/{}", items.len()), document.push(parent, &entry)),
                _ => (format!("{parent}/ours{count}"), document.set(&format!("{parent}/ours{count}"), &entry)),
            };
            let is_inside_ours = added.iter().any(|ours| pointer.starts_with(&format!("{ours}/")));
            prop_assume!(!is_inside_ours);
            prop_assert_eq!(document.get(&pointer), outcome.is_ok().then(|| entry.clone()));
            added.extend(outcome.is_ok().then_some(pointer));
        }
        // Removing an element renumbers those after it.
        if !oldest_first || parents.first() == parents.last() {
            added.reverse();
        }
        for pointer in added {
            document.remove(&pointer).unwrap();
        }
        prop_assert_eq!(document.into_text(), text);
    }

    #[test]
    fn removal_takes_out_that_value_alone(text in document(), pointer in select(POINTERS)) {
        let mut document = Jsonc::parse(&text).unwrap();
        let mut meant = document.get("");
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        match (meant.as_mut().and_then(|root| root.pointer_mut(parent)), key.parse::<usize>()) {
            (Some(Value::Object(members)), _) => drop(members.shift_remove(key)),
            (Some(Value::Array(items)), Ok(index)) if index < items.len() => drop(items.remove(index)),
            _ => {}
        }
        document.remove(pointer).unwrap();
        prop_assert_eq!(document.get(""), meant);
    }
}

#[test]
fn a_new_member_follows_the_style_of_the_file() {
    let mut document = Jsonc::parse("{\r\n\t\"mcp\": {\r\n\t\t\"a\": 1 // mine\r\n\t}\r\n}").unwrap();
    document.set("/mcp/b", &json!({"c": 2})).unwrap();
    assert_eq!(
        document.into_text(),
        "{\r\n\t\"mcp\": {\r\n\t\t\"a\": 1, // mine\r\n\t\t\"b\": {\r\n\t\t\t\"c\": 2\r\n\t\t}\r\n\t}\r\n}"
    );
}

#[test]
fn a_created_container_goes_unless_the_user_has_used_it() {
    let mut document = Jsonc::parse("{}").unwrap();
    document.push("/hooks/Stop", &json!(1)).unwrap();
    document.set("/hooks/theirs", &json!(2)).unwrap();
    document.remove("/hooks/Stop/0").unwrap();
    assert_eq!(document.get(""), Some(json!({"hooks": {"theirs": 2}})));
}

#[test]
fn only_half_characters_read_as_replacements() {
    let document = Jsonc::parse(r#"{"a": "\ud83d \\ud83d \ud83d\ude00 \uDE00"}"#).unwrap();
    assert_eq!(document.get("/a"), Some(json!("\u{fffd} \\ud83d 😀 \u{fffd}")));
}

#[test]
fn doubtful_files_are_refused() {
    for (text, cause) in [
        ("{\"a\": {\"b\": 1,\n\"\\u0062\": 2}}", "\"b\" appears again on line 2"),
        ("{\"a\": 1 \"b\": 2}", "not valid JSON"),
        ("{a: 1}", "not valid JSON"),
        ("{\"a\": ", "not valid JSON"),
        ("[]", "JSON object"),
        (&"[".repeat(100_000), "not valid JSON"),
    ] {
        let problem = Jsonc::parse(text).err().unwrap().to_string();
        assert!(problem.contains(cause), "{problem}");
    }
}
