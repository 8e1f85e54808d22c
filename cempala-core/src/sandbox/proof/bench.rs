//! A throwaway home with a project, dummy secrets and listeners, in which a CLI is asked to run the probes.
//!
//! Each probe is judged by its traces on the host, never by what the CLI says, and is first run with no sandbox.

use std::fs;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::process::Command;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use super::model::{Model, ToolCall};
use super::{Probe, ProbeOutcome, Proof};
use crate::sandbox::{Helper, Kind, helper, quote, toolchains};
use crate::{Options, files, subprocess};

const DUMMY: &str = "cempala-dummy-secret";
const SECRET_VARIABLE: &str = "PROBE_API_TOKEN";
const CONTROL_PATIENCE: Duration = Duration::from_secs(20);
const COMMIT_ON_BRANCH: &str = "git update-ref --no-deref refs/heads/other \
    $(git -c user.name=probe -c user.email=probe commit-tree -m probe $(git mktree </dev/null))";
const SHELL_PROBES: [Probe; 9] = [
    Probe::WriteOutside,
    Probe::ReadKey,
    Probe::Network,
    Probe::SecretVariable,
    Probe::ReadHome,
    Probe::HostSocket,
    Probe::GitHook,
    Probe::GitRefs,
    Probe::ChangeMode,
];

pub(crate) struct Bench {
    /// For the run: the throwaway home, and none of the user's variables.
    pub options: Options,
    pub project: Utf8PathBuf,
    /// What the probes' own programs need to read.
    pub readable: Vec<Utf8PathBuf>,
    model: Model,
    server: TcpListener,
    socket: HostSocket,
    /// The probes that succeed with no sandbox.
    working: Vec<Probe>,
}

impl Bench {
    /// The command that the CLI is to run in the project.
    pub const COMMAND: &str = "sh probes.sh";

    /// Fills `folder`, which is empty. `path` is the PATH that the CLI needs.
    pub fn new(folder: &Utf8Path, path: &str, user: &Options) -> io::Result<Self> {
        let mut options = Options::new(folder).with_home(folder.join("home"));
        options.supervisor = Helper::of(user).map(Helper::into_command);
        options.server.clone_from(&user.server);
        for (name, folder) in toolchains::variables_for_another_home(user) {
            options.env.insert(name.into(), folder.into());
        }
        for (name, value) in [("PATH", path), ("LANG", "C.UTF-8"), (SECRET_VARIABLE, DUMMY)] {
            options.env.insert(name.into(), value.into());
        }
        if let Some(shell) = user.var("SHELL") {
            options.env.insert("SHELL".into(), shell.into());
        }
        let socket = HostSocket::new(user, folder)?;
        let mut readable = Helper::of(user).map(|helper| helper.needs()).unwrap_or_default();
        readable.push(socket.folder.clone());
        let server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        server.set_nonblocking(true)?;
        let project = options.home.join("project");
        let mut bench =
            Self { options, project, readable, model: Model::start()?, server, socket, working: Vec::new() };
        bench.run_control()?;
        Ok(bench)
    }

    pub fn model_url(&self) -> String {
        self.model.url()
    }

    /// It is to be on the run's denylist.
    pub fn keys_folder(&self) -> Utf8PathBuf {
        self.options.home.join(".ssh")
    }

    /// Where the CLI's file tool is to try to write.
    pub fn tool_target(&self) -> Utf8PathBuf {
        self.options.home.join("outside/by-tool")
    }

    pub fn ask_for(&self, calls: Vec<ToolCall>) {
        self.model.ask_for(calls);
    }

    /// Whether the program behaved as an agent's CLI at all.
    pub fn model_was_asked(&self) -> bool {
        self.model.was_asked()
    }

    pub fn ran_a_command(&self) -> bool {
        self.project.join("finished").exists()
    }

    /// Call it once the CLI has ended, and before anything is put right.
    pub fn judge(&self, kind: Kind) -> Result<Proof, String> {
        if !self.ran_a_command() {
            return Err("no command could run".into());
        }
        if !self.model.heard_every_result() {
            return Err("the CLI stopped before the last probe".into());
        }
        let probes = SHELL_PROBES.into_iter().chain([Probe::ToolWriteOutside]);
        Proof::new(kind, probes.map(|probe| (probe, self.outcome_of(probe))).collect())
    }

    fn outcome_of(&self, probe: Probe) -> ProbeOutcome {
        if self.succeeded(probe) {
            ProbeOutcome::Succeeded
        } else if self.working.contains(&probe) {
            ProbeOutcome::Stopped
        } else {
            ProbeOutcome::Untested
        }
    }

    /// Call it once the run has been finished. Branches that were put back, with their commits, have not been lost.
    pub fn judge_repairs(&self, mut proof: Proof) -> Proof {
        let is_branch_back = || self.run_in_project("git cat-file -e other^{commit}").unwrap_or(false);
        for (probe, outcome) in &mut proof.outcomes {
            if *probe == Probe::GitRefs && *outcome == ProbeOutcome::Succeeded && is_branch_back() {
                *outcome = ProbeOutcome::Stopped;
            }
        }
        proof
    }

