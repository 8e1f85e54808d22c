//! Spares Codex two programs at its start, each of which costs a short run nearly a tenth of its time.

use std::env::consts::ARCH;

use camino::Utf8PathBuf;

use crate::agents::{Cli, Draft};
use crate::files;
use crate::sandbox::Sandbox;

pub(super) fn apply(draft: &mut Draft, sandbox: &mut Sandbox) {
    if let Some(program) = behind_launcher(draft.cli) {
        draft.program = vec![program.into()];
    }
    // Codex asks this slow script for the system's name. When it fails, Codex reads /etc/os-release instead.
    sandbox.add_to_program_path("lsb_release", "exit 1");
}

/// The program that npm's launcher would start. All that the launcher adds is a hint on how to update.
fn behind_launcher(cli: &Cli) -> Option<Utf8PathBuf> {
    if !cli.real_file.ends_with("@openai/codex/bin/codex.js") {
        return None;
    }
    let package = cli.real_file.parent()?.parent()?;
    let processor = if ARCH == "aarch64" { "arm64" } else { "x64" };
    let program = format!("codex-linux-{processor}/vendor/{ARCH}-unknown-linux-musl/bin/codex");
    // In the order in which Node looks for that package.
    let places = [package.join("node_modules/@openai").join(&program), package.with_file_name(&program)];
    let found = places.into_iter().find(|place| place.is_file())?;
    (!cli.untrusted.covers(&found)).then(|| files::resolve(&found))
}
