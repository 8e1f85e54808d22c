//! Random working states, worker's edits and later edits, in real repositories.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use proptest::prelude::*;

use super::*;
use crate::repo::Scanner;
use crate::repo::tests::Project;
use crate::{ChangesState, Error, Result};

const PATHS: &[&[u8]] = &[
    b"a",
    b"a/b",
    b"a/b/c",
    b"text.txt",
    b"src/one.txt",
    b"src/two words.txt",
    b"-n",
    b"\"quoted\"\\\t\n",
    "日本語/é".as_bytes(),
    b"kept.log",
    b"private/key",
    #[cfg(target_os = "linux")]
    b"caf\xe9",
];
const IGNORED: [&str; 2] = ["kept.log", "private"];

#[derive(Clone, Debug)]
enum Action {
    Write(Vec<u8>),
    /// Changes one line, so that two edits of a file can often be merged.
    EditLine(usize, u8),
    Delete,
    SetMode(u32),
    Link(&'static str),
    MakeFolder,
}

type Edit = (&'static [u8], Action);

#[derive(Clone, Debug, PartialEq)]
enum Node {
    File(u32, Vec<u8>),
    Link(PathBuf),
    Folder,
}

fn twelve_lines(ending: &str) -> Vec<u8> {
    (0..12).flat_map(|line| format!("line {line}{ending}").into_bytes()).collect()
}

fn edits(most: usize) -> impl Strategy<Value = Vec<Edit>> {
    let small = ["", "no newline", "lone\rreturn\n", "-- a\n++ b\n\\ c\n"].map(|text| text.as_bytes().to_vec());
    let action = prop_oneof![
        3 => prop::sample::select(vec![twelve_lines("\n"), twelve_lines("\r\n")]).prop_map(Action::Write),
        1 => prop::sample::select(small.to_vec()).prop_map(Action::Write),
        1 => prop::collection::vec(any::<u8>(), 0..200).prop_map(Action::Write),
        5 => (0..12_usize, 0..3_u8).prop_map(|(line, mark)| Action::EditLine(line, mark)),
        2 => Just(Action::Delete),
        1 => prop::sample::select(vec![0o600, 0o644, 0o755]).prop_map(Action::SetMode),
        1 => prop::sample::select(vec!["text.txt", "../outside", "nowhere"]).prop_map(Action::Link),
        1 => Just(Action::MakeFolder),
    ];
    prop::collection::vec((prop::sample::select(PATHS), action), 0..most)
}

fn clear(path: &Path) {
    let _nothing_there = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

fn make(project: &Project, edits: &[Edit]) {
    for (name, action) in edits {
        let name = Path::new(OsStr::from_bytes(name));
        let mut path = project.root.as_std_path().to_owned();
        for folder in name.parent().unwrap() {
            path.push(folder);
            if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                clear(&path);
                fs::create_dir(&path).unwrap();
            }
        }
        path.push(name.file_name().unwrap());
        let is_file = path.symlink_metadata().is_ok_and(|found| found.is_file());
        match action {
            Action::EditLine(number, mark) if is_file => {
                let content = fs::read(&path).unwrap();
                let mut lines: Vec<_> = content.split_inclusive(|byte| *byte == b'\n').map(<[u8]>::to_vec).collect();
                lines.get_mut(*number).into_iter().for_each(|line| line[0] = b'A' + mark);
                fs::write(&path, lines.concat()).unwrap();
            }
            Action::SetMode(mode) if is_file => fs::set_permissions(&path, PermissionsExt::from_mode(*mode)).unwrap(),
            Action::EditLine(..) | Action::SetMode(_) => {}
            Action::Delete => clear(&path),
            Action::Write(bytes) => {
                clear(&path);
                fs::write(&path, bytes).unwrap();
            }
            Action::Link(target) => {
                clear(&path);
                std::os::unix::fs::symlink(target, &path).unwrap();
            }
            Action::MakeFolder => {
                clear(&path);
                fs::create_dir(&path).unwrap();
            }
        }
    }
}

fn state_of(root: &Path) -> BTreeMap<PathBuf, Node> {
    let mut state = BTreeMap::new();
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().unwrap().map(Result::unwrap).filter(|entry| entry.file_name() != ".git") {
            let (path, metadata) = (entry.path(), entry.metadata().unwrap());
            let node = if metadata.is_dir() {
                folders.push(path.clone());
                Node::Folder
            } else if metadata.is_symlink() {
                Node::Link(path.read_link().unwrap())
            } else {
                Node::File(metadata.permissions().mode() & 0o777, fs::read(&path).unwrap())
            };
            state.insert(path.strip_prefix(root).unwrap().to_owned(), node);
        }
    }
    state
}

fn without_folders(mut state: BTreeMap<PathBuf, Node>) -> BTreeMap<PathBuf, Node> {
    state.retain(|_, node| *node != Node::Folder);
    state
}

/// What a patch can carry.
fn as_git_sees(state: BTreeMap<PathBuf, Node>) -> BTreeMap<PathBuf, Node> {
    let mut state = without_folders(state);
    state.retain(|path, _| !IGNORED.iter().any(|ignored| path.starts_with(ignored)));
    for node in state.values_mut() {
        if let Node::File(mode, _) = node {
            *mode &= 0o100;
        }
    }
    state
}

impl Project {
    fn files(&self) -> BTreeMap<PathBuf, Node> {
        state_of(self.root.as_std_path())
    }

