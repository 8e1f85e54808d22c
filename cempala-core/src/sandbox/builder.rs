//! Plans a sandbox: what each of its two layers sees, and the scripts that lead from the outer into the inner.

mod environment;
mod limits;
mod scripts;
mod shells;
mod views;

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};

use super::helper::{self, Helper};
use super::launch::Launch;
use super::layers::{File, Layers};
use super::setup::Setup;
use super::view::Content;
use super::{Mechanism, Policy, View};
use crate::written::Written;
use crate::{Options, files};

/// A sandbox in the planning. Nothing is written or started until its [`Setup`] is applied.
pub(crate) struct Sandbox {
    launch: Launch,
    helper: Helper,
    files: Vec<File>,
    scripts: Vec<Script>,
    /// The shell that runs those, as the program sees it.
    interpreter: Utf8PathBuf,
    /// The user's home, resolved.
    home: Utf8PathBuf,
    /// The run's temporary folder, as the host sees it.
    temporary: Utf8PathBuf,
    /// What the program's environment is given.
    program_variables: BTreeMap<String, String>,
    /// The folders of the PATH that no worker could have written.
    trusted_path: Vec<Utf8PathBuf>,
    pub notes: Vec<String>,
}

/// A shell script without its `#!` line, as the interpreter is known only at the end.
struct Script {
    path: Utf8PathBuf,
    body: String,
}

/// A command that starts a program in its sandbox.
pub(crate) struct Confined {
    pub words: Vec<String>,
    /// To be laid over the program's environment.
    pub variables: BTreeMap<String, String>,
    pub setup: Setup,
}

impl Sandbox {
    /// `run_folder` is private to the run. `path` is the PATH that its commands are to have.
    pub fn new(
        mechanism: Mechanism,
        policy: Policy,
        run_folder: &Utf8Path,
        path: &[Utf8PathBuf],
        helper: Helper,
        options: &Options,
    ) -> Self {
        let written = Written::load(options).and(policy.writable.iter().map(Utf8PathBuf::as_path));
        let trusted_path: Vec<_> = path.iter().filter(|folder| !written.covers(folder)).cloned().collect();
        let folder = Setup::folder(run_folder);
        let temporary = match mechanism {
            Mechanism::Namespaces => folder.join("tmp"),
            // Commands see its true path, which must be short enough for a socket's.
            Mechanism::Landlock => files::short_temporary_name(options.var("TMPDIR"), &policy.cwd),
        };
        let bash = trusted_path.iter().map(|folder| folder.join("bash")).find(|file| file.is_file());
        let launch = Launch {
            mechanism,
            allowed_sockets: limits::allowed_sockets(mechanism, policy.allow_network),
            policy,
            folder,
            program: Vec::new(),
            program_view: View::default(),
            commands: View::default(),
            variables: BTreeMap::new(),
            shell: bash.unwrap_or_else(|| "/bin/sh".into()),
            outside: Vec::new(),
        };
        let mut sandbox = Self {
            launch,
            helper,
            files: Vec::new(),
            scripts: Vec::new(),
            interpreter: "/bin/sh".into(),
            home: files::resolve(&options.home),
            temporary,
            program_variables: BTreeMap::new(),
            trusted_path,
            notes: Vec::new(),
        };
        sandbox.show_system(options);
        sandbox.show_toolchains(&written, options);
        sandbox.show_project();
        sandbox.set_variables(path, options);
        sandbox.wrap_git();
        sandbox.notes.extend(limits::note(mechanism, sandbox.launch.allowed_sockets));
        sandbox
    }

    pub fn mechanism(&self) -> Mechanism {
        self.launch.mechanism
    }

    /// The shell that commands run in.
    pub fn shell(&self) -> &Utf8Path {
        &self.launch.shell
    }

    /// The temporary folder, as both layers see it.
    pub fn temporary_folder(&self) -> &Utf8Path {
        match self.launch.mechanism {
            Mechanism::Namespaces => "/tmp".into(),
            Mechanism::Landlock => &self.temporary,
        }
    }

    pub fn temporary_folder_on_host(&self) -> &Utf8Path {
        &self.temporary
    }

    /// The folder that is home to the program, as the host sees it. It is thrown away after the run.
    pub fn program_home(&self) -> Utf8PathBuf {
        Layers::program_home(&self.launch.folder)
    }

    /// Ends the planning. `program` is the command to start in the outer layer.
    pub fn confine(mut self, program: Vec<String>, options: &Options) -> Confined {
        let folder = self.launch.folder.clone();
        for needed in self.helper.needs() {
            self.launch.program_view.show(&needed);
        }
        // These do not exist yet.
        for own in [self.scripts_folder(), self.launch.sockets_folder()] {
            self.launch.program_view.add(&own, Content::ReadOnly(own.clone()));
        }
        for Script { path, body } in self.scripts {
            self.files.push(File::script(path, format!("#!{}\n{body}\n", self.interpreter)));
        }
        self.launch.program = program;
        let layers = Layers { launch: self.launch, files: self.files, home: self.home, temporary: self.temporary };
        Confined {
            words: self.helper.words(helper::LAUNCH, &folder),
            variables: self.program_variables,
            setup: Setup::for_layers(layers, options),
        }
    }
}
