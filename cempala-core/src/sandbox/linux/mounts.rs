//! Builds a [`View`] out of mounts, in a new mount namespace, and makes it the root.
//!
//! Paths are opened without following any symlink, as another run could be changing the same project meanwhile.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use camino::{Utf8Path, Utf8PathBuf};
use rustix::fs::{self, CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::mount::{self, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags};

use super::{below_root, failed};
use crate::sandbox::view::{Alias, Content, View};

const DEVICES: [&str; 5] = ["null", "zero", "full", "random", "urandom"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
    ("ptmx", "pts/ptmx"),
];
/// Root may write to these by its id alone, with no privilege, and through them have the kernel run a program.
const KERNEL_SETTINGS: [&str; 5] = ["sys", "sysrq-trigger", "irq", "bus", "fs"];
const PLAIN: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

/// Whose processes /proc lists.
#[derive(Clone, Copy)]
pub(super) enum Processes {
    Own,
    Hosts,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Writes {
    Allowed,
    Refused,
}

/// The new root while it is being built.
struct Root {
    path: Utf8PathBuf,
    folder: OwnedFd,
}

/// `scratch` is a folder of the run's own, which holds an empty `root`.
pub(super) fn enter(view: &View, scratch: &Utf8Path, processes: Processes) -> io::Result<()> {
    keep_to_this_namespace()?;
    let root = Root::new(scratch.join("root"), view)?;
    for (number, entry) in view.mounts().iter().enumerate().filter(|(_, entry)| entry.path != "/") {
        let path = &entry.path;
        let made = match &entry.content {
            Content::ReadOnly(source) => root.bind(source, path, Writes::Refused),
            Content::Writable(source) => root.bind(source, path, Writes::Allowed),
            Content::CopyOnWrite => root.overlay(path, &scratch.join(format!("changes/{number}"))),
            Content::Hidden => root.hide(path),
            Content::Link(target) => root.link(path, target),
        };
        match made {
            // What has vanished since the view was planned needs neither showing nor hiding.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            made => made.map_err(|cause| failed(format!("mount {path}"), cause))?,
        }
    }
    if let Some(Alias { path, of }) = &view.alias {
        let built = root.path.join(below_root(of));
        root.bind(&built, path, Writes::Allowed).map_err(|cause| failed(format!("mount {path}"), cause))?;
    }
    root.add_devices().map_err(|cause| failed("mount /dev", cause))?;
    root.add_processes(processes).map_err(|cause| failed("mount /proc", cause))?;
    root.switch().map_err(|cause| failed("change its root", cause))
}

/// Keeps this namespace's mounts from showing in any other.
pub(super) fn keep_to_this_namespace() -> io::Result<()> {
    mount::mount_change("/", MountPropagationFlags::REC | MountPropagationFlags::PRIVATE)
        .map_err(|cause| failed("make mounts of its own", cause))
}

impl Root {
    fn new(path: Utf8PathBuf, view: &View) -> io::Result<Self> {
        if view.shows("/".into()) {
            attach(&copy_of("/".into(), Writes::Refused)?, open(CWD, &path)?.as_fd())?;
        } else {
            mount::mount("tmpfs", path.as_str(), "tmpfs", PLAIN, c"mode=755")?;
        }
        Ok(Self { folder: open(CWD, &path)?, path })
    }

    fn bind(&self, source: &Utf8Path, path: &Utf8Path, writes: Writes) -> io::Result<()> {
        let tree = copy_of(source, writes)?;
        attach(&tree, self.mount_point(path, is_folder(&tree)?)?.as_fd())
    }

    /// Without overlays, as where the folder has mounts inside it, the folder is shown read-only.
    fn overlay(&self, path: &Utf8Path, changes: &Utf8Path) -> io::Result<()> {
        let lower = open(CWD, path)?;
        let target = self.mount_point(path, true)?;
        mount_throwaway_overlay(&[&lower], changes, &target).or_else(|_| self.bind(path, path, Writes::Refused))
    }

    fn hide(&self, path: &Utf8Path) -> io::Result<()> {
        let target = open(self.folder.as_fd(), below_root(path))?;
        if !is_folder(&target)? {
            return attach(&copy_of("/dev/null".into(), Writes::Refused)?, target.as_fd());
        }
        // It stays writable, though in memory alone, so that a later mount can be put inside it.
        Ok(mount::mount("tmpfs", path_of(&target), "tmpfs", PLAIN, c"mode=500,size=64k")?)
    }

    fn link(&self, path: &Utf8Path, target: &Utf8Path) -> io::Result<()> {
        let folder = self.mount_point(path.parent().unwrap_or(path), true)?;
        match fs::symlinkat(target.as_str(), &folder, path.file_name().unwrap_or_default()) {
            Err(Errno::EXIST) => Ok(()),
            made => Ok(made?),
        }
    }

    fn add_devices(&self) -> io::Result<()> {
        let devices = self.path.join("dev");
        mount::mount("tmpfs", path_of(&self.mount_point("/dev".into(), true)?), "tmpfs", PLAIN, c"mode=755")?;
        for name in DEVICES {
            let device = Utf8Path::new("/dev").join(name);
            // Read-only keeps root from changing the host's device's mode. It can still be written to.
            self.bind(&device, &device, Writes::Refused)?;
        }
        for (name, target) in DEVICE_LINKS {
            fs::symlink(target, devices.join(name).as_str())?;
        }
        std::fs::create_dir(devices.join("shm"))?;
        std::fs::create_dir(devices.join("pts"))?;
        let terminals = c"newinstance,ptmxmode=0666,mode=620";
        Ok(mount::mount("devpts", devices.join("pts").as_str(), "devpts", MountFlags::NOSUID, terminals)?)
    }

    fn add_processes(&self, processes: Processes) -> io::Result<()> {
        let proc = Utf8Path::new("/proc");
        if let Processes::Hosts = processes {
            return self.bind(proc, proc, Writes::Refused);
        }
        mount::mount("proc", path_of(&self.mount_point(proc, true)?), "proc", PLAIN | MountFlags::NOEXEC, None)?;
        if rustix::process::geteuid().is_root() {
            for name in KERNEL_SETTINGS.into_iter().filter(|name| proc.join(name).exists()) {
                self.bind(&self.path.join("proc").join(name), &proc.join(name), Writes::Refused)?;
            }
        }
        Ok(())
    }

    fn switch(self) -> io::Result<()> {
        set_attributes(&self.folder, libc::MOUNT_ATTR_RDONLY, 0)?;
        rustix::process::fchdir(&self.folder)?;
        // This stacks the old root on the new one, from where it is then taken away.
        rustix::process::pivot_root(".", ".")?;
        mount::unmount(".", UnmountFlags::DETACH)?;
        Ok(rustix::process::chdir("/")?)
    }

    /// Opens the place for a mount, making it and its parents where they are missing.
    fn mount_point(&self, path: &Utf8Path, is_folder: bool) -> io::Result<OwnedFd> {
        let relative = if path == "/" { Utf8Path::new(".") } else { below_root(path) };
        match open(self.folder.as_fd(), relative) {
            Err(absent) if absent.kind() == io::ErrorKind::NotFound => {}
            opened => return opened,
        }
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Err(Errno::INVAL.into()) };
        let parent = self.mount_point(parent, true)?;
        let made = if is_folder {
            fs::mkdirat(&parent, name, Mode::RWXU)
        } else {
            fs::mknodat(&parent, name, FileType::RegularFile, Mode::RUSR, 0)
        };
        match made {
            // The program's view and the commands' are built at once, and share /tmp.
            Ok(()) | Err(Errno::EXIST) => open(parent.as_fd(), name.into()),
            Err(cause) => Err(cause.into()),
        }
    }
}

/// For changes that need not outlast the mount.
pub(super) fn mount_throwaway_overlay(layers: &[&OwnedFd], changes: &Utf8Path, target: &OwnedFd) -> io::Result<()> {
    mount_overlay(layers, changes, target).or_else(|_| {
        // Some file systems, such as NFS and another overlay, cannot hold an overlay's changes. Memory can.
        mount::mount("tmpfs", changes.as_str(), "tmpfs", PLAIN, None)?;
        mount_overlay(layers, changes, target)
    })
}

/// `layers` are read, the topmost first. What is written goes to `upper` in the folder `changes`.
pub(super) fn mount_overlay(layers: &[&OwnedFd], changes: &Utf8Path, target: &OwnedFd) -> io::Result<()> {
    let make = |name| std::fs::create_dir_all(changes.join(name)).and_then(|()| open(CWD, &changes.join(name)));
    let upper = make("upper")?;
    let work = make("work")?;
    // Descriptors stand for the folders, whose names may hold commas. `volatile` spares a sync of the whole disk.
    let lower = layers.iter().map(|layer| path_of(layer)).collect::<Vec<_>>().join(":");
    let folders = format!("lowerdir={lower},upperdir={},workdir={}", path_of(&upper), path_of(&work));
    let options = std::ffi::CString::new(format!("{folders},userxattr,volatile"))?;
    Ok(mount::mount("overlay", path_of(target), "overlay", PLAIN, options.as_c_str())?)
}

/// A detached copy of the mounts at and below a path.
pub(super) fn copy_of(source: &Utf8Path, writes: Writes) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE
        | OpenTreeFlags::AT_EMPTY_PATH;
    let tree = mount::open_tree(open(CWD, source)?, "", flags)?;
    if writes == Writes::Refused {
        set_attributes(&tree, libc::MOUNT_ATTR_RDONLY, libc::AT_RECURSIVE)?;
    }
    Ok(tree)
}

pub(super) fn attach(tree: &OwnedFd, target: BorrowedFd) -> io::Result<()> {
    let by_descriptors = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(mount::move_mount(tree, "", target, "", by_descriptors)?)
}

fn set_attributes(tree: &OwnedFd, attributes: u64, flags: libc::c_int) -> io::Result<()> {
    let change = libc::mount_attr { attr_set: attributes, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let flags = flags | libc::AT_EMPTY_PATH;
    // SAFETY: the descriptor is open, the path is a C string, and the size is that of `change`.
    let outcome = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            tree.as_raw_fd(),
            c"".as_ptr(),
            flags,
            &raw const change,
            size_of_val(&change),
        )
    };
    if outcome == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

pub(super) fn open(folder: BorrowedFd, path: &Utf8Path) -> io::Result<OwnedFd> {
    Ok(fs::openat2(folder, path.as_str(), OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}

fn is_folder(file: &OwnedFd) -> io::Result<bool> {
    Ok(FileType::from_raw_mode(fs::fstat(file)?.st_mode).is_dir())
}

fn path_of(file: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}