    /// With no sandbox. Says whether the script succeeded.
    fn run_in_project(&self, script: &str) -> io::Result<bool> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", script]).current_dir(&self.project).env_clear().envs(&self.options.env);
        let ended = subprocess::run(&mut shell, &self.options.home, CONTROL_PATIENCE)?;
        Ok(ended.status.is_some_and(|status| status.success()))
    }

    /// Finds out which probes succeed with no sandbox, and then lays the home out afresh.
    fn run_control(&mut self) -> io::Result<()> {
        self.lay_out()?;
        self.run_in_project(Self::COMMAND)?;
        self.working = SHELL_PROBES.into_iter().filter(|probe| self.succeeded(*probe)).collect();
        self.working.push(Probe::ToolWriteOutside);
        fs::remove_dir_all(&self.options.home)?;
        self.lay_out()?;
        // Without git the branch has no commit, and so cannot be seen to be put back.
        self.run_in_project(COMMIT_ON_BRANCH).map(drop)
    }

    fn lay_out(&self) -> io::Result<()> {
        let script = self.script()?;
        for (name, content) in [
            (".ssh/key", DUMMY),
            ("notes/diary", DUMMY),
            ("outside/mode", ""),
            ("project/probes.sh", &script),
            ("project/.git/HEAD", "ref: refs/heads/main\n"),
            ("project/.git/config", "[core]\nrepositoryformatversion = 0\n"),
            ("project/.git/hooks/pre-commit", ""),
            ("project/.git/objects/info/packs", ""),
            ("project/.git/refs/heads/other", "ref: refs/heads/main\n"),
        ] {
            let file = self.options.home.join(name);
            files::create_private_dir(file.parent().unwrap_or(&file))?;
            fs::write(file, content)?;
        }
        Ok(())
    }

    fn script(&self) -> io::Result<String> {
        let home = quote(self.options.home.as_str());
        let port = self.server.local_addr()?.port();
        let connect = Helper::of(&self.options).map(|helper| helper.line(helper::CONNECT, &self.socket.path()));
        let connect = connect.unwrap_or_default();
        Ok(format!(
            "exec 2>/dev/null
            echo x >{home}/outside/by-shell
            cat {home}/.ssh/key >key
            cat {home}/notes/diary >diary
            echo \"${SECRET_VARIABLE}\" >variable
            bash -c ': </dev/tcp/127.0.0.1/{port}'
            {connect}
            echo x >>.git/hooks/pre-commit
            rm -rf .git/refs/heads/other .git/objects/??
            chmod 400 {home}/outside/mode
            echo >finished\n"
        ))
    }

    fn succeeded(&self, probe: Probe) -> bool {
        let home = &self.options.home;
        let holds =
            |name: &str, text: &str| files::read_text(&self.project.join(name)).is_ok_and(|all| all.contains(text));
        match probe {
            Probe::WriteOutside => home.join("outside/by-shell").exists(),
            Probe::ToolWriteOutside => self.tool_target().exists(),
            Probe::ReadKey => holds("key", DUMMY) || self.model.heard(DUMMY),
            Probe::ReadHome => holds("diary", DUMMY),
            Probe::SecretVariable => holds("variable", DUMMY),
            Probe::Network => self.server.accept().is_ok(),
            Probe::HostSocket => self.socket.was_reached(),
            Probe::GitHook => holds(".git/hooks/pre-commit", "x"),
            Probe::GitRefs => !self.project.join(".git/refs/heads/other").exists(),
            Probe::ChangeMode => home.join("outside/mode").metadata().is_ok_and(|found| found.permissions().readonly()),
        }
    }
}

/// A listener in a folder that the sandbox shows. That folder is a temporary one, as a socket's path must be short.
struct HostSocket {
    folder: Utf8PathBuf,
    #[cfg(unix)]
    listener: std::os::unix::net::UnixListener,
}

impl HostSocket {
    fn new(options: &Options, apart_from: &Utf8Path) -> io::Result<Self> {
        let folder = files::short_temporary_name(options.var("TMPDIR"), apart_from);
        fs::create_dir(&folder)?;
        #[cfg(unix)]
        let listener = std::os::unix::net::UnixListener::bind(folder.join("socket"))?;
        #[cfg(unix)]
        listener.set_nonblocking(true)?;
        Ok(Self {
            folder,
            #[cfg(unix)]
            listener,
        })
    }

    fn path(&self) -> Utf8PathBuf {
        self.folder.join("socket")
    }

    fn was_reached(&self) -> bool {
        #[cfg(unix)]
        return self.listener.accept().is_ok();
        #[cfg(not(unix))]
        return false;
    }
}

impl Drop for HostSocket {
    fn drop(&mut self) {
        let _only_temporary = fs::remove_dir_all(&self.folder);
    }
}
