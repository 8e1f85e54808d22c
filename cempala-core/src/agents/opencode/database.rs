//! OpenCode 1 and 2 give their databases one name, and version 1 cannot start on one that version 2 made.

use rusqlite::{Connection, OpenFlags};

use super::own_folders;
use crate::agents::Draft;

const VARIABLE: &str = "OPENCODE_DB";
/// OpenCode puts it beside the usual one.
const OWN_NAME: &str = "opencode-1.db";
const ONLY_VERSION_2: &str = "SELECT sum(name = 'session_v2') AND NOT sum(name = 'session') FROM sqlite_master";

pub(super) fn avoid_version_2(draft: &mut Draft) {
    if draft.env.get(VARIABLE).is_some() {
        return;
    }
    let [data, ..] = own_folders(draft.options);
    let usual = Connection::open_with_flags(data.join("opencode.db"), OpenFlags::SQLITE_OPEN_READ_ONLY);
    let is_version_2 = usual.and_then(|usual| {
        // A busy one is left for OpenCode to wait for.
        usual.busy_timeout(std::time::Duration::ZERO)?;
        usual.query_row(ONLY_VERSION_2, [], |row| row.get(0))
    });
    if is_version_2.unwrap_or(false) {
        draft.env.set(VARIABLE, OWN_NAME);
    }
}
