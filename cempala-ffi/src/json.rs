//! Calls by name through UniFFI, for Python.
//!
//! Python's JSON codec is native code, and many times faster than UniFFI's field-by-field converters. Nothing here
//! calls back into Python, where a Rust thread could meet an interpreter that is exiting.

use std::time::Duration;

use cempala_core::{Error, Reply};

use crate::call::{Call, Event};
use crate::host::{Begin, Host};
use crate::settings::Settings;

/// A refusal, as the JSON of a reply.
#[derive(Debug, thiserror::Error, uniffi::Error)]
pub enum JsonError {
    #[error("{reply}")]
    Refused { reply: String },
}

impl From<Error> for JsonError {
    fn from(error: Error) -> Self {
        Self::Refused { reply: Reply::from(error).json }
    }
}

#[derive(uniffi::Object)]
pub struct JsonHost(Host);

#[derive(uniffi::Object)]
pub struct JsonCall(Call);

// Text comes as bytes, which UniFFI borrows where it would copy a string.
#[uniffi::export]
impl JsonHost {
    #[uniffi::constructor]
    pub fn new(settings: &[u8]) -> Result<Self, JsonError> {
        let settings = Settings::parse(text("the options", settings)?)?;
        Ok(Self(Host::open(settings)?))
    }

    pub fn start(&self, operation: &[u8], arguments: &[u8], follows: bool) -> Result<JsonCall, JsonError> {
        let operation = text("the operation", operation)?;
        let arguments = text("the arguments", arguments)?;
        Ok(JsonCall(Call::start(&self.0, Begin::Here, operation, arguments, follows)?))
    }

    pub fn close(&self) {
        self.0.close();
    }
}

#[uniffi::export]
impl JsonCall {
    /// The JSON of a progress report or of the reply, or nothing if neither came in time.
    pub fn next(&self, milliseconds: u32) -> Result<String, JsonError> {
        Ok(match self.0.next(Some(Duration::from_millis(milliseconds.into())))? {
            Some(Event::Progress(json) | Event::Reply(Reply { json, .. })) => json,
            None => String::new(),
        })
    }

    pub fn descriptor(&self) -> Option<i32> {
        self.0.descriptor()
    }

    pub fn abandon(&self) {
        self.0.abandon();
    }
}

#[uniffi::export]
pub fn release() -> String {
    env!("CARGO_PKG_VERSION").into()
}

pub fn text<'a>(name: &str, bytes: &'a [u8]) -> Result<&'a str, Error> {
    str::from_utf8(bytes).map_err(|cause| Error::invalid_input(format!("{name} must be UTF-8: {cause}")))
}
