//! The operations and their types, as UniFFI recorded them in the library.

use anyhow::{Context, Result, bail};
use uniffi_meta::{EnumMetadata, EnumShape, FieldMetadata, Metadata, MetadataGroupMap, RecordMetadata, Type};

pub const CORE: &str = "cempala_core";
pub const FFI: &str = "cempala";
/// The core's name for JSON of any shape.
pub const JSON_VALUE: &str = "JsonValue";

pub struct Interface<'a> {
    pub operations: Vec<Operation<'a>>,
    /// The records that are not requests.
    pub replies: Vec<&'a RecordMetadata>,
    /// The enums, whose variants are words in JSON.
    pub words: Vec<&'a EnumMetadata>,
    pub error: &'a EnumMetadata,
    pub settings: &'a RecordMetadata,
}

pub struct Operation<'a> {
    pub name: &'a str,
    pub doc: &'a Option<String>,
    pub request: &'a RecordMetadata,
    pub reply: &'a Type,
}

impl Operation<'_> {
    /// Whether it can wait, and so have progress to report.
    pub fn waits(&self) -> bool {
        self.name == "finished_task" || self.request.fields.iter().any(|field| field.name == "wait_seconds")
    }
}

impl<'a> Interface<'a> {
    pub fn read(metadata: &'a MetadataGroupMap) -> Result<Self> {
        let mut records = Vec::new();
        let mut enums = Vec::new();
        let mut methods = Vec::new();
        for name in [CORE, FFI] {
            for item in &metadata.get(name).with_context(|| format!("the library holds no crate {name}"))?.items {
                match item {
                    Metadata::Record(record) => records.push(record),
                    Metadata::Enum(it) if name == CORE => enums.push(it),
                    Metadata::Method(method) if method.self_name == "NativeHost" => methods.push(method),
                    _ => {}
                }
            }
        }
        let settings = take_record(&mut records, "Settings").context("the library has no Settings")?;
        let mut operations = Vec::new();
        for method in methods.into_iter().filter(|method| method.is_async) {
            let request = method.inputs.first().and_then(|request| take_record(&mut records, request.ty.name()?));
            let (Some(request), Some(reply)) = (request, &method.return_type) else {
                bail!("{} needs a request of its own, and a reply", method.name);
            };
            operations.push(Operation { name: &method.name, doc: &method.docstring, request, reply });
        }
        let (words, errors): (Vec<_>, Vec<_>) = enums.into_iter().partition(|it| it.shape == EnumShape::Enum);
        let error = errors.first().context("the library has no error type")?;
        Ok(Self { operations, replies: records, words, error, settings })
    }
}

fn take_record<'a>(records: &mut Vec<&'a RecordMetadata>, name: &str) -> Option<&'a RecordMetadata> {
    let position = records.iter().position(|record| record.name == name)?;
    Some(records.remove(position))
}

pub fn is_optional(field: &FieldMetadata) -> bool {
    matches!(field.ty, Type::Optional { .. })
}

/// A doc comment on one line, without rustdoc's links.
pub fn prose(doc: &Option<String>) -> String {
    let text = doc.as_deref().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
    let mut parts = text.split("[`");
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for link in parts {
        let (name, after_name) = link.split_once("`]").unwrap_or((link, ""));
        plain += &format!("`{name}`{}", without_link_target(after_name));
    }
    plain
}

/// `text` without the `(target)` that it may start with.
fn without_link_target(text: &str) -> &str {
    match text.split_once(')') {
        Some((_, rest)) if text.starts_with('(') => rest,
        _ => text,
    }
}

/// `text` as lines of at most 116 columns. The first starts with `first`, and the others with `others`.
pub fn wrap(text: &str, first: &str, others: &str) -> String {
    let options = textwrap::Options::new(116).initial_indent(first).subsequent_indent(others).break_words(false);
    textwrap::fill(text, options)
}
