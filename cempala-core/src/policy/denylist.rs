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
    /// How many of the roots are the agents' own.
    agents_own: usize,
    home: Utf8PathBuf,
}

impl Denylist {
    pub fn new(options: &Options, config: &Config) -> Self {
        let home = files::resolve(&options.home);
        let mut list = Self { roots: Vec::new(), agents_own: 0, home };
        let moves = moves(options);

        for name in agents::of_every_agent(|profile| profile.own_paths) {
            list.add_below_home(name, &moves, options);
        }
        for folder in config.agents.own_folders() {
            list.add(folder.clone());
        }
        list.agents_own = list.roots.len();

        for name in [CREDENTIALS, BROWSERS_AND_KEYCHAINS, &[".cempala"]].concat() {
            list.add_below_home(name, &moves, options);
        }
        for root in state_paths(options, config).into_iter().chain(config.denylist.iter().cloned()) {
            if !list.roots[list.agents_own..].contains(&root) {
                list.add(root);
            }
        }
        list
    }

    fn add(&mut self, root: Utf8PathBuf) {
        let real = files::resolve(&root);
        let is_linked = real != root;
        self.roots.push(root);
        if is_linked {
            self.roots.push(real);
        }
    }

    /// Adds the usual place, and each place that a variable has moved it to.
    fn add_below_home(&mut self, name: &str, moves: &[Move], options: &Options) {
        let usual = self.home.join(name);
        if has_no_link(&self.home, name) {
            self.roots.push(usual);
        } else {
            self.add(usual);
        }
        for Move { from, to } in moves {
            if let Ok(rest) = Utf8Path::new(name).strip_prefix(from) {
                self.add(options.expand(Utf8Path::new(to).join(rest).as_str(), &self.home));
            }
        }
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
        let (agents_roots, other_roots) = self.roots.split_at(self.agents_own);
        let agents_root = agents_roots.iter().find(|root| files::contains(root, path) && !is_agents_worktree(root));
        let root = agents_root.or_else(|| other_roots.iter().find(|root| files::contains(root, path)))?;
        Some(root)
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

/// A folder below home, and where a variable has moved it.
struct Move<'a> {
    from: &'static str,
    to: &'a str,
}

fn moves(options: &Options) -> Vec<Move<'_>> {
    let variables = MOVES.iter().copied().chain(agents::of_every_agent(|profile| profile.moved_by));
    variables.filter_map(|(variable, from)| Some(Move { from, to: options.var(variable)? })).collect()
}

/// The state folder, and what the config keeps outside it.
fn state_paths(options: &Options, config: &Config) -> Vec<Utf8PathBuf> {
    let mut paths = Vec::from(notebook_file::with_side_files(&config.db_path));
    paths.push(config.output_dir.clone());
    paths.retain(|path| !path.starts_with(&options.state_dir));
    paths.push(options.state_dir.clone());
    paths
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
