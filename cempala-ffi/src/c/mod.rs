//! The C ABI. `include/cempala.h` is generated from this module, comments included.

#![allow(unsafe_code)]

mod boundary;
mod status;

use std::ffi::{CString, c_char, c_int};
use std::time::Duration;

use boundary::{Answer, Registry, answer, cleared, give, guard, null, respond, text};
use cempala_core::{OPERATIONS, Result};
pub use status::CempalaStatus;

use crate::call::{Call, Event};
use crate::host::{Begin, Host};
use crate::settings::Settings;

/// Changes only when a program built with an earlier header would break.
pub const CEMPALA_ABI_VERSION: u32 = 1;

/// An open handle.
pub struct Cempala;

/// A call that `cempala_start` began.
pub struct CempalaCall;

static HOSTS: Registry<Host> = Registry::new();
static CALLS: Registry<Call> = Registry::new();
const DONE: Answer = (CempalaStatus::Ok, None);

/// The library's release, such as "0.7.0". Do not free it.
#[unsafe(no_mangle)]
pub extern "C" fn cempala_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The `CEMPALA_ABI_VERSION` that the library was built with.
#[unsafe(no_mangle)]
pub extern "C" fn cempala_abi_version() -> u32 {
    CEMPALA_ABI_VERSION
}

/// Every operation, as a JSON list of `{name, description, schema}`. Free it with `cempala_string_free`.
#[unsafe(no_mangle)]
pub extern "C" fn cempala_operations() -> *mut c_char {
    let rows = OPERATIONS
        .iter()
        .map(|it| serde_json::json!({"name": it.name(), "description": it.description(), "schema": it.schema()}));
    guard(|| Ok(give(rows.collect::<serde_json::Value>().to_string()))).unwrap_or_default()
}

/// Opens a handle. `options_json` is a JSON object, or NULL for the defaults.
/// On failure `*out` is NULL and `*error_json` is `{"ok": false, "error", "code"}`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cempala_open(
    options_json: *const c_char,
    out: *mut *mut Cempala,
    error_json: *mut *mut c_char,
) -> CempalaStatus {
    // SAFETY: the header's rules for pointers.
    let (options, out, error) = unsafe { (text("options_json", options_json), cleared(out), cleared(error_json)) };
    respond(error, || {
        let out = out.ok_or_else(|| null("out"))?;
        let settings = Settings::parse(options?.unwrap_or_default())?;
        *out = HOSTS.insert(Host::open(settings)?);
        Ok(DONE)
    })
}

/// Performs an operation and blocks until it has a reply. `arguments_json` is a JSON object, or NULL for none.
/// `*reply_json` is `{"ok": true, "data"}` or, with an error's status, `{"ok": false, "error", "code"}`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cempala_call(
    cempala: *mut Cempala,
    operation: *const c_char,
    arguments_json: *const c_char,
    reply_json: *mut *mut c_char,
) -> CempalaStatus {
    // SAFETY: the header's rules for pointers.
    let (request, reply) = unsafe { (Request::read(operation, arguments_json), cleared(reply_json)) };
    let has_reader = reply.is_some();
    respond(reply, || {
        // A reply that nobody gets could be mail that is now marked read.
        if !has_reader {
            return Err(null("reply_json"));
        }
        let call = request?.start(cempala, Begin::Here)?;
        Ok(answer_for(call.next(None)?))
    })
}

/// Like `cempala_call`, but returns at once, and does all the work on the library's thread.
/// Follow `*out` with `cempala_call_poll`, and free it with `cempala_call_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cempala_start(
    cempala: *mut Cempala,
    operation: *const c_char,
    arguments_json: *const c_char,
    out: *mut *mut CempalaCall,
    error_json: *mut *mut c_char,
) -> CempalaStatus {
    // SAFETY: the header's rules for pointers.
    let (request, out, error) =
        unsafe { (Request::read(operation, arguments_json), cleared(out), cleared(error_json)) };
    respond(error, || {
        let out = out.ok_or_else(|| null("out"))?;
        *out = CALLS.insert(request?.start(cempala, Begin::InBackground)?);
        Ok(DONE)
    })
}

