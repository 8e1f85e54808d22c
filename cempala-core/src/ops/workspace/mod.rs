//! Sharing a workspace: who is there, what each has reserved, and what is left for the next session.

pub(super) mod hand_off;
pub(super) mod intent;
pub(super) mod overview;
pub(super) mod reserve;
pub(super) mod status;
