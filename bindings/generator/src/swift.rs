//! UniFFI's Swift files, and `Operations.swift`, which gives each operation labelled arguments and cancellation.

use std::fmt::Write;

use anyhow::{Result, bail};
use camino::Utf8Path;
use heck::{ToLowerCamelCase, ToSnakeCase};
use uniffi_bindgen::BindgenLoader;
use uniffi_bindgen::bindings::{SwiftBindingsOptions, generate_swift_bindings};
use uniffi_meta::{EnumMetadata, FieldMetadata, Type};

use crate::interface::{Interface, JSON_VALUE, Operation, is_optional, prose, wrap};

pub fn generate(library: &Utf8Path, config: &Utf8Path, out: &Utf8Path) -> Result<()> {
    generate_swift_bindings(SwiftBindingsOptions {
        generate_swift_sources: true,
        generate_headers: true,
        source: library.into(),
        out_dir: out.into(),
        config: Some(config.into()),
        ..Default::default()
    })?;
    let (config, _) = uniffi_bindgen::GlobalConfig::from_file(config)?;
    let config = config.get_config(&Default::default(), crate::interface::CORE)?;
    let renamed = |name: &str| {
        let new_name = config.get("bindings").and_then(|it| it.get("swift")?.get("rename")?.get(name)?.as_str());
        new_name.unwrap_or(name).to_owned()
    };
    let metadata = BindgenLoader::new(Default::default(), Default::default()).load_metadata(library)?;
    let interface = Interface::read(&metadata)?;

    let mut code = String::from("// Written by the build, from the operation table.\n\nextension Cempala {\n");
    let settings = &interface.settings.fields;
    code.push_str(&comment(&interface.settings.docstring, settings));
    writeln!(code, "    public convenience init({}) throws {{", parameters(settings, &renamed)?.join(", "))?;
    writeln!(code, "        try self.init(Settings({}))\n    }}", arguments(settings))?;
    for operation in &interface.operations {
        method(&mut code, operation, &renamed)?;
    }
    code.push_str("}\n");
    code_and_message(&mut code, interface.error)?;
    Ok(std::fs::write(out.join("Operations.swift"), code)?)
}

fn code_and_message(code: &mut String, error: &EnumMetadata) -> Result<()> {
    code.push_str(
        "\nextension CempalaError {\n    var parts: (code: String, message: String) {\n        switch self {\n",
    );
    for variant in &error.variants {
        let name = &variant.name;
        writeln!(code, "        case .{name}(let message): return ({:?}, message)", name.to_snake_case())?;
    }
    Ok(writeln!(code, "        }}\n    }}\n}}")?)
}

/// Gives a type's name in Swift, which the config may have changed.
type Renamed<'a> = &'a dyn Fn(&str) -> String;

fn method(code: &mut String, operation: &Operation, renamed: Renamed) -> Result<()> {
    let Operation { name, doc, request, reply } = operation;
    let name = name.to_lower_camel_case();
    let fields = &request.fields;
    let mut parameters = parameters(fields, renamed)?;
    let mut comment = comment(doc, fields);
    let mut on_progress = "nil";
    if operation.waits() {
        parameters.push("onProgress: OnProgress? = nil".into());
        comment.push_str("    /// - Parameter onProgress: Called during the wait, when the activity changes.\n");
        on_progress = "onProgress";
    }
    let parameters = parameters.join(", ");
    let reply = type_name(reply, renamed)?;
    writeln!(
        code,
        "\n{comment}    @discardableResult\n    public func {name}({parameters}) async throws -> {reply} {{"
    )?;
    writeln!(code, "        let request = {}({})", request.name, arguments(fields))?;
    writeln!(
        code,
        "        return try await perform({on_progress}) {{ try await $0.{name}(request: request, control: $1) }}"
    )?;
    Ok(writeln!(code, "    }}")?)
}

fn parameters(fields: &[FieldMetadata], renamed: Renamed) -> Result<Vec<String>> {
    let parameter = |field: &FieldMetadata| {
        let default = if is_optional(field) { " = nil" } else { "" };
        Ok(format!("{}: {}{default}", field.name.to_lower_camel_case(), type_name(&field.ty, renamed)?))
    };
    fields.iter().map(parameter).collect()
}

fn arguments(fields: &[FieldMetadata]) -> String {
    fields.iter().map(|field| format!("{0}: `{0}`", field.name.to_lower_camel_case())).collect::<Vec<_>>().join(", ")
}

fn comment(doc: &Option<String>, fields: &[FieldMetadata]) -> String {
    let parameters = fields.iter().map(|field| {
        let label = format!("    /// - Parameter {}: ", field.name.to_lower_camel_case());
        wrap(&prose(&field.docstring), &label, "    ///   ") + "\n"
    });
    format!("{}\n{}", wrap(&prose(doc), "    /// ", "    /// "), parameters.collect::<String>())
}

fn type_name(kind: &Type, renamed: Renamed) -> Result<String> {
    Ok(match kind {
        Type::Custom { name, .. } if name == JSON_VALUE => "String".into(),
        Type::Boolean => "Bool".into(),
        Type::Float64 => "Double".into(),
        Type::String | Type::Int32 | Type::UInt32 | Type::Int64 | Type::UInt64 => format!("{kind:?}"),
        Type::Record { name, .. } | Type::Enum { name, .. } => renamed(name),
        Type::Optional { inner_type } => format!("{}?", type_name(inner_type, renamed)?),
        Type::Sequence { inner_type } => format!("[{}]", type_name(inner_type, renamed)?),
        Type::Map { value_type, .. } => format!("[String: {}]", type_name(value_type, renamed)?),
        other => bail!("no Swift type is chosen for {other:?}"),
    })
}
