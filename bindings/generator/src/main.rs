//! Writes the C header, and the Python and Swift bindings of a built `libcempala`.
//!
//! Beside UniFFI's own output it writes the layer that people call, with a method for each row of the operation table.

mod interface;
mod python;
mod swift;

use anyhow::{Context, Result, bail};
use camino::Utf8Path;

const USAGE: &str = "usage: uniffi-bindgen header FFI_CRATE
       uniffi-bindgen generate --language python|swift --library FILE --out-dir FOLDER [--config FILE]";

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let after = |flag: &str| words.iter().skip_while(|word| *word != flag).nth(1).map(Utf8Path::new).context(USAGE);
    if let Ok(ffi_crate) = after("header") {
        return header(ffi_crate);
    }
    let library = after("--library")?;
    let out = after("--out-dir")?;
    match after("--language")?.as_str() {
        "python" => python::generate(library, out),
        "swift" => swift::generate(library, after("--config")?, out),
        _ => bail!(USAGE),
    }
}

fn header(ffi_crate: &Utf8Path) -> Result<()> {
    let config = cbindgen::Config::from_file(ffi_crate.join("cbindgen.toml")).map_err(anyhow::Error::msg)?;
    let source = ffi_crate.join("src/c/mod.rs");
    cbindgen::Builder::new().with_config(config).with_src(source).generate()?.write(std::io::stdout());
    Ok(())
}