/// Takes a call's news, waiting up to `timeout_ms` for some: 0 never waits, and a negative number has no limit.
///
/// With `CEMPALA_STATUS_PENDING` there is none. With `CEMPALA_STATUS_PROGRESS`, `*json` is the latest
/// `{"task_id", "activity"}`. Any other status ends the call, and it and `*json` are those of `cempala_call`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cempala_call_poll(
    call: *mut CempalaCall,
    timeout_ms: c_int,
    json: *mut *mut c_char,
) -> CempalaStatus {
    // SAFETY: the header's rules for pointers.
    let json = unsafe { cleared(json) };
    let has_reader = json.is_some();
    respond(json, || {
        if !has_reader {
            return Err(null("json"));
        }
        let timeout = if timeout_ms < 0 { None } else { Some(Duration::from_millis(timeout_ms as u64)) };
        Ok(answer_for(CALLS.get("call", call)?.next(timeout)?))
    })
}

/// A descriptor for an event loop, readable while `cempala_call_poll` has news. Only watch it, and stop before
/// `cempala_call_free`, which closes it. It is -1 on Windows and on failure: poll on a timer then.
#[unsafe(no_mangle)]
pub extern "C" fn cempala_call_fd(call: *mut CempalaCall) -> c_int {
    match guard(|| Ok(CALLS.get("call", call)?.descriptor())) {
        Ok(Some(descriptor)) => descriptor,
        Ok(None) | Err(_) => -1,
    }
}

/// Frees a call without blocking. If it has not ended it is abandoned, which ends its wait but never a run: that is
/// what the operation `cancel_task` is for. NULL is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn cempala_call_free(call: *mut CempalaCall) {
    let _nobody_to_tell = guard(|| {
        if let Some(call) = CALLS.remove(call) {
            call.abandon();
        }
        Ok(())
    });
}

/// Frees a string that the library gave. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cempala_string_free(string: *mut c_char) {
    if !string.is_null() {
        // SAFETY: the header's rules for pointers.
        drop(unsafe { CString::from_raw(string) });
    }
}

/// Closes a handle and its session. Calls in flight on any thread, and later ones, end with
/// `CEMPALA_STATUS_INVALID_STATE`; runs go on. NULL is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn cempala_close(cempala: *mut Cempala) {
    let _nobody_to_tell = guard(|| {
        if let Some(host) = HOSTS.remove(cempala) {
            host.close();
        }
        Ok(())
    });
}

/// Makes this process the supervisor of one run, for a host that names itself in the option `supervisor` or
/// `fallback_supervisor`. Call it first thing in `main`, before any thread is started or file opened, and exit with
/// what it returns: it forks, and closes every descriptor but the standard three.
#[unsafe(no_mangle)]
pub extern "C" fn cempala_supervise() -> c_int {
    let succeeded = guard(|| Ok(cempala_core::supervise().is_ok())).unwrap_or(false);
    if succeeded { 0 } else { 1 }
}

struct Request<'a> {
    operation: &'a str,
    arguments: &'a str,
}

impl Request<'_> {
    /// # Safety
    /// Each is NULL or a C string that outlives the request.
    unsafe fn read(operation: *const c_char, arguments: *const c_char) -> Result<Self> {
        // SAFETY: the caller's promise.
        let (operation, arguments) = unsafe { (text("operation", operation)?, text("arguments_json", arguments)?) };
        Ok(Self { operation: operation.ok_or_else(|| null("operation"))?, arguments: arguments.unwrap_or_default() })
    }

    fn start(self, cempala: *mut Cempala, begin: Begin) -> Result<Call> {
        let host = HOSTS.get("the handle", cempala)?;
        // Only a call in the background has a host that can look at its progress.
        let follows = begin == Begin::InBackground;
        Call::start(&host, begin, self.operation, self.arguments, follows)
    }
}

fn answer_for(event: Option<Event>) -> Answer {
    match event {
        None => (CempalaStatus::Pending, None),
        Some(Event::Progress(json)) => (CempalaStatus::Progress, Some(json)),
        Some(Event::Reply(reply)) => answer(reply),
    }
}
