//! The directory entries that decide what a path leads to.

use std::path::{Component, Path, PathBuf};

/// More links than any system follows.
const MAX_LINKS: usize = 64;

/// Each symbolic link on the way along an absolute `path`, and then the file, or else the first thing that is missing. None
/// of them has a link among its own directories.
pub(super) fn route(path: &Path) -> Vec<PathBuf> {
    let (mut entries, mut reached, mut rest) = (Vec::new(), PathBuf::new(), path.to_owned());
    while entries.len() < MAX_LINKS {
        let mut components = rest.components();
        match components.next() {
            None => break,
            Some(Component::CurDir) => {}
            Some(Component::ParentDir) => _ = reached.pop(),
            Some(component) => reached.push(component),
        }
        rest = components.as_path().to_owned();
        if let Ok(target) = reached.read_link() {
            entries.push(reached.clone());
            reached.pop();
            rest = target.join(rest);
        } else if !reached.exists() {
            break;
        }
    }
    entries.push(reached);
    entries
}
