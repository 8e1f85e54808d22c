//! Where a scan looks, and by which rules.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};

use super::Checkout;
use super::ignore::Rules;
use super::index::Index;
use super::listing::Tree;
use super::scan::{Folder, MAX_TIME, Reach, Scan};
use super::settings::Settings;
use super::stamp::since_1970;
use crate::Options;
use crate::files::resolve;

/// Scans one folder, before a run and after it. The rules that a worker could edit unseen are read only before.
pub(crate) struct Scanner {
    /// Where the scan's paths start: the top of the checkout, or else the folder itself.
    pub root: Utf8PathBuf,
    pub folder: Utf8PathBuf,
    /// `None` outside a repository, and in a folder that its repository wholly ignores.
    pub checkout: Option<Checkout>,
    pub opened_at: Duration,
    options: Options,
    settings: Settings,
    user_rules: Rules,
    start: Folder,
}

impl Scanner {
    pub(crate) fn of(folder: &Utf8Path, options: &Options) -> Self {
        let folder = resolve(folder);
        Self::in_checkout(&folder, options).unwrap_or_else(|| Self::on_its_own(&folder, options))
    }

    /// The same folder with no repository's rules.
    pub(crate) fn on_its_own(folder: &Utf8Path, options: &Options) -> Self {
        let start = Folder {
            prefix: Default::default(),
            rules: Rules::default(),
            is_ignored: false,
            is_small: false,
            is_in_repository: false,
            index: Arc::default(),
            root_len: 0,
        };
        Self {
            root: folder.to_owned(),
            folder: folder.to_owned(),
            checkout: None,
            opened_at: since_1970(SystemTime::now()),
            options: options.clone(),
            settings: Settings { excludes_file: None, ignore_case: false, sha256: false },
            user_rules: Rules::default(),
            start,
        }
    }

    fn in_checkout(folder: &Utf8Path, options: &Options) -> Option<Self> {
        let scanner = Self::within(Checkout::find(folder)?, folder, options)?;
        let path = scanner.start.prefix.as_encoded_bytes().strip_suffix(b"/").unwrap_or_default();
        let is_wholly_ignored = scanner.start.is_ignored && !scanner.start.index.tracks_folder(path);
        (!is_wholly_ignored).then_some(scanner)
    }

    /// `None` if `checkout` does not hold `folder`.
    pub(crate) fn within(checkout: Checkout, folder: &Utf8Path, options: &Options) -> Option<Self> {
        let settings = Settings::of(&checkout, options);
        let mut user_rules = Rules::default();
        if let Some(file) = &settings.excludes_file {
            user_rules = user_rules.with_file(file.as_ref(), 0);
        }
        let mut rules = user_rules.with_file(checkout.common_dir.join("info/exclude").as_ref(), 0);
        let mut prefix = String::new();
        let mut is_ignored = false;
        for name in folder.strip_prefix(&checkout.root).ok()? {
            rules = rules.with_gitignore(checkout.root.join(&prefix).as_ref(), prefix.len());
            prefix += name;
            is_ignored |= rules.ignore(prefix.as_bytes(), true, settings.ignore_case, Instant::now() + MAX_TIME);
            prefix.push('/');
        }
        let start = Folder {
            prefix: prefix.into(),
            rules,
            is_ignored,
            is_small: false,
            is_in_repository: true,
            index: Arc::new(Index::read(&checkout.git_dir, settings.sha256)),
            root_len: 0,
        };
        Some(Self {
            root: checkout.root.clone(),
            folder: folder.to_owned(),
            checkout: Some(checkout),
            opened_at: since_1970(SystemTime::now()),
            options: options.clone(),
            settings,
            user_rules,
            start,
        })
    }

    pub(crate) fn tracked_files(&self) -> usize {
        self.start.index.len()
    }

    /// Reads git's index again if it has been written since.
    pub(crate) fn refresh(&mut self) {
        if let Some(Checkout { git_dir, .. }) = &self.checkout
            && !self.start.index.is_current(git_dir)
        {
            self.start.index = Arc::new(Index::read(git_dir, self.settings.sha256));
        }
    }

    /// What `earlier` holds stays in view, whatever the rules now say.
    pub(crate) fn scan(&self, earlier: &Tree) -> Result<Tree, String> {
        self.scan_with(Reach::AllButBulk, earlier)
    }

    pub(super) fn scan_with(&self, reach: Reach, earlier: &Tree) -> Result<Tree, String> {
        let Self { root, options, settings, user_rules, start, .. } = self;
        let deadline = Instant::now() + MAX_TIME;
        Scan { reach, root, options, ignore_case: settings.ignore_case, user_rules, earlier, deadline }
            .run(start.clone())
    }
}
