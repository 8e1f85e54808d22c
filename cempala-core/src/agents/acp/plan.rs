//! The part of a launch that is the same for every agent which speaks the protocol.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::terms::{TemporaryFolder, Terms};
use super::{Dialect, WorkRequest, message};
use crate::agents::cloud::Cloud;
use crate::agents::instructions::{Imports, Instructions};
use crate::agents::staging::RunFile;
use crate::agents::{Draft, settings};
use crate::files;
use crate::sandbox::{Mechanism, Sandbox, View};

/// It comes last before the prompt, which the CLIs would take for a command of theirs if it began with `/`.
const LEAD_IN: &str = "The task:\n";
const INSTRUCTIONS_ROOM: usize = 256 << 10;

/// An agent's folder fills in `draft` through this, and then calls [`Self::finish`].
pub(in crate::agents) struct Plan<'a, 'b> {
    pub draft: &'a mut Draft<'b>,
    pub sandbox: Option<&'a mut Sandbox>,
    /// The folder that the CLI is told to work in.
    pub session_folder: Utf8PathBuf,
    /// What the CLI is shown and its commands are not.
    private: Vec<Utf8PathBuf>,
}

impl<'a, 'b> Plan<'a, 'b> {
    /// Leads every shell that the CLI starts into the commands' sandbox.
    pub fn new(draft: &'a mut Draft<'b>, mut sandbox: Option<&'a mut Sandbox>) -> Self {
        if let Some(sandbox) = &mut sandbox {
            let real_shell = sandbox.wrap_shells();
            // In the wrapper, the CLI itself would have no way to its model.
            if draft.cli.is_shell_script() {
                draft.program.insert(0, real_shell.into());
            }
        }
        let private = vec![draft.spec.run_dir.to_owned()];
        Self { session_folder: draft.spec.cwd.to_owned(), draft, sandbox, private }
    }

