//! `ffi.py`, UniFFI's module for calls by name, and `api.py`, the typed layer over it.

use std::fmt::Write;
use std::fs;

use anyhow::{Result, bail};
use camino::Utf8Path;
use heck::ToSnakeCase;
use uniffi_bindgen::BindgenLoader;
use uniffi_meta::{FieldMetadata, Metadata, MetadataGroupMap, RecordMetadata, Type};

use crate::interface::{FFI, Interface, JSON_VALUE, Operation, is_optional, prose, wrap};

/// Arguments of these names also take an `os.PathLike`.
const PATHS: &[&str] = &[
    "attachments",
    "binary",
    "cwd",
    "home",
    "path",
    "project",
    "readable_folders",
    "resources",
    "state_dir",
    "writable_folders",
];

pub fn generate(library: &Utf8Path, out: &Utf8Path) -> Result<()> {
    let loader = BindgenLoader::new(Default::default(), Default::default());
    let mut metadata = loader.load_metadata(library)?;
    let api = api(&Interface::read(&metadata)?)?;
    keep_calls_by_name(&mut metadata);
    uniffi_bindgen::bindings::python::run_pipeline(loader.load_pipeline_initial_root(library, metadata)?, out, None)?;
    let ffi = out.join("ffi.py");
    fs::write(&ffi, format!("# mypy: ignore-errors\n{}", fs::read_to_string(&ffi)?))?;
    Ok(fs::write(out.join("api.py"), api)?)
}

/// The rest is Swift's, and would only slow the import.
fn keep_calls_by_name(metadata: &mut MetadataGroupMap) {
    metadata.retain(|name, _| name == FFI);
    for group in metadata.values_mut() {
        group.items.retain(|item| match item {
            Metadata::Object(object) => object.name.starts_with("Json"),
            Metadata::Enum(error) => error.name.starts_with("Json"),
            Metadata::Constructor(constructor) => constructor.self_name.starts_with("Json"),
            Metadata::Method(method) => method.self_name.starts_with("Json"),
            Metadata::Func(function) => function.name == "release",
            _ => false,
        });
    }
}

fn api(interface: &Interface) -> Result<String> {
    let mut code = String::from(include_str!("prelude.py"));
    let mut names = vec!["CempalaError".to_owned()];
    for error in &interface.error.variants {
        let (name, word, doc) = (format!("{}Error", error.name), error.name.to_snake_case(), prose(&error.docstring));
        writeln!(code, "\n\nclass {name}(CempalaError):\n    r\"\"\"{doc}\"\"\"\n")?;
        writeln!(code, "    __module__ = \"cempala\"\n    code = {word:?}")?;
        names.push(name);
    }
    for words in &interface.words {
        // A variant with a field stands for any other word, such as an agent's name from the config.
        let (fixed, open): (Vec<_>, Vec<_>) = words.variants.iter().partition(|word| word.fields.is_empty());
        let all: Vec<_> = fixed.iter().map(|word| &word.name).collect();
        let others = if open.is_empty() { "" } else { " | str" };
        writeln!(code, "\n\n{} = Literal{all:?}{others}\nr\"\"\"{}\n", words.name, prose(&words.docstring))?;
        for word in fixed {
            writeln!(code, "{}", wrap(&prose(&word.docstring), &format!("- `{}`: ", word.name), "  "))?;
        }
        code.push_str("\"\"\"\n");
        names.push(words.name.clone());
    }
    for reply in &interface.replies {
        dataclass(&mut code, reply)?;
        names.push(reply.name.clone());
    }
    constructor(&mut code, interface.settings)?;
    for (class, asyncly, awaited) in [("Operations", "", ""), ("AsyncOperations", "async ", "await ")] {
        writeln!(code, "\n\nclass {class}(Handle):\n    @abstractmethod")?;
        writeln!(
            code,
            "    {asyncly}def _data(self, name: str, arguments: Json, on_progress: OnProgress) -> Any: ..."
        )?;
        for operation in &interface.operations {
            method(&mut code, operation, asyncly, awaited)?;
        }
    }
    writeln!(code, "\n\n__all__ = {names:#?}")?;
    Ok(code)
}

fn dataclass(code: &mut String, record: &RecordMetadata) -> Result<()> {
    let name = &record.name;
    writeln!(code, "\n\n@dataclass(slots=True)\nclass {name}:\n    r\"\"\"{}\"\"\"\n", prose(&record.docstring))?;
    for field in &record.fields {
        let (kind, doc) = (annotation(&field.ty, Role::Reply)?, prose(&field.docstring));
        writeln!(code, "    {}: {kind}\n    r\"\"\"{doc} \"\"\"", field.name)?;
    }
    writeln!(code, "\n\ndef read_{}(data: Json) -> {name}:\n    return {name}(", name.to_snake_case())?;
    for FieldMetadata { name, ty, .. } in &record.fields {
        // JSON leaves out what is absent, empty or false.
        let member = match ty {
            Type::Optional { .. } => format!("data.get({name:?})"),
            Type::Sequence { .. } => format!("data.get({name:?}, [])"),
            Type::Boolean => format!("data.get({name:?}, False)"),
            Type::String => format!("data.get({name:?}, \"\")"),
            _ => format!("data[{name:?}]"),
        };
        writeln!(code, "        {},", decode(ty, &member))?;
    }
    Ok(writeln!(code, "    )")?)
}

