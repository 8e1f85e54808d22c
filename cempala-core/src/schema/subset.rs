//! A schema in the few keywords that providers take. It need only come close, as Cempala checks the answer itself.

use serde_json::{Map, Value, json};

/// Keywords that are passed on as they are. Any that is not named in this file is left out, which only loosens.
const KEPT: &[&str] = &["type", "description", "enum", "minimum", "maximum", "minItems", "maxItems"];
/// Keywords that can add to a value's shape, so that leaving them out would mislead the model.
const SHAPING: &[&str] = &["allOf", "if", "patternProperties", "prefixItems", "dependentSchemas", "dependencies"];
/// These are within the limits of OpenAI's strict schemas. The first also ends a schema that refers to itself.
const DEEPEST: usize = 10;
const MOST_PARTS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    /// For a tool's arguments: an object, with no references.
    Plain,
    /// For OpenAI's structured outputs: besides, each object is closed, and `null` stands for a property left out.
    Strict,
}

/// `None` where the form cannot say what the schema does.
pub(super) fn convert(schema: &Value, form: Form) -> Option<Value> {
    let converted = Converter { root: schema, form, parts: 0 }.convert(schema, 0)?;
    (converted["type"] == "object").then_some(converted)
}

struct Converter<'a> {
    root: &'a Value,
    form: Form,
    /// How many schemas and enum values it has written.
    parts: usize,
}

impl Converter<'_> {
    fn convert(&mut self, schema: &Value, depth: usize) -> Option<Value> {
        let given = schema.as_object()?;
        self.parts += 1 + schema["enum"].as_array().map_or(0, Vec::len);
        if depth > DEEPEST || self.parts > MOST_PARTS || SHAPING.iter().any(|keyword| given.contains_key(*keyword)) {
            return None;
        }
        let has_own_shape = given.contains_key("properties") || given.contains_key("items");
        if given.contains_key("$ref") {
            if has_own_shape {
                return None;
            }
            return self.convert(referred(self.root, schema)?, depth + 1);
        }
        if let Some(choices) = alternatives(schema) {
            if has_own_shape {
                return None;
            }
            let choices: Option<Vec<_>> = choices.iter().map(|choice| self.convert(choice, depth + 1)).collect();
            let mut converted = json!({"anyOf": choices?});
            if let Some(description) = given.get("description") {
                converted["description"] = description.clone();
            }
            return Some(converted);
        }

        let kept = given.iter().filter(|(keyword, _)| KEPT.contains(&keyword.as_str()));
        let mut converted = Value::Object(kept.map(|(keyword, value)| (keyword.clone(), value.clone())).collect());
        if let Some(only) = given.get("const") {
            converted["enum"] = json!([only]);
        }
        if !given.contains_key("type") {
            converted["type"] = implied_type(schema, &converted["enum"])?.into();
        }
        if has_type(&converted, "array") {
            converted["items"] = self.convert(&schema["items"], depth + 1)?;
        }
        if has_type(&converted, "object") {
            self.add_properties(schema, &mut converted, depth)?;
        }
        Some(converted)
    }

    fn add_properties(&mut self, schema: &Value, converted: &mut Value, depth: usize) -> Option<()> {
        let given = schema["properties"].as_object()?;
        let others = &schema["additionalProperties"];
        let wants_others = others.is_object() || *others == true || (given.is_empty() && *others != false);
        let required = schema["required"].as_array().cloned().unwrap_or_default();
        let is_described = |name: &Value| name.as_str().is_some_and(|name| given.contains_key(name));
        if wants_others || !required.iter().all(is_described) {
            return None;
        }
        let mut properties = Map::new();
        for (name, property) in given {
            let mut property = self.convert(property, depth + 1)?;
            if self.form == Form::Strict && !is_required(schema, name) && !takes_null(&property, &property) {
                property = json!({"anyOf": [property, {"type": "null"}]});
            }
            properties.insert(name.clone(), property);
        }
        converted["properties"] = properties.into();
        converted["required"] =
            if self.form == Form::Strict { given.keys().cloned().collect() } else { required.into() };
        if self.form == Form::Strict || *others == false {
            converted["additionalProperties"] = false.into();
        }
        Some(())
    }
}

/// Takes out each `null` that stands for a property left out, as in an answer to the strict form.
pub(super) fn drop_placeholders(root: &Value, value: &mut Value) {
    drop_placeholders_below(root, &[root], value);
}

/// `schemas` are those that may describe `value`.
fn drop_placeholders_below(root: &Value, schemas: &[&Value], value: &mut Value) {
    let schemas = with_alternatives(root, schemas);
    match value {
        Value::Array(items) => {
            let of_items: Vec<_> = schemas.iter().filter_map(|schema| schema.get("items")).collect();
            items.iter_mut().for_each(|item| drop_placeholders_below(root, &of_items, item));
        }
        Value::Object(members) => {
            members.retain(|name, member| !(member.is_null() && is_placeholder(root, &schemas, name)));
            for (name, member) in members {
                let of_member: Vec<_> = schemas.iter().filter_map(|schema| schema["properties"].get(name)).collect();
                drop_placeholders_below(root, &of_member, member);
            }
        }
        _ => {}
    }
}

/// Whether a `null` for this property of one of `objects` can only mean that it was left out.
fn is_placeholder(root: &Value, objects: &[&Value], name: &str) -> bool {
    let mut is_optional = false;
    for object in objects {
        let Some(property) = object["properties"].get(name) else { continue };
        if takes_null(root, property) {
            return false;
        }
        is_optional |= !is_required(object, name);
    }
    is_optional
}

/// `schemas`, and all that they refer to or offer as a choice, each once.
fn with_alternatives<'a>(root: &'a Value, schemas: &[&'a Value]) -> Vec<&'a Value> {
    let mut all: Vec<&Value> = Vec::new();
    let mut waiting = schemas.to_vec();
    while let Some(schema) = waiting.pop() {
        if !all.iter().any(|known| std::ptr::eq(*known, schema)) {
            all.push(schema);
            waiting.extend(referred(root, schema));
            waiting.extend(alternatives(schema).into_iter().flatten());
        }
    }
    all
}

fn takes_null(root: &Value, schema: &Value) -> bool {
    with_alternatives(root, &[schema]).into_iter().any(|schema| {
        let is_leaf = schema.get("$ref").is_none() && alternatives(schema).is_none();
        is_leaf
            && (schema.get("type").is_none() || has_type(schema, "null"))
            && schema.get("const").is_none_or(Value::is_null)
            && schema["enum"].as_array().is_none_or(|values| values.contains(&Value::Null))
    })
}

fn referred<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

fn alternatives(schema: &Value) -> Option<&Vec<Value>> {
    schema["anyOf"].as_array().or(schema["oneOf"].as_array())
}

fn is_required(object: &Value, name: &str) -> bool {
    object["required"].as_array().is_some_and(|names| names.iter().any(|required| required == name))
}

fn has_type(schema: &Value, wanted: &str) -> bool {
    schema["type"] == wanted || schema["type"].as_array().is_some_and(|types| types.iter().any(|it| it == wanted))
}

/// The type of a schema that names none, where its author can only have meant one.
fn implied_type(schema: &Value, values: &Value) -> Option<&'static str> {
    if schema.get("properties").is_some() {
        Some("object")
    } else if schema.get("items").is_some() {
        Some("array")
    } else {
        values.as_array()?.iter().all(Value::is_string).then_some("string")
    }
}
