//! The settings that git would use in a checkout: the user's files and the repository's, with what they include.

use camino::{Utf8Path, Utf8PathBuf};
use gix_ignore::glob::wildmatch::Mode;

use super::config::{self, Setting};
use super::{Checkout, read};
use crate::Options;
use crate::files::resolve;

/// Config files can include each other in circles.
const MAX_FILES: usize = 64;

/// The few settings that a scan needs.
pub(super) struct Settings {
    pub excludes_file: Option<Utf8PathBuf>,
    pub ignore_case: bool,
    pub sha256: bool,
}

impl Settings {
    pub(super) fn of(checkout: &Checkout, options: &Options) -> Self {
        let settings = Loaded::all(checkout, options).settings;
        let excludes_file = match config::value_of(&settings, "core", "excludesfile") {
            Some(file) => options.expand(file, &checkout.root),
            None => user_folder(options).join("ignore"),
        };
        Self {
            excludes_file: Some(excludes_file),
            ignore_case: config::is_on(&settings, "core", "ignorecase"),
            sha256: config::is_sha256(&settings),
        }
    }
}

/// Where git looks for the user's `config`, `ignore` and `attributes`.
pub(super) fn user_folder(options: &Options) -> Utf8PathBuf {
    options.folder("XDG_CONFIG_HOME", ".config").join("git")
}

/// One file's own settings. A file that is missing or damaged has none.
pub(super) fn in_file(file: &Utf8Path) -> Vec<Setting> {
    in_valid_file(file).unwrap_or_default()
}

/// The same, but `None` for a file that is missing or damaged.
pub(super) fn in_valid_file(file: impl AsRef<std::path::Path>) -> Option<Vec<Setting>> {
    config::parse(&read::text(file)?)
}

/// Config files, with each include replaced by what it includes.
#[derive(Default)]
pub(super) struct Loaded {
    pub settings: Vec<Setting>,
    /// From includes whose condition does not hold now, but may on another branch.
    pub dormant: Vec<Setting>,
    /// Every file that was named, whether or not it exists.
    pub files: Vec<Utf8PathBuf>,
}

impl Loaded {
    pub(super) fn all(checkout: &Checkout, options: &Options) -> Self {
        let mut files = user_files(options);
        files.extend([checkout.common_dir.join("config"), checkout.git_dir.join("config.worktree")]);
        Self::from_files(&files, Some(checkout), options)
    }

    pub(super) fn of_user(checkout: Option<&Checkout>, options: &Options) -> Self {
        Self::from_files(&user_files(options), checkout, options)
    }

    pub(super) fn from_files(files: &[Utf8PathBuf], checkout: Option<&Checkout>, options: &Options) -> Self {
        let mut loaded = Self::default();
        for file in files {
            loaded.add(file, true, checkout, options);
        }
        loaded
    }

    fn add(&mut self, file: &Utf8Path, applies: bool, checkout: Option<&Checkout>, options: &Options) {
        self.files.push(file.to_owned());
        let folder = file.parent().unwrap_or(file);
        for setting in in_file(file) {
            if !setting.is_include() {
                let list = if applies { &mut self.settings } else { &mut self.dormant };
                list.push(setting);
            } else if self.files.len() < MAX_FILES {
                let holds = match &setting.subsection {
                    Some(condition) => checkout.is_some_and(|it| condition_holds(condition, folder, it, options)),
                    None => true,
                };
                self.add(&options.expand(&setting.value, folder), applies && holds, checkout, options);
            }
        }
    }
}

fn user_files(options: &Options) -> Vec<Utf8PathBuf> {
    match options.var("GIT_CONFIG_GLOBAL") {
        Some(file) => vec![file.into()],
        None => vec![user_folder(options).join("config"), options.home.join(".gitconfig")],
    }
}

/// The condition of an `includeIf` in a file in `folder`.
fn condition_holds(condition: &str, folder: &Utf8Path, checkout: &Checkout, options: &Options) -> bool {
    let Some((kind, pattern)) = condition.split_once(':') else { return false };
    let below = if pattern.ends_with('/') { "**" } else { "" };
    let matches = |pattern: &str, text: &str, mode: Mode| {
        gix_ignore::glob::wildmatch(pattern.into(), text.into(), mode | Mode::NO_MATCH_SLASH_LITERAL)
    };
    match kind {
        "gitdir" | "gitdir/i" => {
            let is_anchored =
                pattern.starts_with("~/") || pattern.starts_with("./") || Utf8Path::new(pattern).has_root();
            let pattern = if is_anchored {
                resolve(&options.expand(&format!("{pattern}{below}"), folder)).into_string()
            } else {
                format!("**/{pattern}{below}")
            };
            let mode = if kind == "gitdir" { Mode::empty() } else { Mode::IGNORE_CASE };
            matches(&with_slashes(&pattern), &with_slashes(checkout.git_dir.as_str()), mode)
        }
        "onbranch" => checkout.branch().is_some_and(|it| matches(&format!("{pattern}{below}"), &it, Mode::empty())),
        "hasconfig" => pattern.strip_prefix("remote.*.url:").is_some_and(|pattern| {
            let settings = in_file(&checkout.common_dir.join("config"));
            let mut urls = settings.iter().filter(|setting| setting.section == "remote" && setting.name == "url");
            urls.any(|url| matches(pattern, &url.value, Mode::empty()))
        }),
        _ => false,
    }
}

/// A path as git writes it on every system.
pub(super) fn with_slashes(path: &str) -> String {
    path.replace(std::path::MAIN_SEPARATOR, "/")
}
