//! Reserving files, so that no two sessions edit one.

use std::collections::BTreeSet;

use crate::ops::call::{Call, arguments, paging};
use crate::store::{Db, Reader};
use crate::{Error, Reservation, Result, is_label, now, text};

const MOST_AT_ONCE: usize = 200;
const DEFAULT_LEASE_SECONDS: f64 = 1800.0;
const LONGEST_LEASE_SECONDS: f64 = 86_400.0;
/// What a reply takes besides its list of names.
const FRAME_BYTES: usize = 100;

request! {
    /// The arguments of [`Cempala::reserve`](crate::Cempala::reserve).
    pub struct ReserveRequest {
        required {
            /// Files, folders, or labels like db:staging.
            resources: Vec<String>,
        }
        optional {
            /// Let others reserve them shared too.
            #[schemars(description = "")]
            shared: bool,
            /// Default 1800.
            ttl_seconds: f64,
            /// What others are told when they meet the reservation.
            #[schemars(description = "")]
            reason: String,
        }
    }
}

record! {
    /// What the caller now holds.
    pub struct Reserved {
        /// The resources, by their one name.
        pub reserved: Vec<String>,
        /// When they lapse unless renewed, in Unix milliseconds.
        pub expires_at: i64,
    }
}

request! {
    /// The arguments of [`Cempala::release`](crate::Cempala::release).
    pub struct ReleaseRequest {
        required {}
        optional {
            /// Default: all.
            resources: Vec<String>,
        }
    }
}

record! {
    /// What the caller no longer holds.
    pub struct Released {
        /// The resources, by their one name.
        pub released: Vec<String>,
    }
}

request! {
    /// The arguments of [`Cempala::force_release`](crate::Cempala::force_release).
    pub struct ForceReleaseRequest {
        required {
            /// Every reservation that overlaps one of these is released.
            resources: Vec<String>,
        }
        optional {}
    }
}

/// The one name of each resource, whatever its spelling and whichever worktree it was named in.
pub(super) fn resource_names(call: &Call, resources: &[String]) -> Result<Vec<String>> {
    if resources.len() > MOST_AT_ONCE {
        return Err(Error::too_large(format!(
            "at most {MOST_AT_ONCE} resources can be named at once; name their folder"
        )));
    }
    let names =
        resources.iter().map(|resource| resource_name(call, resource.trim())).collect::<Result<BTreeSet<_>>>()?;
    Ok(names.into_iter().collect())
}

fn resource_name(call: &Call, resource: &str) -> Result<String> {
    arguments::check_label("a resource", Some(resource))?;
    if is_label(resource) {
        return Ok(resource.to_lowercase());
    }
    let slashed = resource.replace('\\', "/");
    let folder = ["/**/*", "/**"].iter().find_map(|all| slashed.strip_suffix(all));
    let written = if slashed == "**" { "." } else { folder.unwrap_or(&slashed) };
    if written.contains('*') {
        return Err(Error::invalid_input(format!("{resource:?} is a pattern; name a file, a folder or folder/**")));
    }
    let path = call.resolve("a resource", written)?;
    let participant = call.participant()?;
    participant.workspace.name_of(&path).ok_or_else(|| {
        let root = &participant.workspace.root;
        Error::invalid_input(format!(
            "{path} is outside this workspace ({root}); for other things use a label such as db:staging"
        ))
    })
}

/// Says who holds a reservation, why and until when.
pub(in crate::ops) fn describe(held: &Reservation) -> String {
    let Reservation { resource, session_id, expires_at, .. } = held;
    let reason = match &held.reason {
        Some(reason) => format!(", who gave the reason {:?},", text::clip(reason, 200)),
        None => String::new(),
    };
    let time_left = match (expires_at - now()).max(0).unsigned_abs() / 1000 {
        seconds @ ..120 => format!("{seconds} s"),
        seconds => format!("{} min", seconds.div_ceil(60)),
    };
    format!("{resource:?} is reserved by {session_id}{reason} and expires in {time_left}")
}

