//! A private stand-in for a CLI's own folder, whose hooks, servers and allow rules no flag switches off.
//!
//! It has links to the user's sign-in and sessions, and copies of their settings. It is deleted after the run.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::Plan;
use crate::agents::staging::RunFile;
use crate::agents::{Draft, Unavailable, settings};

pub(in crate::agents) struct PrivateHome {
    /// The user's own folder.
    own: Utf8PathBuf,
    private: Utf8PathBuf,
}

impl PrivateHome {
    /// `name` is where the stand-in lies in the run's private folder.
    pub fn new(plan: &mut Plan, own: Utf8PathBuf, name: &str) -> Self {
        let private = plan.draft.staging.private().join(name);
        plan.show_writable(&private);
        Self { own, private }
    }

    pub fn path(&self) -> &Utf8Path {
        &self.private
    }

    /// The path of a file in the user's own folder.
    pub fn own(&self, name: &str) -> Utf8PathBuf {
        self.own.join(name)
    }

    /// One of the user's JSON files. An absent one is an empty object.
    pub fn read_settings(&self, name: &str) -> Result<Value, Unavailable> {
        let read = settings::json(&self.own(name))?;
        Ok(if read.is_object() { read } else { Value::Object(Default::default()) })
    }

    pub fn write(&self, plan: &mut Plan, name: &str, text: String) {
        plan.draft.staging.add_at(self.private.join(name), RunFile::Text(text));
    }

    /// Lets the CLI read those of these files and folders that the user has.
    pub fn share(&self, plan: &mut Plan, names: &[&str]) {
        for name in names.iter().filter(|name| self.own(name).exists()) {
            plan.show(&self.own(name));
            self.link(plan, name);
        }
    }

    /// Lets it change them too, as when it renews its sign-in.
    pub fn share_writable(&self, plan: &mut Plan, names: &[&str]) {
        for name in names.iter().filter(|name| self.own(name).exists()) {
            self.keep_folder(plan, name);
        }
    }

    /// Has what the CLI writes in a folder, such as its sessions, go to the user's own.
    pub fn keep_folder(&self, plan: &mut Plan, name: &str) {
        plan.show_writable(&self.own(name));
        self.link(plan, name);
    }

    fn link(&self, plan: &mut Plan, name: &str) {
        plan.draft.staging.add_at(self.private.join(name), RunFile::Link(self.own(name)));
    }
}

/// Takes settings out of a file's, by their dotted names, and has a note name those that held anything of the user's.
pub(in crate::agents) fn set_aside(draft: &mut Draft, from: &mut Value, names: &[&str], file: &Utf8Path) {
    let mut missed = Vec::new();
    for name in names {
        let is_missed = match settings::take(from, name) {
            None | Some(Value::Null | Value::Bool(false)) => false,
            // A worker is given Cempala's server in any case.
            Some(Value::Object(members)) => members.keys().any(|name| name != "cempala"),
            Some(Value::Array(items)) => !items.is_empty(),
            Some(_) => true,
        };
        if is_missed {
            missed.push(name);
        }
    }
    draft.leave_out(missed, file);
}

/// How a project's settings file is treated. Each list holds dotted names.
pub(in crate::agents) struct ProjectSettings {
    /// Relative to the task's folder.
    pub file: &'static str,
    /// Harmless, so they replace the user's.
    pub choices: &'static [&'static str],
    /// Lists that add to the user's.
    pub denials: &'static [&'static str],
    /// Left out, with a note.
    pub code: &'static [&'static str],
}

/// Adds to the user's settings what the CLI would take from a project's file that it may not see.
pub(in crate::agents) fn take_from_project(
    draft: &mut Draft,
    config: &mut Value,
    terms: &ProjectSettings,
) -> Result<(), Unavailable> {
    let file = draft.spec.cwd.join(terms.file);
    if !draft.run_paths.may_read(&file) {
        return Ok(());
    }
    let mut project = settings::json(&file)?;
    set_aside(draft, &mut project, terms.code, &file);
    for name in terms.choices {
        settings::put(config, name, settings::take(&mut project, name).unwrap_or_default());
    }
    for name in terms.denials {
        let Some(added) = settings::take(&mut project, name) else { continue };
        let own = settings::take(config, name).unwrap_or_default();
        settings::put(config, name, settings::strings(&own).chain(settings::strings(&added)).collect());
    }
    Ok(())
}
