//! The user's own git settings, for the worker's throwaway home.

use camino::{Utf8Path, Utf8PathBuf};

use super::keys;
use crate::Options;
use crate::repo::Checkout;
use crate::repo::config::{self, Setting};
use crate::repo::settings::{self, Loaded};

/// The settings that name a file or folder, and what git uses in the user's folder when one is not set.
const NAMING_A_PATH: &[(&str, &str, Option<&str>)] = &[
    ("core", "excludesfile", Some("ignore")),
    ("core", "attributesfile", Some("attributes")),
    ("core", "hookspath", None),
    ("commit", "template", None),
    ("init", "templatedir", None),
    ("mailmap", "file", None),
    ("blame", "ignorerevsfile", None),
    ("diff", "orderfile", None),
];

/// The text of the worker's `~/.gitconfig`, and the files and folders that it names, which the worker must be able
/// to read.
pub(crate) fn user_config_for_worker(cwd: &Utf8Path, options: &Options) -> (String, Vec<Utf8PathBuf>) {
    let checkout = Checkout::find(cwd);
    let mut settings = keys::for_worker(Loaded::of_user(checkout.as_ref(), options).settings);
    let mut named = Vec::new();
    for (section, name, default) in NAMING_A_PATH {
        let path = match (config::value_of(&settings, section, name), default) {
            (Some(value), _) if value.starts_with('~') => options.expand(value, cwd),
            (Some(value), _) => Utf8PathBuf::from(value),
            (None, Some(default)) => settings::user_folder(options).join(default),
            (None, None) => continue,
        };
        // A relative path lies in the project. One that holds home would show all of it.
        if path.is_absolute() && path.exists() && !options.home.starts_with(&path) {
            settings.retain(|setting| !setting.is(section, name));
            settings.push(Setting::new(section, name, path.as_str()));
            named.push(path);
        }
    }
    // The system's own config may ask for signatures, and the worker has no key.
    settings.extend(["commit", "tag"].map(|section| Setting::new(section, "gpgsign", "false")));
    (config::to_text(&settings), named)
}
