//! Whatever a file holds, an edit is refused or right, and undoing it keeps what the user wrote.

use serde_json::json;

use crate::fuzz;
use crate::register::path_block;
use crate::settings_file::jsonc::Jsonc;
use crate::settings_file::toml_text;

#[test]
fn fuzz_the_json_editor() {
    let samples = [
        "{\n  // servers\n  \"mcp\": {\n    \"other\": {\"command\": [\"x\", 1]}, /* é */\n  },\n  \"hooks\": {\"Stop\": [1]}\n}\n",
        "\u{feff}{\r\n\t\"a\": 1.5e3 // last\r\n}",
        r#"{"mcp":{},"hooks":{"Stop":[ ]}}"#,
        "// nothing yet\n",
        "{\n\"a\": 1 // a lone CR ends a comment\r\u{a0}\n}",
    ];
    fuzz::each(&samples, |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let (Ok(mut document), ours) = (Jsonc::parse(&text), json!({"command": ["cempala"]})) else { return };
        if document.set("/mcp/cempala", &ours).and_then(|()| document.push("/hooks/Stop", &ours)).is_err() {
            return;
        }
        let mut hooks = (0..text.len() + 1).map(|place| format!("/hooks/Stop/{place}"));
        let hook = hooks.find(|pointer| document.get(pointer).as_ref() == Some(&ours)).unwrap();
        for pointer in [&hook, "/mcp/cempala"] {
            assert_eq!(document.get(pointer).as_ref(), Some(&ours));
            document.remove(pointer).unwrap();
        }
        assert_eq!(document.into_text(), text);
    });
}

#[test]
fn fuzz_the_toml_editor() {
    let samples = [
        "model = 'x' # é\n\n[mcp_servers.cempala]\ncommand = \"c\"\nargs = [\n  \"a\",\n]\n\n[other]\nn = 1\n",
        "\u{feff}[mcp_servers]\r\ncempala = { command = \"c\", timeout = 2 }\r\ntext = '''\r\n[x]\r\n'''",
        "mcp_servers.cempala.command = \"c\"\n[[list]]\nwhen = 1979-05-27\n",
    ];
    fuzz::each(&samples, |bytes| {
        let (text, table) = (String::from_utf8_lossy(bytes), ["mcp_servers", "cempala"]);
        let Ok(edited) = toml_text::set(&text, &table, "timeout", 600.into()) else { return };
        assert_eq!(toml_text::parse(&edited).unwrap()[table[0]][table[1]]["timeout"], 600.into());
        if let Ok(removed) = toml_text::remove(&edited, &table[..1], table[1]) {
            let [mut before, mut after] = [&*text, &removed].map(|text| toml_text::parse(text).unwrap());
            assert!(after.remove(table[0]).is_none_or(|servers| servers.get(table[1]).is_none()));
            before.remove(table[0]);
            assert_eq!(before, after);
        }
    });
}

#[test]
fn fuzz_the_path_block_editor() {
    let blocks = ["", path_block::POSIX, path_block::FISH, path_block::FROM_0_5[0], path_block::FROM_0_5[1]];
    let samples = blocks.map(|block| format!("alias l='ls'\r\n\n{block}{block}export A=1"));
    fuzz::each(&samples, |file| {
        let without = path_block::remove(file);
        let Ok(added) = path_block::add(file, path_block::POSIX) else { return };
        assert_eq!(path_block::add(&added, path_block::POSIX).unwrap(), added);
        let words = |file: &[u8]| file.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect::<Vec<_>>();
        assert_eq!(words(&path_block::remove(&added)), words(&without));
    });
}
