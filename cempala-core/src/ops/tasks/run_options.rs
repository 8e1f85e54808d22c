//! The options of a run, declared once for every request that takes them.

use crate::agents::{check_effort, check_model};
use crate::{Error, Result};

const MOST_RETRIES: u32 = 5;
const LONGEST_VERIFY: usize = 2000;

/// Calls `$declare` with the options that say where a run works and on what terms, and those of `with_work_options`.
/// `$each` is put on every option that has a description for models.
macro_rules! with_run_options {
    ($declare:ident $given:tt $(#[$each:meta])?) => {
        with_work_options! { $declare $given $(#[$each])? {
            /// Where it works, and the boundary of what it can write. Default: your project folder.
            $(#[$each])?
            cwd: String,
            /// Default write; read_only for questions and opinions.
            $(#[$each])?
            access: $crate::Access,
            /// Needed to install packages, fetch, search the web or reach a local service. Default false.
            $(#[$each])?
            allow_network: bool,
            /// Narrows Claude's tools.
            $(#[$each])?
            allowed_tools: Vec<String>,
            /// The model, as the agent's CLI names it.
            #[schemars(description = "")]
            model: String,
            /// Stop the run after this. Default 3600.
            $(#[$each])?
            timeout_seconds: f64,
            /// A task_id to follow up, in the same conversation. It keeps that task's agent and folder, and inherits
            /// access, allow_network and verify unless you give them.
            ///
            /// It inherits the other options too, except `attachments` and `output_schema`.
            $(#[$each])?
            resume_task: String,
            /// Work in a new git worktree, apart from your files, until apply_task.
            $(#[$each])?
            worktree: bool,
        } }
    };
}

/// Calls `$declare` with `$others` and the options that `hand_off` takes too.
macro_rules! with_work_options {
    ($declare:ident $given:tt $(#[$each:meta])? { $($others:tt)* }) => {
        $declare! { $given {
            $($others)*
            /// More folders that it may change, besides the config's.
            $(#[$each])?
            writable_folders: Vec<String>,
            /// More folders and files that it may see, besides the config's.
            $(#[$each])?
            readable_folders: Vec<String>,
            /// A shell command, such as the tests, that Cempala runs afterwards; a failure goes back to the agent.
            $(#[$each])?
            verify: String,
            /// How often a failed check or a wrong answer goes back to the agent: 1 by default, and at most 5.
            #[schemars(description = "")]
            retries: u32,
            /// Agents to try if this one is out of quota or signed out.
            $(#[$each])?
            fallback: Vec<String>,
            /// Reasoning effort, such as low or high.
            $(#[$each])?
            effort: String,
            /// Paths of images for the prompt.
            $(#[$each])?
            attachments: Vec<String>,
            /// A JSON Schema that the answer must fit; the reply has it as `output`.
            ///
            /// Give the schema itself or its text.
            $(#[$each])?
            #[schemars(with = "Option<String>")]
            output_schema: $crate::JsonValue,
        } }
    };
}

/// Declares a request that also takes all `run_options`, or only the `work_options`.
macro_rules! run_request {
    (
        $(#[$meta:meta])*
        pub struct $name:ident { required $required:tt optional $optional:tt run_options { $(#[$each:meta])? } }
    ) => {
        with_run_options! { request_with_options { $(#[$meta])* $name $required $optional } $(#[$each])? }
    };
    (
        $(#[$meta:meta])*
        pub struct $name:ident { required $required:tt optional $optional:tt work_options { $(#[$each:meta])? } }
    ) => {
        with_work_options! { request_with_options { $(#[$meta])* $name $required $optional } $(#[$each])? {} }
    };
}

macro_rules! request_with_options {
    (
        { $(#[$meta:meta])* $name:ident $required:tt { $($optional:tt)* } }
        { $($(#[$option_meta:meta])* $option:ident: $type:ty,)* }
    ) => {
        request! {
            $(#[$meta])*
            pub struct $name {
                required $required
                optional { $($optional)* $($(#[$option_meta])* $option: $type,)* }
            }
        }

        impl $name {
            fn take_run_options(&mut self) -> $crate::ops::tasks::run_options::RunOptions {
                let mut options = $crate::ops::tasks::run_options::RunOptions::default();
                $(options.$option = self.$option.take();)*
                options
            }
        }
    };
}

macro_rules! options_alone {
    ({} { $($(#[$option_meta:meta])* $option:ident: $type:ty,)* }) => {
        /// A request's run options, as they were given.
        #[derive(Default, serde::Serialize)]
        pub(in crate::ops) struct RunOptions {
            $(pub $option: Option<$type>,)*
        }
    };
}

with_run_options! { options_alone {} }

impl RunOptions {
    /// The name of the first option that asks for something.
    pub fn first_given(&self) -> Option<String> {
        let serde_json::Value::Object(options) = serde_json::to_value(self).ok()? else { return None };
        let is_given = |value: &serde_json::Value| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty);
        options.into_iter().find(|(_, value)| is_given(value)).map(|(name, _)| name)
    }

    /// Refuses a value that no run could take.
    pub fn check(&self) -> Result<()> {
        if self.retries.is_some_and(|retries| retries > MOST_RETRIES) {
            return Err(Error::invalid_input(format!("retries must be from 0 to {MOST_RETRIES}")));
        }
        let command = self.verify.as_deref().unwrap_or_default();
        if command.len() > LONGEST_VERIFY {
            return Err(Error::invalid_input(format!(
                "verify must be a command of at most {LONGEST_VERIFY} bytes; put a longer one in a script"
            )));
        }
        if command.contains('\0') {
            return Err(Error::invalid_input("verify holds a NUL character, which no command can"));
        }
        if self.timeout_seconds.is_some_and(|seconds| seconds.is_nan() || seconds <= 0.0) {
            return Err(Error::invalid_input("timeout_seconds must be more than 0"));
        }
        let tools = self.allowed_tools.as_ref().map(|tools| tools.join(","));
        crate::ops::call::arguments::check_label("allowed_tools", tools.as_deref())?;
        if let Some(model) = &self.model {
            check_model(model).map_err(|problem| Error::invalid_input(format!("model: {problem}")))?;
        }
        if let Some(effort) = self.effort.as_deref().filter(|effort| !effort.is_empty()) {
            check_effort(effort).map_err(|problem| Error::invalid_input(format!("effort: {problem}")))?;
        }
        Ok(())
    }
}
