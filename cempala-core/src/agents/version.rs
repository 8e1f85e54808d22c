//! Which version of a CLI is installed. It is shown to people, and never earns a sandbox its label.

use camino::Utf8Path;

use super::cache::{Cache, identity};
use super::{Cli, settings};
use crate::{Options, subprocess, text};

pub(super) fn of(cli: &Cli, options: &Options, cache: Cache) -> Option<String> {
    if let Some(version) = packaged(cli) {
        return Some(version);
    }
    // A version manager's shim stays the same through an upgrade.
    let cache = if cli.is_shim() { Cache::Refresh } else { cache };
    cache.remember(options, ("version", identity(&cli.real_file)), |folder| ask(cli, options, folder)).ok()
}

/// Why Cempala does not start the version that is installed.
pub(super) fn refusal(cli: &Cli, options: &Options) -> Option<String> {
    let (first_refused, reason) = cli.agent.profile().refused_from?;
    let version = of(cli, options, Cache::Use)?;
    let major = *super::locate::version_numbers(&version).first()?;
    (major >= first_refused).then(|| format!("{} is version {version}. {reason}", cli.program))
}

/// Reading this spares starting the CLI, which takes up to a second and a half.
fn packaged(cli: &Cli) -> Option<String> {
    let package = cli.agent.profile().package?;
    // The program lies in the package's folder, or one below.
    let folder = cli.real_file.ancestors().skip(1).take(2).find(|folder| folder.ends_with(package))?;
    settings::json(&folder.join("package.json")).ok()?["version"].as_str().map(str::to_owned)
}

fn ask(cli: &Cli, options: &Options, folder: &Utf8Path) -> Result<String, String> {
    let printed = subprocess::ask(cli.command(options).arg("--version"), folder, cli.patience() / 6)?;
    let line = printed.lines().find(|line| !line.starts_with('{')).unwrap_or_default();
    let is_version = |word: &&str| word.starts_with(char::is_numeric) && word.matches('.').count() >= 2;
    let mut words = line.split_whitespace().map(|word| word.trim_start_matches('v'));
    words.find(is_version).map(|version| text::clip(version, 40)).ok_or_else(|| "it printed no version".into())
}
