//! The few git settings that a scan needs, read without starting git.

use camino::{Utf8Path, Utf8PathBuf};

use super::{Checkout, read};
use crate::Options;

/// Config files can include each other in circles.
const MAX_INCLUDES: u32 = 32;

#[derive(Default)]
pub(super) struct Settings {
    pub excludes_file: Option<Utf8PathBuf>,
    pub ignore_case: bool,
    pub sha256: bool,
    includes: u32,
}

impl Settings {
    /// The user's settings, then the repository's. `includeIf` is not followed.
    pub(super) fn of(checkout: &Checkout, options: &Options) -> Self {
        let xdg = options.folder("XDG_CONFIG_HOME", ".config");
        let mut files = match options.var("GIT_CONFIG_GLOBAL") {
            Some(file) => vec![file.into()],
            None => vec![xdg.join("git/config"), options.home.join(".gitconfig")],
        };
        files.push(checkout.common_dir.join("config"));
        let mut settings = Self { excludes_file: Some(xdg.join("git/ignore")), ..Self::default() };
        for file in files {
            settings.read(&file, &checkout.root, options);
        }
        settings
    }

    fn read(&mut self, file: &Utf8Path, root: &Utf8Path, options: &Options) {
        let mut section = String::new();
        for mut line in read::text(file).unwrap_or_default().lines() {
            if let Some((name, rest)) = line.trim_start().strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                (section, line) = (name.to_ascii_lowercase(), rest);
            }
            let line = unquote(line);
            let (key, value) = line.split_once('=').unwrap_or((&line, "true"));
            let value = value.trim();
            match (section.as_str(), key.trim().to_ascii_lowercase().as_str()) {
                ("core", "excludesfile") => self.excludes_file = Some(options.expand(value, root)),
                ("core", "ignorecase") => {
                    self.ignore_case = ["true", "yes", "on", "1"].iter().any(|word| value.eq_ignore_ascii_case(word));
                }
                ("extensions", "objectformat") => self.sha256 = value == "sha256",
                ("include", "path") if self.includes < MAX_INCLUDES => {
                    self.includes += 1;
                    self.read(&options.expand(value, file.parent().unwrap_or(root)), root, options);
                }
                _ => {}
            }
        }
    }
}

/// A line without its comment, quotes and escapes.
fn unquote(line: &str) -> String {
    let (mut plain, mut quoted, mut letters) = (String::new(), false, line.chars());
    while let Some(letter) = letters.next() {
        match letter {
            '"' => quoted = !quoted,
            '#' | ';' if !quoted => break,
            '\\' => plain.extend(letters.next()),
            _ => plain.push(letter),
        }
    }
    plain
}
