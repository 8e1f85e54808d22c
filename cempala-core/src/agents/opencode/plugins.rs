//! The code that OpenCode loads into its own process, which has the network and the user's sign-in.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::layers::Layers;
use crate::agents::{Draft, settings};
use crate::files;

/// A plugin of the user's is loaded if its name has one of these, since no model may be reachable without it.
const KEPT_WORDS: [&str; 2] = ["auth", "provider"];
/// The plugin that `cempala install` adds for sessions. A worker has no use for it.
const OWN_PLUGIN: &str = "cempala.js";

/// The user's plugins, sorted into those that a run loads and those that it does not.
#[derive(Default)]
pub(super) struct Plugins {
    /// As entries of a config's `plugin`.
    pub kept: Vec<Value>,
    /// The files and folders of those that are not npm packages.
    pub paths: Vec<Utf8PathBuf>,
    pub notes: Vec<String>,
}

impl Plugins {
    pub fn sort(user: &Layers, draft: &Draft) -> Self {
        let mut plugins = Self::default();
        let mut left_out = Vec::new();
        for entry in entries(user) {
            let spec = spec(&entry);
            let path = local_path(spec);
            if !is_for_provider(spec) {
                left_out.push(spec.to_owned());
            } else if path.as_ref().is_some_and(|path| draft.cli.untrusted.covers(path)) {
                plugins.notes.push(format!(
                    "OpenCode ran without the plugin {spec}, as a worker could have written it. Move it to {}.",
                    super::user::folder(draft.options).join("plugins"),
                ));
            } else {
                plugins.paths.extend(path);
                plugins.kept.push(entry);
            }
        }
        if !left_out.is_empty() {
            plugins.notes.push(format!(
                "OpenCode ran without these plugins: {}. If one supplies your provider or sign-in, put `provider` or \
                 `auth` in its file's name, and it is loaded. For a package, install it in {} and export it again \
                 from such a file.",
                left_out.join(", "),
                super::user::folder(draft.options),
            ));
        }
        plugins
    }
}

/// Those that a config names, and those in its folders.
pub(super) fn entries(layers: &Layers) -> Vec<Value> {
    let folders = layers.folders.iter().flat_map(|folder| ["plugin", "plugins"].map(|name| folder.join(name)));
    let is_plugin = |file: &Utf8PathBuf| matches!(file.extension(), Some("js" | "ts")) && !file.ends_with(OWN_PLUGIN);
    let found = folders.flat_map(|folder| settings::entries(&folder)).filter(is_plugin);
    let named = layers.config["plugin"].as_array().into_iter().flatten().cloned();
    named.chain(found.map(|file| file.as_str().into())).collect()
}

/// An entry is a package or a path, or a list of that and its options.
fn spec(entry: &Value) -> &str {
    entry.as_str().or(entry[0].as_str()).unwrap_or_default()
}

/// A relative path starts at the config's folder, and the copy of the config is in another.
pub(super) fn make_absolute(entry: &mut Value, folder: &Utf8Path) {
    if !spec(entry).starts_with('.') {
        return;
    }
    let path: Utf8PathBuf = folder.join(spec(entry)).components().collect();
    match entry {
        Value::Array(parts) => parts[0] = path.as_str().into(),
        _ => *entry = path.as_str().into(),
    }
}

/// The path that names a plugin or a provider's package, unless that comes from npm.
pub(super) fn local_path(spec: &str) -> Option<Utf8PathBuf> {
    let path = spec.strip_prefix("file://").or(spec.strip_prefix("file:")).unwrap_or(spec).replace("%20", " ");
    Utf8Path::new(&path).has_root().then(|| path.into())
}

fn is_for_provider(spec: &str) -> bool {
    let name = match local_path(spec) {
        Some(path) => name_of(&path).to_lowercase(),
        None => spec.to_lowercase(),
    };
    KEPT_WORDS.iter().any(|word| name.replace("author", "").contains(word))
}

/// `my-auth/dist/index.js` is called `my-auth`.
fn name_of(path: &Utf8Path) -> &str {
    let is_general = |part: &&str| part.starts_with("index.") || ["dist", "src", "lib"].contains(part);
    path.iter().rev().find(|part| !is_general(part)).unwrap_or_default()
}

/// What must be seen for the code at a path to load: its package or folder, and the packages that it can import.
pub(super) fn needed_by(path: &Utf8Path, home: &Utf8Path) -> Vec<Utf8PathBuf> {
    let real = files::resolve(path);
    let home = files::resolve(home);
    let folders: Vec<_> = real.ancestors().filter(|it| it.is_dir()).take_while(|it| !home.starts_with(it)).collect();
    let package = folders.iter().find(|folder| folder.join("package.json").is_file()).or(folders.first());
    let mut needed = vec![path.to_owned()];
    needed.extend(package.map(|folder| folder.to_path_buf()));
    needed.extend(folders.iter().map(|folder| folder.join("node_modules")).filter(|folder| folder.is_dir()));
    needed
}
