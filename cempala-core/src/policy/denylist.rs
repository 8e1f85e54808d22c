//! The places that no run may use or read. Config can add to them and never take one away.

use camino::{Utf8Path, Utf8PathBuf};

use crate::config::Config;
use crate::{Options, agents, files, notebook_file};

/// Relative to home.
const CREDENTIALS: &[&str] = &[
    ".ssh",
    ".aws",
    ".azure",
    ".gnupg",
    ".docker",
    ".kube",
    ".oci",
    ".npmrc",
    ".netrc",
    ".pypirc",
    ".pgpass",
    ".git-credentials",
    ".password-store",
    ".vault-token",
    ".terraform.d/credentials.tfrc.json",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".config/anthropic",
    ".config/gh",
    ".config/glab-cli",
    ".config/gcloud",
    ".config/git/credentials",
];

#[cfg(not(any(target_os = "macos", windows)))]
const BROWSERS_AND_KEYCHAINS: &[&str] = &[
    ".mozilla",
    ".config/mozilla",
    ".config/google-chrome",
    ".config/chromium",
    ".config/BraveSoftware",
    ".config/microsoft-edge",
    ".local/share/keyrings",
    ".local/share/kwalletd",
    "snap/firefox",
    "snap/chromium",
];

#[cfg(target_os = "macos")]
const BROWSERS_AND_KEYCHAINS: &[&str] = &[
    "Library/Keychains",
    "Library/Cookies",
    "Library/Safari",
    "Library/Application Support/Google/Chrome",
    "Library/Application Support/Chromium",
    "Library/Application Support/Firefox",
    "Library/Application Support/BraveSoftware",
    "Library/Application Support/Microsoft Edge",
];

#[cfg(windows)]
const BROWSERS_AND_KEYCHAINS: &[&str] = &[
    "_netrc",
    "AppData/Local/Google/Chrome/User Data",
    "AppData/Local/Microsoft/Edge/User Data",
    "AppData/Local/BraveSoftware",
    "AppData/Local/Microsoft/Credentials",
    "AppData/Roaming/Mozilla/Firefox",
    "AppData/Roaming/Microsoft/Credentials",
    "AppData/Roaming/Microsoft/Protect",
    "AppData/Roaming/GitHub CLI",
    "AppData/Roaming/gcloud",
];

/// Folders inside an agent's own where it keeps worktrees, which are ordinary projects.
pub(super) const WORKTREE_FOLDERS: [&str; 2] = ["worktrees", "worktree"];

/// A variable, and the folder below home that it moves.
const MOVES: &[(&str, &str)] = &[
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("GNUPGHOME", ".gnupg"),
    ("DOCKER_CONFIG", ".docker"),
    ("GH_CONFIG_DIR", ".config/gh"),
    ("CARGO_HOME", ".cargo"),
];

/// Each root both as it is named and with its symlinks resolved.
pub(crate) struct Denylist {
    /// The agents' own folders come first.
    roots: Vec<Utf8PathBuf>,
    agents_own: usize,
    home: Utf8PathBuf,
}

impl Denylist {
    pub fn new(options: &Options, config: &Config) -> Self {
        let home = files::resolve(&options.home);
        let movers = MOVES.iter().copied().chain(agents::of_every_agent(|profile| profile.moved_by));
        let moves: Vec<_> = movers.filter_map(|(name, folder)| Some((options.var(name)?, folder))).collect();
        let add = |roots: &mut Vec<Utf8PathBuf>, root: Utf8PathBuf| {
            let real = Some(files::resolve(&root)).filter(|real| *real != root);
            roots.extend([root].into_iter().chain(real));
        };
        let add_below_home = |roots: &mut Vec<Utf8PathBuf>, names: &[&str]| {
            for name in names {
                if has_no_link(&home, name) {
                    roots.push(home.join(name))
                } else {
                    add(roots, home.join(name))
                }
                for (to, from) in &moves {
                    if let Ok(rest) = Utf8Path::new(name).strip_prefix(from) {
                        add(roots, options.expand(Utf8Path::new(to).join(rest).as_str(), &home));
                    }
                }
            }
        };
        let mut roots = Vec::with_capacity(64);
        add_below_home(&mut roots, &Vec::from_iter(agents::of_every_agent(|profile| profile.own_paths)));
        config.agents.own_folders().for_each(|folder| add(&mut roots, folder.clone()));
        let agents_own = roots.len();
        for names in [CREDENTIALS, BROWSERS_AND_KEYCHAINS, &[".cempala"]] {
            add_below_home(&mut roots, names);
        }
        let moved_state =
            notebook_file::with_side_files(&config.db_path).into_iter().chain([config.output_dir.clone()]);
        let moved_state = moved_state.filter(|path| !path.starts_with(&options.state_dir));
        for root in moved_state.chain([options.state_dir.clone()]).chain(config.denylist.iter().cloned()) {
            if !roots[agents_own..].contains(&root) {
                add(&mut roots, root);
            }
        }
        Self { roots, agents_own, home }
    }

    /// Home with its symlinks resolved.
    pub fn home(&self) -> &Utf8Path {
        &self.home
    }

    pub fn roots(&self) -> &[Utf8PathBuf] {
        &self.roots
    }

    /// The root that `path` is, or lies inside.
    pub fn root_above(&self, path: &Utf8Path) -> Option<&Utf8Path> {
        let is_agents_worktree = |root: &Utf8Path| {
            let mut below = path.iter().skip(root.iter().count());
            below.next().is_some_and(|name| WORKTREE_FOLDERS.contains(&name)) && below.next().is_some()
        };
        let mut above = self.roots.iter().enumerate().filter(|(_, root)| files::contains(root, path));
        above
            .find(|(index, root)| *index >= self.agents_own || !is_agents_worktree(root))
            .map(|(_, root)| root.as_path())
    }

    /// A root that lies inside `path`.
    pub fn root_below(&self, path: &Utf8Path) -> Option<&Utf8Path> {
        self.roots.iter().rev().find(|root| files::contains(path, root)).map(Utf8PathBuf::as_path)
    }
}

/// The roots that are denied whatever the config says.
pub(crate) fn always_denied(options: &Options) -> Vec<Utf8PathBuf> {
    Denylist::new(options, &Config::defaults(options)).roots
}

/// Cheaper than resolving, since most roots do not exist.
fn has_no_link(home: &Utf8Path, below: &str) -> bool {
    let mut path = home.to_owned();
    for name in below.split('/') {
        path.push(name);
        match path.symlink_metadata() {
            Ok(found) if found.is_symlink() => return false,
            Ok(_) => {}
            Err(_) => break,
        }
    }
    true
}
