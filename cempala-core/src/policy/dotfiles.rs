//! Finds where the user really keeps the files that shells, git and editors run as they start.

use camino::{Utf8Path, Utf8PathBuf};

use crate::{Options, files, repo};

/// Below home. They are also read, for the files that they load.
const SHELL_FILES: &[&str] = &[
    ".profile",
    ".bash_profile",
    ".bash_login",
    ".bash_logout",
    ".bash_aliases",
    ".bashrc",
    ".zshenv",
    ".zprofile",
    ".zshrc",
    ".zlogin",
    ".kshrc",
    ".cshrc",
    ".tcshrc",
    ".xprofile",
    ".xinitrc",
    ".config/fish/config.fish",
];

/// Below home. A link further up, as at `.config`, is found through these too.
const OTHER_PATHS: &[&str] = &[
    "bin",
    ".local/bin",
    ".cargo/bin",
    ".cargo/config.toml",
    ".rustup",
    ".nvm",
    ".pyenv",
    ".oh-my-zsh",
    ".vim",
    ".vimrc",
    ".emacs",
    ".emacs.d",
    ".tmux.conf",
    ".config/autostart",
    ".config/environment.d",
    ".config/fish",
    ".config/fish/conf.d",
    ".config/nushell",
    ".config/nvim",
    ".config/nvim/init.lua",
    ".config/nvim/init.vim",
    ".config/powershell",
    ".config/systemd/user",
    ".config/tmux",
    ".config/zsh",
];

pub(super) struct Dotfile {
    /// The file or folder, with its links resolved.
    pub target: Utf8PathBuf,
    /// What links to it or loads it.
    pub used_by: String,
}

/// `home` is resolved.
pub(super) fn find(home: &Utf8Path, options: &Options) -> Vec<Dotfile> {
    let mut shell_files: Vec<_> = SHELL_FILES.iter().map(|name| home.join(name)).collect();
    if let Some(folder) = options.var("ZDOTDIR") {
        let zsh_files = SHELL_FILES.iter().filter(|name| name.starts_with(".z"));
        shell_files.extend(zsh_files.map(|name| options.expand(folder, home).join(name)));
    }
    shell_files.retain(|file| file.is_file());

    let mut dotfiles = Vec::new();
    let mut add = |path: &Utf8Path, used_by: &str| {
        if path.exists() {
            dotfiles.push(Dotfile { target: files::resolve(path), used_by: used_by.to_owned() });
        }
    };
    for file in shell_files {
        let script = files::read_text(&file).unwrap_or_default();
        for loaded in script.lines().flat_map(|line| loaded_by(line, home)) {
            add(&loaded, file.as_str());
        }
        add(&file, file.as_str());
    }
    for name in OTHER_PATHS {
        let path = home.join(name);
        add(&path, path.as_str());
    }
    for path in repo::users_git_paths(options) {
        add(&path, "your git config");
    }
    dotfiles
}

/// The files that a line of a shell script loads with `source` or `.`, where it names them in full.
fn loaded_by(line: &str, home: &Utf8Path) -> Vec<Utf8PathBuf> {
    let line = line.trim_start();
    if line.starts_with('#') || line.starts_with("alias ") {
        return Vec::new();
    }
    let mut loaded = Vec::new();
    let mut rest = line;
    while let Some((word, after)) = rest.split_once(char::is_whitespace) {
        rest = after.trim_start();
        if !["source", ".", "\\."].contains(&word) {
            continue;
        }
        let written = first_word(rest);
        let below_home = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|start| written.strip_prefix(start));
        let path = below_home.map_or_else(|| Utf8PathBuf::from(&written), |below| home.join(below));
        // A project whose virtual environment is always active is still an ordinary project.
        if path.has_root() && path.file_stem() != Some("activate") {
            loaded.push(path);
        }
    }
    loaded
}

/// As a shell would split it off, without its quotes.
fn first_word(text: &str) -> String {
    let mut word = String::new();
    let mut is_quoted = false;
    for letter in text.chars() {
        match letter {
            '"' | '\'' => is_quoted = !is_quoted,
            ' ' | '\t' | ';' if !is_quoted => break,
            _ => word.push(letter),
        }
    }
    word
}