pub(in crate::ops) async fn reserve(call: &Call<'_>, request: ReserveRequest) -> Result<Reserved> {
    let mut names = resource_names(call, &request.resources)?;
    arguments::check_label("reason", request.reason.as_deref())?;
    let lease = request.ttl_seconds.unwrap_or(DEFAULT_LEASE_SECONDS);
    if names.is_empty() || !(lease > 0.0 && lease <= LONGEST_LEASE_SECONDS) {
        return Err(Error::invalid_input(
            "reserve needs at least one resource, and a ttl_seconds above 0 and at most 86400",
        ));
    }
    call.require_session().await?;
    let me = call.me()?;
    let shared = request.shared.unwrap_or(false);
    let is_in_the_way = |held: &&Reservation| {
        let both_share = held.shared && shared;
        !both_share && names.iter().any(|name| held.overlaps(name))
    };
    let take = |db: &Db| {
        let (own, others): (Vec<_>, Vec<_>) =
            db.reservations(&me.workspace)?.into_iter().partition(|held| held.session_id == me.session);
        if let Some(held) = others.iter().find(is_in_the_way) {
            return Err(Error::conflict(format!(
                "{}. Nothing was reserved: work elsewhere, or ask with send_message",
                describe(held)
            )));
        }
        let expires_at = now() + (lease * 1000.0).ceil() as i64;
        // A renewal that gives no reason keeps the one that it had.
        let earlier_reason = |name: &String| own.iter().find(|held| held.resource == *name)?.reason.clone();
        let reservation = |name: &String| Reservation {
            resource: name.clone(),
            session_id: me.session.clone(),
            agent: me.agent.clone(),
            shared,
            reason: request.reason.clone().or_else(|| earlier_reason(name)),
            expires_at,
        };
        db.reserve(&me.workspace, &names.iter().map(reservation).collect::<Vec<_>>())?;
        db.record_event(&me.workspace, "reserved", me.name(), &names.join(", "))?;
        Ok(expires_at)
    };
    let expires_at = call.announce(take).await?;
    paging::keep_fitting(&mut names, &mut (call.room() - FRAME_BYTES));
    Ok(Reserved { reserved: names, expires_at })
}

/// Releases the reservations that `is_meant` picks.
pub(super) fn release_where(db: &Db, by: &Reader, is_meant: impl Fn(&Reservation) -> bool) -> Result<Vec<Reservation>> {
    let mut released = db.reservations(&by.workspace)?;
    released.retain(is_meant);
    released.iter().try_for_each(|held| db.release(&by.workspace, held))?;
    if !released.is_empty() {
        let names: Vec<_> = released.iter().map(|held| held.resource.as_str()).collect();
        db.record_event(&by.workspace, "released", by.name(), &names.join(", "))?;
    }
    Ok(released)
}

pub(super) fn names_within(reservations: Vec<Reservation>, mut room: usize) -> Vec<String> {
    let mut names = reservations.into_iter().map(|held| held.resource).collect();
    paging::keep_fitting(&mut names, &mut room);
    names
}

pub(in crate::ops) async fn release(call: &Call<'_>, request: ReleaseRequest) -> Result<Released> {
    let names = request.resources.as_deref().map(|resources| resource_names(call, resources)).transpose()?;
    let me = call.me()?;
    let is_named = |held: &Reservation| {
        names.as_ref().is_none_or(|names| names.iter().any(|name| crate::resource_covers(name, &held.resource)))
    };
    let released =
        call.announce(|db| release_where(db, &me, |held| held.session_id == me.session && is_named(held))).await?;
    Ok(Released { released: names_within(released, call.room() - FRAME_BYTES) })
}

pub(in crate::ops) async fn force_release(call: &Call<'_>, request: ForceReleaseRequest) -> Result<Vec<Reservation>> {
    let names = resource_names(call, &request.resources)?;
    let me = call.me()?;
    call.announce(|db| release_where(db, &me, |held| names.iter().any(|name| held.overlaps(name)))).await
}