    /// Sets a variable for the CLI alone.
    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.draft.env.set(name, value);
        if let Some(sandbox) = &mut self.sandbox {
            sandbox.restore_command_variable(name, self.draft.options);
        }
    }

    /// Has Node run a script before the CLI's own code.
    pub fn preload_in_node(&mut self, name: &str, script: String) {
        let file = self.draft.staging.add(name, RunFile::Text(script));
        let others = self.draft.env.get("NODE_OPTIONS").unwrap_or_default();
        // Node reads a quoted word there much as JSON does.
        let options = format!("{others} --require {}", json!(file));
        self.set_variable("NODE_OPTIONS", options.trim_start());
    }

    /// Lets the CLI alone read something of the user's, if that exists.
    pub fn show(&mut self, path: &Utf8Path) {
        self.private.push(files::resolve(path));
        if let Some(sandbox) = &mut self.sandbox {
            sandbox.program_view().show(path);
        }
    }

    /// Lets the CLI alone change a file or folder of its own. What does not exist is made as a folder.
    pub fn show_writable(&mut self, path: &Utf8Path) {
        let real = files::resolve(path);
        if !real.exists() {
            self.draft.staging.add_at(real.clone(), RunFile::Folder);
        }
        if let Some(sandbox) = &mut self.sandbox {
            sandbox.program_view().replace_writable(path, &real);
        }
        self.private.push(real);
    }

    /// Lets the CLI alone reach the desktop's keyring, where it may keep its sign-in.
    pub fn show_keyring(&mut self) {
        let address = self.draft.options.var("DBUS_SESSION_BUS_ADDRESS");
        let named = address.and_then(|address| address.strip_prefix("unix:path=")?.split(',').next());
        let usual = self.draft.options.var("XDG_RUNTIME_DIR").map(|folder| Utf8Path::new(folder).join("bus"));
        if let Some(socket) = named.map(Utf8PathBuf::from).or(usual) {
            self.show(&socket);
        }
    }

    pub fn show_cloud(&mut self, cloud: Cloud) {
        if let Some(sandbox) = &mut self.sandbox {
            self.private.extend(cloud.show_to_cli(self.draft, sandbox).iter().map(|path| files::resolve(path)));
        }
    }

    /// What exists of these names in the task's folder and those above it, but for what the user keeps in home.
    pub fn project_files(&self, names: &[&str]) -> Vec<Utf8PathBuf> {
        let home = files::resolve(&self.draft.options.home);
        let folders = self.draft.spec.cwd.ancestors().take_while(|folder| *folder != home);
        folders
            .flat_map(|folder| names.iter().map(move |name| folder.join(name)))
            .filter(|path| path.exists())
            .collect()
    }

    /// Has the CLI see these files and folders as empty, and gives whether it could. That takes mounts.
    ///
    /// Commands see them as they are, so that git reports no change, but read-only: removing one would remove its mask.
    pub fn mask(&mut self, paths: &[Utf8PathBuf]) -> bool {
        let real: Vec<_> = paths.iter().map(|path| files::resolve(path)).collect();
        let holds_the_task = real.iter().any(|path| self.draft.spec.cwd.starts_with(path));
        match &mut self.sandbox {
            Some(sandbox) if sandbox.mechanism() == Mechanism::Namespaces && !holds_the_task => {
                for path in &real {
                    sandbox.deny_writing(path);
                    sandbox.program_view().hide_wholly(path);
                }
                true
            }
            _ => paths.is_empty(),
        }
    }

    /// Puts the project's instruction files in the briefing, for a CLI that will not read them itself.
    pub fn pass_on_instructions(&mut self, names: &[&str]) {
        let mut all = Instructions::new(self.draft, INSTRUCTIONS_ROOM);
        for folder in self.draft.run_paths.folders_down() {
            for name in names {
                all.add_found(&folder.join(name), Imports::Ignore);
            }
        }
        self.draft.briefing = all.finish().unwrap_or_default();
    }

    /// For a CLI that was told to distrust the project, as `name` could not be masked, and so starts no server.
    pub fn go_without_server(&mut self, name: &str) {
        if self.draft.server.take().is_some() {
            self.draft.notes.push(format!(
                "The agent had none of Cempala's tools: here it can be kept from the project's {name} only by keeping \
                 it from every MCP server."
            ));
        }
    }

    /// The worker's Cempala server as most CLIs' configs spell one, for a CLI that takes none from its client.
    pub fn take_server(&mut self) -> Option<Value> {
        let command = self.draft.server.take()?;
        Some(json!({"command": command, "args": [], "env": self.draft.worker_variables()}))
    }

    /// Takes the model, for a CLI that has a flag for one. Any other is asked for it once it has a session.
    pub fn add_model(&mut self, flag: &str) {
        self.draft.add_model(flag);
        self.draft.model = None;
    }

    pub fn finish(mut self, dialect: &Dialect) {
        let servers = self.take_server().map(|server| {
            let env = settings::members(&server["env"]).map(|(name, value)| json!({"name": name, "value": value}));
            json!({"name": "cempala", "command": server["command"], "args": [], "env": env.collect::<Vec<_>>()})
        });
        self.note_exposed_sign_in();
        let terms = self.terms();
        let draft = self.draft;
        let lead_in = format!("{}\n\n{LEAD_IN}", draft.briefing);
        let texts = [lead_in.trim_start(), draft.spec.prompt].map(|text| json!({"type": "text", "text": text}));
        let images = draft.take_images().iter();
        let images = images.map(|image| json!({"type": "image", "mimeType": image.media_type(), "data": image.base64}));
        let prompt = texts.into_iter().chain(images).collect();
        draft.work_request = Some(WorkRequest {
            cwd: self.session_folder,
            conversation: draft.spec.conversation.map(str::to_owned),
            servers: servers.into_iter().collect(),
            model: draft.model.take(),
            prompt,
            terms,
        });
        draft.stdin = greeting(dialect);
    }

    /// Its file tools may search any folder of the run's, and do not always ask first.
    fn note_exposed_sign_in(&mut self) {
        let policy = &self.draft.policy;
        let is_exposed =
            |path: &&Utf8PathBuf| policy.readable.iter().chain(&policy.writable).any(|it| path.starts_with(it));
        if self.sandbox.is_some()
            && let Some(path) = self.private.iter().find(is_exposed)
        {
            self.draft.weaken(format!(
                "The agent's own {path} lies in a folder of the run's, where its file tools can read it."
            ));
        }
    }

    fn terms(&mut self) -> Terms {
        let policy = self.draft.policy.clone();
        let private = std::mem::take(&mut self.private);
        let Some(sandbox) = &mut self.sandbox else {
            let mut visible = View::default();
            policy.readable.iter().chain(&policy.writable).for_each(|path| visible.show(path));
            // A task's folder can lie in a denied root, as an agent's worktree does.
            for root in policy.hidden.iter().filter(|root| !policy.cwd.starts_with(root)) {
                visible.hide(root);
            }
            return Terms { policy, visible, private, temporary: None };
        };
        let temporary = TemporaryFolder {
            inside: sandbox.temporary_folder().to_owned(),
            on_host: sandbox.temporary_folder_on_host().to_owned(),
        };
        Terms { policy, visible: sandbox.commands_view().clone(), private, temporary: Some(temporary) }
    }
}

/// Cempala offers neither its files nor a terminal, as it would be using them outside the sandbox.
fn greeting(dialect: &Dialect) -> String {
    let mut capabilities = json!({"fs": {"readTextFile": false, "writeTextFile": false}, "terminal": false});
    settings::merge(&mut capabilities, json!({"_meta": (dialect.extensions)()}));
    let client = json!({"name": "cempala", "version": env!("CARGO_PKG_VERSION")});
    let params = json!({"protocolVersion": message::VERSION, "clientCapabilities": capabilities, "clientInfo": client});
    message::request(message::FIRST_ID, "initialize", params)
}
