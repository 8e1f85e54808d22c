//! What a task changed.

words! {
    /// Where a task's changes are.
    pub enum ChangesState {
        /// In the checkout.
        Applied = "applied",
        /// Still in its worktree.
        NotApplied = "not_applied",
        /// Taken out of the checkout, or discarded with its worktree. `apply_task` brings them back.
        Undone = "undone",
    }
}

record! {
    /// What a task changed, in brief. The counts leave out the files that git ignores.
    pub struct Changes {
        /// New files.
        pub added: u64,
        /// Files whose content, kind or permissions changed.
        pub modified: u64,
        /// Deleted files.
        pub deleted: u64,
        /// New lines.
        pub insertions: u64,
        /// Deleted lines.
        pub deletions: u64,
        /// The ids of the worker's commits, oldest first.
        pub commits: Vec<String>,
        /// Where they are.
        pub state: ChangesState,
        /// Changed files that git ignores. Their content is never shown.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub ignored: Vec<String>,
        /// What `undo_task` cannot restore, such as `node_modules/`. A folder here may or may not have changed.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub not_covered: Vec<String>,
    }
}
