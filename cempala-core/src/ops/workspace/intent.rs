//! A session's own word on what it is doing.

use super::reserve;
use crate::ops::call::{Call, arguments};
use crate::{Intent, Result};

request! {
    /// The arguments of [`Cempala::set_intent`](crate::Cempala::set_intent).
    pub struct SetIntentRequest {
        required {
            /// Empty clears it.
            summary: String,
        }
        optional {
            /// Such as working or blocked.
            state: String,
            /// What the session expects to touch.
            #[schemars(description = "")]
            resources: Vec<String>,
        }
    }
}

record! {
    /// What other sessions now see.
    pub struct IntentSet {
        /// The caller's session.
        pub session_id: String,
        /// Its intent, unless it was cleared.
        pub intent: Option<Intent>,
    }
}

pub(in crate::ops) async fn set_intent(call: &Call<'_>, request: SetIntentRequest) -> Result<IntentSet> {
    let resources = reserve::resource_names(call, &request.resources.unwrap_or_default())?;
    arguments::check_label("summary", Some(&request.summary))?;
    arguments::check_label("state", request.state.as_deref())?;
    arguments::check_label("resources", Some(&resources.concat()))?;
    call.require_session().await?;
    let me = call.me()?;
    let summary = request.summary.trim().to_owned();
    let intent = (!summary.is_empty()).then(|| Intent { summary: summary.clone(), state: request.state, resources });
    call.announce(|db| {
        db.set_intent(&me.session, intent.as_ref())?;
        db.record_event(&me.workspace, "intent", &me.session, &summary)
    })
    .await?;
    Ok(IntentSet { session_id: me.session, intent })
}
