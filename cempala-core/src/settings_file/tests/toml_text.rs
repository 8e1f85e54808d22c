use crate::settings_file::toml_text::{parse, remove, set};

#[test]
fn a_key_is_set_in_each_way_of_writing_a_table() {
    for (before, after) in [
        ("\u{feff}[s.c]\r\n  a = 1 # mine\r\n[t]", "\u{feff}[s.c]\r\n  a = 1 # mine\r\n  k = \"v\"\r\n[t]"),
        ("[s.c]\nk = 'old' # mine\n", "[s.c]\nk = \"v\" # mine\n"),
        ("[s]\nc.a = 1", "[s]\nc.a = 1\nc.k = \"v\""),
        ("s = { c = { a = 1 } }", "s = { c = { a = 1, k = \"v\" } }"),
        ("[s]\nc = {}", "[s]\nc = { k = \"v\" }"),
        ("[s]\na = 1\n", "[s]\na = 1\nc = { k = \"v\" }\n"),
    ] {
        assert_eq!(set(before, &["s", "c"], "k", "v".into()).unwrap(), after);
    }
}

#[test]
fn a_table_is_removed_with_its_subtables_and_nothing_else() {
    for (before, after) in [
        (
            "a = 1\r\n\r\n[s.c]\r\nk = [\r\n 1,\r\n]\r\n\r\n# t\r\n[t]\r\n\r\n[s.c.env]\r\nA = 1\r\n",
            "a = 1\r\n\r\n# t\r\n[t]\r\n",
        ),
        ("[s]\nb = 1\nc = { k = 1 }\n", "[s]\nb = 1\n"),
        ("[s]\nc.k = 1\nb = 1\nc.j = 2\n", "[s]\nb = 1\n"),
    ] {
        assert_eq!(remove(before, &["s"], "c").unwrap(), after);
    }
    assert!(remove("s = { b = 1, c = 2 }", &["s"], "c").is_err());
    assert!(parse("a = 1\na = 2").unwrap_err().to_string().contains("line 2"));
}
