//! `ffi.py`, UniFFI's module for calls by name, and `api.py`, the typed layer over it.

use std::fmt::Write;
use std::fs;

use anyhow::{Result, bail};
use camino::Utf8Path;
use heck::ToSnakeCase;
use uniffi_bindgen::BindgenLoader;
use uniffi_meta::{EnumMetadata, FieldMetadata, Metadata, MetadataGroupMap, RecordMetadata, Type, VariantMetadata};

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
    let mut exported = vec!["CempalaError".to_owned()];
    for error in &interface.error.variants {
        let name = format!("{}Error", error.name);
        exception_class(&mut code, &name, error)?;
        exported.push(name);
    }
    for words in &interface.words {
        literal_type(&mut code, words)?;
        exported.push(words.name.clone());
    }
    for reply in &interface.replies {
        dataclass(&mut code, reply)?;
        exported.push(reply.name.clone());
    }
    constructor(&mut code, interface.settings)?;
    operations_class(&mut code, &interface.operations, &BLOCKING)?;
    operations_class(&mut code, &interface.operations, &ASYNC)?;
    writeln!(code, "\n\n__all__ = {exported:#?}")?;
    Ok(code)
}

fn exception_class(code: &mut String, name: &str, error: &VariantMetadata) -> Result<()> {
    writeln!(code, "\n\nclass {name}(CempalaError):\n    r\"\"\"{}\"\"\"\n", prose(&error.docstring))?;
    Ok(writeln!(code, "    __module__ = \"cempala\"\n    code = {:?}", error.name.to_snake_case())?)
}

fn literal_type(code: &mut String, words: &EnumMetadata) -> Result<()> {
    // A variant with a field stands for any other word, such as an agent's name from the config.
    let (fixed, open): (Vec<_>, Vec<_>) = words.variants.iter().partition(|word| word.fields.is_empty());
    let all: Vec<_> = fixed.iter().map(|word| &word.name).collect();
    let others = if open.is_empty() { "" } else { " | str" };
    writeln!(code, "\n\n{} = Literal{all:?}{others}\nr\"\"\"{}\n", words.name, prose(&words.docstring))?;
    for word in fixed {
        writeln!(code, "{}", wrap(&prose(&word.docstring), &format!("- `{}`: ", word.name), "  "))?;
    }
    code.push_str("\"\"\"\n");
    Ok(())
}

/// What differs between the blocking class of operations and the one for asyncio.
struct Flavour {
    class: &'static str,
    def: &'static str,
    before_call: &'static str,
}

const BLOCKING: Flavour = Flavour { class: "Operations", def: "def", before_call: "" };
const ASYNC: Flavour = Flavour { class: "AsyncOperations", def: "async def", before_call: "await " };

fn operations_class(code: &mut String, operations: &[Operation], flavour: &Flavour) -> Result<()> {
    let Flavour { class, def, .. } = flavour;
    writeln!(code, "\n\nclass {class}(Handle):\n    @abstractmethod")?;
    writeln!(code, "    {def} _data(self, name: str, arguments: Json, on_progress: OnProgress) -> Any: ...")?;
    for operation in operations {
        method(code, operation, flavour)?;
    }
    Ok(())
}

fn dataclass(code: &mut String, record: &RecordMetadata) -> Result<()> {
    let name = &record.name;
    writeln!(code, "\n\n@dataclass(slots=True)\nclass {name}:\n    r\"\"\"{}\"\"\"\n", prose(&record.docstring))?;
    for field in &record.fields {
        let kind = annotation(&field.ty, Role::Reply)?;
        let doc = prose(&field.docstring);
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

fn method(code: &mut String, operation: &Operation, flavour: &Flavour) -> Result<()> {
    let Flavour { def, before_call, .. } = flavour;
    let Operation { name, doc, request: RecordMetadata { fields, .. }, reply } = operation;
    let mut parameters = parameters(fields)?;
    let mut doc = docstring(doc, fields);
    let mut on_progress = "None";
    if operation.waits() {
        parameters.push_str("        on_progress: OnProgress = None,\n");
        doc.push_str(
            "            on_progress: Called during the wait, in the caller's thread, when the activity changes.\n",
        );
        on_progress = "on_progress";
    }
    let returned = annotation(reply, Role::Reply)?;
    writeln!(code, "\n    {def} {name}(\n{parameters}    ) -> {returned}:\n{doc}        \"\"\"")?;
    writeln!(code, "        _data = {before_call}self._data({name:?}, {}, {on_progress})", dictionary(fields))?;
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
    match kind {
        Type::Record { name, .. } => format!("read_{}({source})", name.to_snake_case()),
        Type::Optional { inner_type } if holds_record(inner_type) => {
            format!("optional({source}, lambda it: {})", decode(inner_type, "it"))
        }
        Type::Sequence { inner_type } if holds_record(inner_type) => {
            format!("[{} for it in {source}]", decode(inner_type, "it"))
        }
        Type::Map { value_type, .. } if holds_record(value_type) => {
            format!("{{k: {} for k, it in {source}.items()}}", decode(value_type, "it"))
        }
        _ => source.into(),
    }
}

/// Only records need decoding. All else is used as the JSON parser gives it.
fn holds_record(kind: &Type) -> bool {
    match kind {
        Type::Record { .. } => true,
        Type::Optional { inner_type } | Type::Sequence { inner_type } => holds_record(inner_type),
        Type::Map { value_type, .. } => holds_record(value_type),
        _ => false,
    }
}