    fn run_in_place(&self, work: impl FnOnce()) -> (Shelf, ChangeSummary) {
        let (snapshot, shelf) = self.snapshot_of(Scanner::of(&self.root, &self.options));
        work();
        (shelf, snapshot.conclude().unwrap())
    }

    /// Undoes, and the next time applies.
    fn reverse(&self, shelf: &Shelf) -> Result<Vec<String>> {
        let lock = TransferLock::take(&self.options)?;
        let mut transfer = Transfer::reversal(shelf.clone(), "task", ChangesState::Undone, &self.options)?.unwrap();
        transfer.make(&lock, &self.options)?;
        lock.end().map(|()| transfer.notes)
    }

    /// So many clean files that their content is left to git.
    fn commit_a_crowd(&self) {
        (0..120).for_each(|number| self.write(format!("crowd/{number}"), "clean\n"));
        self.git(&["add", "--all"]);
        self.git(&["commit", "-m", "Add files"]);
        self.settle_index();
    }

    fn settle_index(&self) {
        std::thread::sleep(std::time::Duration::from_millis(20));
        self.git(&["update-index", "-q", "--really-refresh", "--force-write-index"]);
    }

    fn git_state(&self) -> [String; 3] {
        let asked = [&["for-each-ref"][..], &["status", "--porcelain=2", "--branch"], &["ls-files", "--stage"]];
        asked.map(|arguments| self.git(arguments))
    }
}

fn cases() -> ProptestConfig {
    let cases = std::env::var("CEMPALA_FUZZ_CASES").ok().and_then(|cases| cases.parse::<u32>().ok());
    ProptestConfig { cases: cases.map_or(60, |cases| cases / 10), failure_persistence: None, ..Default::default() }
}

proptest! {
    #![proptest_config(cases())]

    #[test]
    fn fuzz_undo_apply_and_the_patch(
        autocrlf in any::<bool>(),
        committed in edits(16),
        uncommitted in edits(5),
        workers in edits(10),
        later in edits(5),
    ) {
        let project = Project::empty(&[]);
        project.git(&["config", "core.autocrlf", &autocrlf.to_string()]);
        project.write(".gitignore", "*.log\nprivate\n");
        project.write("../outside/file", "not the project's");
        project.write("text.txt", twelve_lines(if autocrlf { "\r\n" } else { "\n" }));
        make(&project, &committed);
        project.commit_a_crowd();
        make(&project, &uncommitted);
        let before = project.files();
        let (shelf, _) = project.run_in_place(|| make(&project, &workers));
        let after = project.files();

        project.reverse(&shelf).unwrap();
        prop_assert_eq!(&project.files(), &before);

        let copy = project.options.home.join("copy");
        assert!(std::process::Command::new("cp").args(["-a", project.root.as_str(), copy.as_str()]).status()?.success());
        let patch = shelf.patch().unwrap().unwrap();
        // Git itself fails where an empty or ignored folder is in a file's way, since no patch can name one.
        project.git(&["-C", copy.as_str(), "add", "--all"]);
        project.git(&["-C", copy.as_str(), "clean", "-qdfx"]);
        project.git(&["-C", copy.as_str(), "-c", "core.autocrlf=false", "apply", "--allow-empty", patch.as_str()]);
        prop_assert_eq!(as_git_sees(state_of(copy.as_std_path())), as_git_sees(after.clone()));

        project.reverse(&shelf).unwrap();
        prop_assert_eq!(&project.files(), &after);

        make(&project, &later);
        let edited = project.files();
        match project.reverse(&shelf) {
            Ok(_) => {
                let undone = without_folders(project.files());
                for (path, node) in without_folders(edited.clone()) {
                    if before.get(&path) == after.get(&path) {
                        prop_assert_eq!(undone.get(&path), Some(&node), "a later edit is lost");
                    }
                }
                project.reverse(&shelf).unwrap();
                prop_assert_eq!(without_folders(project.files()), without_folders(edited));
            }
            Err(error) => {
                prop_assert!(matches!(error, Error::Conflict { .. }), "{error}");
                prop_assert_eq!(project.files(), edited);
            }
        }
        let outside = state_of(project.options.home.join("outside").as_std_path());
        prop_assert_eq!(outside.into_keys().collect::<Vec<_>>(), [PathBuf::from("file")]);
    }
}

#[test]
fn later_edits_are_merged_and_an_overlap_names_its_file() {
    let project = Project::empty(&[]);
    project.write("a", "1\n2\n3\n4\n5\n");
    project.write("b", "1\n");
    let (shelf, outcome) = project.run_in_place(|| {
        project.write("a", "worker\n2\n3\n4\n5\n");
        project.write("b", "worker\nmore\n");
    });
    assert_eq!((outcome.changes.modified, outcome.changes.insertions, outcome.changes.deletions), (2, 3, 2));
    project.write("a", "worker\n2\n3\n4\nuser\n");
    project.write("b", "user\nmore\n");
    assert!(project.reverse(&shelf).unwrap_err().to_string().contains("the task's in b;"));
    project.write("b", "worker\nmore\n");
    project.reverse(&shelf).unwrap();
    assert_eq!(fs::read_to_string(project.root.join("a")).unwrap(), "1\n2\n3\n4\nuser\n");
}

#[test]
fn clean_files_that_git_converts_come_back_as_they_were() {
    let project = Project::empty(&[]);
    project.git(&["config", "core.autocrlf", "true"]);
    project.git(&["config", "filter.same-size.clean", "tr a-z n-za-m"]);
    project.write(".gitattributes", "secret filter=same-size\n");
    project.write("secret", "hello");
    project.write("windows", twelve_lines("\r\n"));
    project.commit_a_crowd();
    let before = project.files();
    let (shelf, _) = project.run_in_place(|| {
        project.write("secret", "other");
        project.write("windows", [&twelve_lines("\r\n")[..], b"more\r\n"].concat());
        fs::remove_dir_all(project.root.join("crowd")).unwrap();
    });
    let pool = pool::Pool::of(&project.root, &project.options);
    assert!(!pool.contents().has(&project.git(&["rev-parse", "HEAD:crowd/0"])), "clean files are not copied");
    project.reverse(&shelf).unwrap();
    assert_eq!(project.files(), before);

    project.git(&["apply", "--include=windows", shelf.patch().unwrap().unwrap().as_str()]);
    assert!(fs::read(project.root.join("windows")).unwrap().ends_with(b"line 11\r\nmore\r\n"));
}

#[test]
fn commits_and_staging_are_taken_back_and_the_users_staged_work_stays() {
    for first_step in [&["status"][..], &["switch", "-c", "feature"], &["switch", "--detach"]] {
        let project = Project::with(&["a", "staged"]);
        project.git(&["pack-refs", "--all"]);
        project.write("staged", "the user's, staged");
        project.git(&["add", "staged"]);
        project.write("staged", "the user's, newer");
        let before = (project.files(), project.git_state());
        let (shelf, outcome) = project.run_in_place(|| {
            project.git(first_step);
            project.write_all(&["a", "new"], "worker");
            project.git(&["add", "--all"]);
            project.git(&["commit", "-m", "Work"]);
        });
        assert_eq!(outcome.changes.commits, [project.git(&["rev-parse", "HEAD"])]);
        assert_eq!(outcome.changed_files, ["a", "new"]);
        let after = (project.files(), project.git_state());
        project.reverse(&shelf).unwrap();
        assert_eq!((project.files(), project.git_state()), before, "{first_step:?}");
        project.reverse(&shelf).unwrap();
        assert_eq!((project.files(), project.git_state()), after, "{first_step:?}");
    }
}

#[test]
fn a_first_commit_is_taken_back() {
    let project = Project::empty(&[]);
    let before = project.git_state();
    let (shelf, _) = project.run_in_place(|| project.commit(&["a"]));
    project.reverse(&shelf).unwrap();
    assert_eq!(project.git_state(), before);
}

#[test]
fn a_commit_on_top_keeps_the_history_and_only_the_files_go_back() {
    let project = Project::with(&["a"]);
    let (shelf, _) = project.run_in_place(|| project.commit(&["workers"]));
    project.commit(&["users"]);
    let head = project.git(&["rev-parse", "HEAD"]);
    assert!(project.reverse(&shelf).unwrap()[0].contains("commits stay"));
    assert_eq!((project.git(&["rev-parse", "HEAD"]), project.git(&["status", "-s"])), (head, " D workers".into()));
}

#[test]
fn ignored_files_are_restored_and_never_shown_and_what_is_not_covered_is_named() {
    let project = Project::empty(&[]);
    project.write(".gitignore", ".env\n.vscode\nnode_modules\ndata\n");
    project.write_all(&[".env", ".vscode/launch.json", "node_modules/x/index.js"], "hunter2");
    (0..1001).for_each(|number| project.write(format!("data/{number}"), ""));
    // Within one tick of the file system's clock, a file that was never seen could be the run's.
    std::thread::sleep(std::time::Duration::from_millis(20));
    let (shelf, outcome) = project.run_in_place(|| {
        project.write(".env", "hunter3");
        project.write(".gitignore", "");
        fs::remove_dir_all(project.root.join(".vscode")).unwrap();
        fs::remove_dir_all(project.root.join("node_modules")).unwrap();
    });
    assert_eq!(outcome.changed_files, [".gitignore"]);
    assert_eq!(outcome.changes.ignored, [".env", ".vscode/launch.json"]);
    assert_eq!(outcome.changes.not_covered, ["data/", "node_modules/"]);
    assert!(outcome.notes[0].contains("cannot be restored") && outcome.notes[0].contains("node_modules"));
    let patch = fs::read_to_string(shelf.patch().unwrap().unwrap()).unwrap();
    assert!(patch.starts_with("# .env was changed") && !patch.contains("hunter"), "{patch}");
    project.reverse(&shelf).unwrap();
    for file in [".env", ".vscode/launch.json"] {
        assert_eq!(fs::read_to_string(project.root.join(file)).unwrap(), "hunter2");
    }
    assert_eq!(project.root.join("data").read_dir().unwrap().count(), 1001);
}

#[test]
fn files_in_a_submodule_come_back_from_its_own_objects() {
    let project = Project::with(&["a"]);
    project.add_submodule("vendor");
    project.write("vendor/large", vec![7; 3 << 20]);
    project.git(&["-C", "vendor", "add", "large"]);
    std::thread::sleep(std::time::Duration::from_millis(20));
    project.git(&["-C", "vendor", "commit", "-m", "Add a large file"]);
    let before = project.files();
    let (shelf, _) = project.run_in_place(|| project.write_all(&["vendor/large", "vendor/inner"], "spoilt"));
    project.reverse(&shelf).unwrap();
    assert!(project.files() == before);
}

#[test]
fn nothing_is_written_through_a_symlink() {
    let project = Project::with(&["folder/deleted"]);
    project.write("../outside/other", "");
    let (shelf, _) = project.run_in_place(|| fs::remove_file(project.root.join("folder/deleted")).unwrap());
    fs::remove_dir(project.root.join("folder")).unwrap();
    std::os::unix::fs::symlink("../outside", project.root.join("folder")).unwrap();
    assert!(matches!(project.reverse(&shelf), Err(Error::Conflict { .. })));
    assert!(!project.options.home.join("outside/deleted").exists());
}

#[test]
fn a_failure_half_way_puts_back_what_was_done() {
    let project = Project::with(&["a"]);
    project.write("z", "the user's");
    let (shelf, _) = project.run_in_place(|| {
        project.write("a", "worker");
        fs::remove_file(project.root.join("z")).unwrap();
        project.write("m/new", "worker");
    });
    let last_to_be_written = shelf.record().unwrap().unwrap().entries.pop().unwrap();
    fs::remove_file(shelf.contents().path(&last_to_be_written.before.unwrap().content)).unwrap();
    let after = project.files();
    assert!(project.reverse(&shelf).unwrap_err().to_string().starts_with("nothing was changed"));
    assert_eq!(project.files(), after);
    assert!(!TransferLock::is_abandoned(&project.options));
}

#[test]
fn a_copy_goes_once_no_snapshot_needs_it() {
    let project = Project::empty(&[]);
    let copies = || pool::Pool::of(&project.root, &project.options).contents().0.read_dir().unwrap().count();
    project.write("a", "first");
    let (shelf, _) = project.run_in_place(|| {
        project.write("a", "second");
        let (_, overlapping) = project.run_in_place(|| project.write("b", ""));
        assert!(overlapping.notes[0].starts_with("Another task"));
        assert_eq!(copies(), 2);
        fs::remove_file(project.root.join("b")).unwrap();
    });
    project.write("a", "third");
    project.run_in_place(|| ());
    assert_eq!(copies(), 1);
    project.write("a", "second");
    project.reverse(&shelf).unwrap();
    assert_eq!(fs::read_to_string(project.root.join("a")).unwrap(), "first");
}
