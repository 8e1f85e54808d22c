//! Which git settings can start no program, and which hold a secret.

use crate::repo::config::Setting;

/// By section, the settings that can neither name a program nor point git at other files.
const HARMLESS: &[(&str, &str)] = &[
    ("author", "name email"),
    ("branch", "remote pushremote merge rebase description sort autosetupmerge autosetuprebase vscode-merge-base"),
    ("color", "ui branch diff status"),
    ("commit", "gpgsign verbose cleanup"),
    ("committer", "name email"),
    (
        "core",
        "repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode symlinks autocrlf eol \
         safecrlf longpaths quotepath abbrev whitespace sparsecheckout sparsecheckoutcone untrackedcache splitindex",
    ),
    ("diff", "algorithm renames colormoved"),
    ("extensions", "objectformat refstorage worktreeconfig relativeworktrees"),
    ("fetch", "prune prunetags"),
    ("gc", "auto"),
    ("index", "sparse version"),
    ("init", "defaultbranch"),
    ("lfs", "repositoryformatversion"),
    ("maintenance", "auto"),
    ("merge", "ff conflictstyle"),
    ("pull", "rebase ff"),
    ("push", "default autosetupremote followtags"),
    ("rebase", "autostash autosquash updaterefs"),
    ("remote", "url fetch tagopt prune promisor partialclonefilter pushdefault gh-resolved"),
    ("rerere", "enabled"),
    ("submodule", "url active branch"),
    ("tag", "gpgsign sort"),
    ("user", "name email"),
];
/// Sections that are about signing in or signing.
const SECRET_SECTIONS: &[&str] = &["credential", "gpg", "imap", "sendemail"];
const SECRET_WORDS: &[&str] = &["token", "pass", "secret", "credential", "cookie", "extraheader", "oauth", "sslcert"];

pub(super) fn is_harmless(setting: &Setting) -> bool {
    let lists = |(section, names): &(&str, &str)| {
        *section == setting.section && names.split(' ').any(|name| name == setting.name)
    };
    // Git takes `helper::address` and `helper://address` as the name of a program, wherever it expects a remote.
    let is_remote = ["url", "remote", "pushremote", "pushdefault"].contains(&setting.name.as_str());
    HARMLESS.iter().any(lists) && (!is_remote || is_plain_address(&setting.value))
}

/// Those that can start no program, without their secrets.
pub(in crate::repo) fn harmless_settings(mut settings: Vec<Setting>) -> Vec<Setting> {
    settings.retain(is_harmless);
    for_worker(settings)
}

fn is_plain_address(address: &str) -> bool {
    match address.split_once("://") {
        Some((scheme, _)) => ["https", "http", "ssh", "git", "file"].contains(&scheme),
        None => !address.contains("::") && !address.starts_with('-'),
    }
}

/// The settings as a worker may see them: with no secret, and nothing that needs a key or a daemon of the user's.
pub(super) fn for_worker(settings: Vec<Setting>) -> Vec<Setting> {
    let mut shown = Vec::new();
    for mut setting in settings {
        let needs_the_user = ["gpgsign", "forcesignannotated", "showsignature", "fsmonitor", "sshcommand"];
        if is_secret(&setting) || needs_the_user.contains(&setting.name.as_str()) {
            continue;
        }
        setting.value = without_passwords(&setting.value);
        shown.push(setting);
    }
    shown
}

fn is_secret(setting: &Setting) -> bool {
    let Setting { section, subsection, name, value } = setting;
    let value = value.to_ascii_lowercase();
    let has_secret_name = SECRET_WORDS.iter().any(|word| name.contains(word))
        || ["key", "auth", "pwd"].iter().any(|ending| name.ends_with(ending));
    SECRET_SECTIONS.contains(&section.as_str())
        || (has_secret_name && section != "alias")
        || subsection.as_ref().is_some_and(|it| without_passwords(it) != *it)
        || ["authorization:", "token=", "token:", "password="].iter().any(|sign| value.contains(sign))
}

/// Takes the sign-in out of each URL. Over HTTP the user name goes too, as it is often a token.
pub(super) fn without_passwords(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut clean = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_ssh = clean.ends_with("ssh");
        clean += "://";
        let host_ends = piece.find(|letter: char| letter == '/' || letter.is_whitespace()).unwrap_or(piece.len());
        match piece[..host_ends].rfind('@') {
            Some(at) if !is_ssh || piece[..at].contains(':') => clean += &piece[at + 1..],
            _ => clean += piece,
        }
    }
    // A proxy may be given as `user:password@host`, with no scheme.
    match clean.split_once('@') {
        Some((sign_in, host)) if sign_in.contains(':') && !sign_in.contains(['/', ' ', '\n']) => host.to_owned(),
        _ => clean,
    }
}
