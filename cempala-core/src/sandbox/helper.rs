//! The program that does a sandbox's work: the `cempala` binary, or any other that calls `supervise`.

use std::ffi::OsString;
use std::io;

use camino::{Utf8Path, Utf8PathBuf};

use super::{quote, toolchains};
use crate::{Options, files};

/// The argument that tells `supervise` to play one of the roles below instead of supervising.
const MARKER: &str = "--cempala-sandbox";
/// With a sandbox's folder: starts that sandbox, and becomes its program.
pub(super) const LAUNCH: &str = "launch";
/// With a socket and a command: has the server there run the command.
pub(super) const RELAY: &str = "relay";
/// The same, with output that ends when the command does.
pub(super) const RELAY_UNTIL_EXIT: &str = "relay-until-exit";
/// With a socket: connects to it, as a probe.
pub(super) const CONNECT: &str = "connect";

#[derive(Clone)]
pub(crate) struct Helper {
    command: Vec<String>,
}

impl Helper {
    /// `None` for a host that supervises runs in a thread and has no `cempala` binary.
    pub fn of(options: &Options) -> Option<Self> {
        let mut command = options.sandbox_helper()?;
        let program = command.first_mut()?;
        let found = which::which_in(&*program, options.var("PATH"), &options.home).ok()?;
        *program = files::resolve(Utf8Path::from_path(&found)?).into();
        Some(Self { command })
    }

    pub(super) fn into_command(self) -> Vec<String> {
        self.command
    }

    pub(super) fn words(&self, role: &str, argument: &Utf8Path) -> Vec<String> {
        let mut words = self.command.clone();
        words.extend([MARKER, role, argument.as_str()].map(str::to_owned));
        words
    }

    /// The same for a shell.
    pub(super) fn line(&self, role: &str, argument: &Utf8Path) -> String {
        self.words(role, argument).iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
    }

    /// The files that it is made of.
    pub fn files(&self) -> Vec<Utf8PathBuf> {
        let named = self.command.iter().map(Utf8PathBuf::from).filter(|path| path.is_absolute() && path.is_file());
        let mut files: Vec<_> = named.collect();
        if !self.is_cempala() {
            files.extend(loaded_library());
        }
        files
    }

    /// All that it must be able to read in order to start.
    pub(super) fn needs(&self) -> Vec<Utf8PathBuf> {
        let mut needed = self.files();
        if !self.is_cempala()
            && let Some(folder) = needed.first().and_then(|program| program.parent())
        {
            // An interpreter needs its libraries. The first entry, its whole folder, is more than it needs.
            let installation = toolchains::installation(folder);
            needed.extend(installation.into_iter().skip(1));
        }
        needed
    }

    fn is_cempala(&self) -> bool {
        self.command.first().is_some_and(|program| Utf8Path::new(program).ends_with("cempala"))
    }
}

/// Cempala's shared library under each of its names, if this process has loaded it.
fn loaded_library() -> Vec<Utf8PathBuf> {
    let is_library = |path: &Utf8Path| path.file_name().is_some_and(|name| name.starts_with("libcempala"));
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let mut mapped = maps.lines().filter_map(|line| Some(Utf8Path::new(&line[line.find('/')?..])));
    let library = mapped.find(|path| is_library(path));
    let Some(folder) = library.and_then(Utf8Path::parent) else { return Vec::new() };
    let entries = folder.read_dir_utf8().into_iter().flatten().flatten();
    entries.map(camino::Utf8DirEntry::into_path).filter(|path| is_library(path)).collect()
}

/// Plays the role that this process's arguments name, if any, and gives the exit code that it should end with.
pub(crate) fn play_role() -> Option<io::Result<u8>> {
    let mut arguments = std::env::args_os().skip_while(|argument| argument != MARKER).skip(1);
    let role = arguments.next()?;
    let path = Utf8PathBuf::from(arguments.next()?.into_string().ok()?);
    Some(play(role.to_str()?, &path, arguments.collect()))
}

#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
fn play(role: &str, path: &Utf8Path, command: Vec<OsString>) -> io::Result<u8> {
    match role {
        #[cfg(target_os = "linux")]
        LAUNCH => {
            let launch = serde_json::from_slice(&std::fs::read(super::launch::Launch::file(path))?)?;
            Err(super::linux::launch(&launch))
        }
        #[cfg(target_os = "linux")]
        RELAY => super::linux::request(path, command),
        #[cfg(target_os = "linux")]
        RELAY_UNTIL_EXIT => super::linux::request_until_exit(path, command),
        #[cfg(unix)]
        CONNECT => std::os::unix::net::UnixStream::connect(path).map(|_| 0),
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}
