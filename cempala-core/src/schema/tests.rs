use serde_json::{Value, json};

use super::find::json_in;
use super::{Form, MOST_REFERENCES, Schema};

/// As Pydantic writes one: with references, optional properties and keywords that no provider takes.
fn ordinary() -> Schema {
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Report",
        "type": "object",
        "properties": {
            "name": {"type": "string", "minLength": 2, "default": "x"},
            "tags": {"type": "array", "items": {"$ref": "#/$defs/Tag"}, "uniqueItems": true},
            "owner": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        },
        "required": ["name"],
        "$defs": {"Tag": {"properties": {"kind": {"const": "a"}, "weight": {"type": "integer"}}, "required": ["kind"]}},
    });
    Schema::new(schema).unwrap()
}

fn form(schema: &Schema, form: Form) -> Option<Value> {
    schema.in_form(form).map(|text| serde_json::from_str(&text).unwrap())
}

#[test]
fn the_strict_form_closes_each_object_and_makes_the_optional_nullable() {
    let or_null = |schema| json!({"anyOf": [schema, {"type": "null"}]});
    let tag = json!({
        "type": "object",
        "properties": {"kind": {"type": "string", "enum": ["a"]}, "weight": or_null(json!({"type": "integer"}))},
        "required": ["kind", "weight"],
        "additionalProperties": false,
    });
    let expected = json!({
        "type": "object",
        "properties": {
            "name": {"type": "string"},
            "tags": or_null(json!({"type": "array", "items": tag})),
            "owner": or_null(json!({"type": "string"})),
        },
        "required": ["name", "tags", "owner"],
        "additionalProperties": false,
    });
    assert_eq!(form(&ordinary(), Form::Strict), Some(expected));
    assert_eq!(form(&ordinary(), Form::Plain).unwrap()["required"], json!(["name"]));
}

#[test]
fn a_schema_that_no_form_can_say_is_left_to_the_prompt() {
    let holding = |property| json!({"type": "object", "properties": {"a": property}});
    for schema in [
        json!({"type": "array", "items": {"type": "string"}}),
        json!({"anyOf": [holding(json!({"type": "string"}))]}),
        json!({"type": "object", "required": ["b"], "properties": {"a": {"type": "string"}}}),
        holding(json!({"type": "object"})),
        holding(json!({"type": "object", "properties": {}, "additionalProperties": {"type": "number"}})),
        holding(json!({"type": "array"})),
        holding(json!({})),
        holding(json!({"$ref": "#"})),
        holding(json!({"allOf": [{"type": "string"}]})),
    ] {
        assert_eq!(form(&Schema::new(schema.clone()).unwrap(), Form::Strict), None, "{schema}");
    }
}

#[test]
fn an_answer_is_held_to_the_whole_schema_and_loses_only_the_nulls_that_stand_for_nothing() {
    let schema = ordinary();
    let strict = r#"{"name": "ab", "tags": [{"kind": "a", "weight": null}], "owner": null}"#;
    assert_eq!(schema.read(strict), Ok(json!({"name": "ab", "tags": [{"kind": "a"}], "owner": null})));
    for (answer, place) in [
        (r#"{"name": "a"}"#, "at /name"),
        (r#"{"name": null}"#, "at /name"),
        (r#"{"name": "ab", "tags": [{"kind": "b"}]}"#, "at /tags/0/kind"),
        ("{}", "at the top: missing properties 'name'"),
    ] {
        assert!(schema.read(answer).unwrap_err().contains(place), "{answer}");
    }
}

#[test]
fn json_is_found_as_models_write_it() {
    for answer in [
        "{\"a\": 1}",
        "```json\r\n{\r\n  \"a\": 1\r\n}\r\n```",
        "Here it is: {\"a\": 1}",
        "The result: `{\"a\": 1}`.",
        "{\"a\": 0}\n\nNo, rather:\n```\n{\"a\": 1}\n```\n[The docs](x) say so.\n[1] A footnote",
    ] {
        assert_eq!(json_in(answer), Ok(json!({"a": 1})), "{answer}");
    }
    assert_eq!(json_in("```json\n42\n```"), Ok(json!(42)));
}

#[test]
fn neither_a_part_of_a_broken_answer_nor_an_earlier_one_passes_for_it() {
    for answer in [
        "",
        "I could not, see [1]",
        "{\"items\": [\n{\"a\": 1}\n",
        "{\n  \"x\": oops,\n  \"inner\": {\"a\": 1}\n}",
        "[\n{\"a\": oops},\n{\"a\": 1}\n]",
        "{\"a\": 0}\nCorrected:\n{\"a\": 1,}",
    ] {
        assert!(json_in(answer).is_err(), "{answer}");
    }
}

#[test]
fn a_bad_schema_is_refused_with_its_cause_and_nothing_is_fetched() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "{}").unwrap();
    let address = format!("file:///{}", file.path().to_string_lossy().replace('\\', "/").trim_start_matches('/'));
    for (schema, cause) in [
        (json!("{\"type\":"), "is not JSON"),
        (json!([1]), "must be a JSON Schema"),
        (json!({"type": "text"}), "at /type"),
        (json!({"pattern": "("}), "at /pattern"),
        (json!({"$ref": "#/$defs/gone"}), "gone"),
        (json!({"$ref": address}), "fetches nothing"),
    ] {
        let error = Schema::new(schema).unwrap_err();
        assert!(error.code() == "invalid_input" && error.to_string().contains(cause), "{error}");
    }
    assert!(Schema::new(json!("\u{feff}{\"type\": \"string\"}\r\n")).is_ok());
}

#[test]
fn references_cannot_overflow_the_stack() {
    let chain = |length: usize| {
        let mut links: Value =
            (1..length).map(|n| (n.to_string(), json!({"$ref": format!("#/$defs/{}", n + 1)}))).collect();
        links[length.to_string()] = json!({"type": "number"});
        Schema::new(json!({"$ref": "#/$defs/1", "$defs": links}))
    };
    assert_eq!(chain(MOST_REFERENCES).unwrap().read("1"), Ok(json!(1)));
    assert_eq!(chain(MOST_REFERENCES + 1).unwrap_err().code(), "too_large");
    assert!(Schema::new(json!({"$ref": "#"})).unwrap().read("1").is_err());
}

proptest::proptest! {
    #[test]
    fn no_answer_panics(answer in "([\\[\\]{}\":,`\\n\\r aé1]|```){0,40}") {
        let _any_outcome = json_in(&answer);
    }
}
