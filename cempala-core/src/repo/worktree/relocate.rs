//! Points a copied Python environment at the worktree. Its scripts and editable installs name the checkout, so its
//! tests would otherwise run the checkout's code.

use std::io;
use std::path::{Path, PathBuf};

use camino::Utf8Path;

use crate::repo::guard::tree;
use crate::repo::read;

/// The file that makes a folder a virtual environment.
pub(super) const MARK: &str = "pyvenv.cfg";
const LARGEST_SCRIPT_BYTES: u64 = 1 << 20;

/// Does nothing if `folder` is no virtual environment.
pub(super) fn environment(folder: &Path, checkout: &Utf8Path, worktree: &Utf8Path) -> io::Result<()> {
    if !tree::exists(folder.join(MARK)) {
        return Ok(());
    }
    let mut files = paths_in(folder.join("bin"));
    for version in paths_in(folder.join("lib")).into_iter().filter(|version| tree::is_folder(version)) {
        for entry in paths_in(version.join("site-packages")) {
            let name = entry.file_name().unwrap_or_default().to_string_lossy();
            if name.ends_with(".dist-info") && tree::is_folder(&entry) {
                files.push(entry.join("direct_url.json"));
            } else if name.ends_with(".pth") || name.ends_with(".egg-link") || name.contains("editable") {
                files.push(entry);
            }
        }
    }
    for file in files.iter().filter(|file| !file.is_symlink()) {
        let Some((bytes, metadata)) = read::bounded(file, LARGEST_SCRIPT_BYTES) else { continue };
        let Ok(text) = String::from_utf8(bytes) else { continue };
        let moved = replace_path(&text, checkout.as_str(), worktree.as_str());
        if moved != text {
            tree::write(file, moved)?;
            std::fs::set_permissions(file, metadata.permissions())?;
        }
    }
    Ok(())
}

fn paths_in(folder: PathBuf) -> Vec<PathBuf> {
    tree::children(folder).into_iter().map(|(path, _)| path).collect()
}

/// Leaves a longer name that only starts or ends alike, such as `/app-lib` or `/srv/app` for `/app`.
fn replace_path(text: &str, from: &str, to: &str) -> String {
    let is_in_a_name = |letter: char| letter.is_alphanumeric() || "-_.+@~".contains(letter);
    let mut moved = String::new();
    let mut done = 0;
    for (at, _) in text.match_indices(from) {
        let end = at + from.len();
        if !text[..at].ends_with(is_in_a_name) && !text[end..].starts_with(is_in_a_name) {
            moved.extend([&text[done..at], to]);
            done = end;
        }
    }
    moved + &text[done..]
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_whole_path_is_replaced() {
        let text = "#!/app/bin/python\n'/app' /app-lib /srv/app file:///app\n/app";
        assert_eq!(super::replace_path(text, "/app", "/w"), "#!/w/bin/python\n'/w' /app-lib /srv/app file:///w\n/w");
    }
}