fn constructor(code: &mut String, settings: &RecordMetadata) -> Result<()> {
    writeln!(code, "\n\nclass Handle(ABC):\n    @abstractmethod\n    def _open(self, settings: Json) -> None: ...")?;
    writeln!(code, "\n    def __init__(\n{}    ) -> None:", parameters(&settings.fields)?)?;
    writeln!(code, "{}        \"\"\"", docstring(&settings.docstring, &settings.fields))?;
    Ok(writeln!(code, "        self._open({})", dictionary(&settings.fields))?)
}

fn method(code: &mut String, operation: &Operation, asyncly: &str, awaited: &str) -> Result<()> {
    let Operation { name, doc, request: RecordMetadata { fields, .. }, reply } = operation;
    let (mut parameters, mut doc, mut on_progress) = (parameters(fields)?, docstring(doc, fields), "None");
    if operation.waits() {
        parameters.push_str("        on_progress: OnProgress = None,\n");
        doc.push_str(
            "            on_progress: Called during the wait, in the caller's thread, when the activity changes.\n",
        );
        on_progress = "on_progress";
    }
    let returned = annotation(reply, Role::Reply)?;
    writeln!(code, "\n    {asyncly}def {name}(\n{parameters}    ) -> {returned}:\n{doc}        \"\"\"")?;
    writeln!(code, "        _data = {awaited}self._data({name:?}, {}, {on_progress})", dictionary(fields))?;
    Ok(writeln!(code, "        _reply: {returned} = {}\n        return _reply", decode(reply, "_data"))?)
}

/// What is required may be given by position; the rest only by keyword.
fn parameters(fields: &[FieldMetadata]) -> Result<String> {
    let mut code = String::from("        self,\n");
    let first_optional = fields.iter().position(is_optional);
    for (position, field) in fields.iter().enumerate() {
        if Some(position) == first_optional {
            code.push_str("        *,\n");
        }
        let role = if PATHS.contains(&field.name.as_str()) { Role::Path } else { Role::Argument };
        let default = if is_optional(field) { " = None" } else { "" };
        writeln!(code, "        {}: {}{default},", field.name, annotation(&field.ty, role)?)?;
    }
    Ok(code)
}

/// All but the closing quotes.
fn docstring(doc: &Option<String>, fields: &[FieldMetadata]) -> String {
    let heading = if fields.is_empty() { "" } else { "\n        Args:\n" };
    let arguments = fields.iter().map(|field| {
        wrap(&prose(&field.docstring), &format!("            {}: ", field.name), "                ") + "\n"
    });
    format!("{}\n{heading}{}", wrap(&prose(doc), "        r\"\"\"", "        "), arguments.collect::<String>())
}

fn dictionary(fields: &[FieldMetadata]) -> String {
    format!("{{{}}}", fields.iter().map(|it| format!("{:?}: {}", it.name, it.name)).collect::<Vec<_>>().join(", "))
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Reply,
    Argument,
    Path,
}

fn annotation(kind: &Type, role: Role) -> Result<String> {
    let (list, dict) = if role == Role::Reply { ("list", "dict") } else { ("Sequence", "Mapping") };
    Ok(match kind {
        Type::String if role == Role::Path => "str | os.PathLike[str]".into(),
        Type::String => "str".into(),
        Type::Custom { name, .. } if name == JSON_VALUE => "Any".into(),
        Type::Boolean => "bool".into(),
        Type::Float64 => "float".into(),
        Type::Int32 | Type::UInt32 | Type::Int64 | Type::UInt64 => "int".into(),
        Type::Record { name, .. } | Type::Enum { name, .. } => name.clone(),
        Type::Optional { inner_type } => format!("{} | None", annotation(inner_type, role)?),
        Type::Sequence { inner_type } => format!("{list}[{}]", annotation(inner_type, role)?),
        Type::Map { value_type, .. } => format!("{dict}[str, {}]", annotation(value_type, role)?),
        other => bail!("no Python type is chosen for {other:?}"),
    })
}

/// The expression that makes `kind` of the JSON value `source`.
fn decode(kind: &Type, source: &str) -> String {
    let item = |kind| Some(decode(kind, "it")).filter(|decoded| decoded != "it");
    let decoded = match kind {
        Type::Record { name, .. } => Some(format!("read_{}({source})", name.to_snake_case())),
        Type::Optional { inner_type } => item(inner_type).map(|it| format!("optional({source}, lambda it: {it})")),
        Type::Sequence { inner_type } => item(inner_type).map(|it| format!("[{it} for it in {source}]")),
        Type::Map { value_type, .. } => item(value_type).map(|it| format!("{{k: {it} for k, it in {source}.items()}}")),
        _ => None,
    };
    decoded.unwrap_or_else(|| source.into())
}
