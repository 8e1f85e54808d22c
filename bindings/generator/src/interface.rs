//! The operations and their types, as UniFFI recorded them in the library.

use anyhow::{Context, Result};
use uniffi_meta::{EnumMetadata, EnumShape, FieldMetadata, Metadata, MetadataGroupMap, RecordMetadata, Type};

pub const CORE: &str = "cempala_core";
pub const FFI: &str = "cempala";
/// The core's name for JSON of any shape.
pub const JSON_VALUE: &str = "JsonValue";

pub struct Interface<'a> {
    pub operations: Vec<Operation<'a>>,
    /// The records that are not requests.
    pub replies: Vec<&'a RecordMetadata>,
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
        let (mut records, mut enums, mut methods) = (Vec::new(), Vec::new(), Vec::new());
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
        let mut take = |name: &str| Some(records.remove(records.iter().position(|record| record.name == name)?));
        let settings = take("Settings").context("the library has no Settings")?;
        let mut operations = Vec::new();
        for method in methods.into_iter().filter(|method| method.is_async) {
            let request = method.inputs.first().and_then(|request| take(request.ty.name()?));
            let (request, reply) = request
                .zip(method.return_type.as_ref())
                .with_context(|| format!("{} needs a request of its own, and a reply", method.name))?;
            operations.push(Operation { name: &method.name, doc: &method.docstring, request, reply });
        }
        let (words, errors): (Vec<_>, Vec<_>) = enums.into_iter().partition(|it| it.shape == EnumShape::Enum);
        let error = errors.first().context("the library has no error type")?;
        Ok(Self { operations, replies: records, words, error, settings })
    }
}

pub fn is_optional(field: &FieldMetadata) -> bool {
    matches!(field.ty, Type::Optional { .. })
}

/// A doc comment on one line, without rustdoc's links.
pub fn prose(doc: &Option<String>) -> String {
    let text = doc.as_deref().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
    let mut parts = text.split("[`");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, link| {
        let (name, rest) = link.split_once("`]").unwrap_or((link, ""));
        let rest = rest.strip_prefix('(').and_then(|target| target.split_once(')')).map_or(rest, |(_, rest)| rest);
        format!("{text}`{name}`{rest}")
    })
}

/// `text` as lines of at most 116 columns. The first starts with `first`, and the others with `others`.
pub fn wrap(text: &str, first: &str, others: &str) -> String {
    let options = textwrap::Options::new(116).initial_indent(first).subsequent_indent(others).break_words(false);
    textwrap::fill(text, options)
}
