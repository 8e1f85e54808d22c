//! What the user's own git config brings into every repository.

use camino::Utf8PathBuf;

use super::settings::Loaded;
use crate::Options;

/// The user's config files with all that they include, and the folders of hooks and templates that they name.
pub(crate) fn users_git_paths(options: &Options) -> Vec<Utf8PathBuf> {
    let Loaded { settings, dormant, mut files } = Loaded::of_user(None, options);
    for setting in settings.iter().chain(&dormant) {
        if setting.is("core", "hookspath") || setting.is("init", "templatedir") {
            files.push(options.expand(&setting.value, "".into()));
        }
    }
    // A relative folder is each repository's own.
    files.retain(|path| path.has_root());
    files
}
