//! `output_schema`: a JSON Schema that an answer must fit.

mod find;
mod subset;
#[cfg(test)]
mod tests;

use std::fmt;

use boon::{CompileError, Compiler, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use subset::Form;

use crate::{Error, Result, text};

/// It goes into every turn's prompt, and on one CLI's command line.
const MOST_BYTES: usize = 64_000;
/// The validator follows a chain of references by recursion.
const MOST_REFERENCES: usize = 200;
const MOST_PROBLEMS: usize = 10;
const OWN_ADDRESS: &str = "cempala:///output_schema";

/// One that has compiled.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Schema(Value);

impl Schema {
    /// Takes a schema, or its text.
    pub fn new(given: Value) -> Result<Self> {
        let refuse = |problem: String| Error::invalid_input(format!("output_schema {problem}"));
        let size = given.as_str().map_or_else(|| given.to_string().len(), str::len);
        if size > MOST_BYTES {
            return Err(Error::too_large(format!(
                "output_schema has {size} bytes, and the limit is {MOST_BYTES}; shorten it"
            )));
        }
        let schema = match given {
            Value::String(text) => serde_json::from_str(text.trim_start_matches('\u{feff}'))
                .map_err(|cause| refuse(format!("is not JSON: {cause}")))?,
            schema => schema,
        };
        let schema = Self(schema);
        if !schema.0.is_object() {
            return Err(refuse(r#"must be a JSON Schema, such as {"type": "object", "properties": {…}}"#.into()));
        }
        if schema.to_string().matches(r#""$ref":"#).count() > MOST_REFERENCES {
            return Err(Error::too_large(format!("output_schema has more than {MOST_REFERENCES} of $ref; use fewer")));
        }
        schema.compile().map_err(refuse)?;
        Ok(schema)
    }

    /// The JSON in an agent's answer, if it fits. The error says what is wrong, for that agent to mend.
    pub fn read(&self, answer: &str) -> Result<Value, String> {
        let mut value = find::json_in(answer)?;
        let (compiled, index) = self.compile().map_err(|problem| format!("the schema {problem}"))?;
        if compiled.validate(&value, index).is_ok() {
            return Ok(value);
        }
        subset::drop_placeholders(&self.0, &mut value);
        compiled.validate(&value, index).map_err(|error| problems(&error))?;
        Ok(value)
    }

    /// Its text for a CLI's own flag. `None` if it does not go into that form, and the prompt alone must ask.
    pub fn in_form(&self, form: Form) -> Option<String> {
        subset::convert(&self.0, form).map(|schema| schema.to_string()).filter(|text| text.len() <= MOST_BYTES)
    }

    /// The error completes a sentence about the schema.
    fn compile(&self) -> Result<(Schemas, SchemaIndex), String> {
        let mut compiler = Compiler::new();
        // The default loader would read any file that a `$ref` names.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let mut compiled = Schemas::new();
        compiler.add_resource(OWN_ADDRESS, self.0.clone()).map_err(explain)?;
        let index = compiler.compile(OWN_ADDRESS, &mut compiled).map_err(explain)?;
        Ok((compiled, index))
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

fn explain(error: CompileError) -> String {
    match error {
        CompileError::ValidationError { src, .. } => format!("is not a valid JSON Schema: {}", problems(&src)),
        CompileError::LoadUrlError { url, .. } | CompileError::UnsupportedUrlScheme { url } => {
            format!("refers to {url:.200}, and Cempala fetches nothing; put that part under $defs")
        }
        other => format!("is not a valid JSON Schema: {}", text::clip(&format!("{other:#}"), 500)),
    }
}

/// The first few innermost causes, each with its place.
fn problems(error: &ValidationError) -> String {
    let mut lines = Vec::new();
    let mut waiting = vec![error];
    while let Some(error) = waiting.pop()
        && lines.len() < MOST_PROBLEMS
    {
        waiting.extend(error.causes.iter().rev());
        if error.causes.is_empty() {
            let place = error.instance_location.to_string();
            let place = if place.is_empty() { "the top" } else { &place };
            lines.push(text::clip(&format!("at {place}: {}", error.kind), 300));
        }
    }
    lines.dedup();
    lines.join("; ")
}
