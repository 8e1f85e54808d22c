//! Everything that crosses the C boundary: pointers, strings and panics.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cempala_core::{Error, Reply, Result};
use parking_lot::RwLock;

use super::CempalaStatus;

#[cfg(panic = "abort")]
compile_error!("cempala-ffi turns panics into errors, which needs panic = \"unwind\"");

/// Objects that C holds. Its pointers are only keys that are never used twice, so one that is closed, even by another
/// thread at this moment, is an error and not a dangling pointer.
pub struct Registry<T>(RwLock<BTreeMap<usize, Arc<T>>>);

impl<T> Registry<T> {
    pub const fn new() -> Self {
        Self(RwLock::new(BTreeMap::new()))
    }

    pub fn insert<Opaque>(&self, object: T) -> *mut Opaque {
        // Keys look like real pointers: aligned, and far from NULL.
        static NEXT: AtomicUsize = AtomicUsize::new(1 << 16);
        let key = NEXT.fetch_add(8, Ordering::Relaxed);
        self.0.write().insert(key, Arc::new(object));
        std::ptr::without_provenance_mut(key)
    }

    pub fn get<Opaque>(&self, name: &str, key: *mut Opaque) -> Result<Arc<T>> {
        match self.0.read().get(&key.addr()) {
            Some(object) => Ok(object.clone()),
            None if key.is_null() => Err(null(name)),
            None => Err(Error::invalid_state(format!("{name} was closed or freed"))),
        }
    }

    pub fn remove<Opaque>(&self, key: *mut Opaque) -> Option<Arc<T>> {
        self.0.write().remove(&key.addr())
    }
}

pub fn null(name: &str) -> Error {
    Error::invalid_input(format!("{name} is NULL"))
}

/// # Safety
/// `pointer` is NULL or a C string that outlives `'a`.
pub unsafe fn text<'a>(name: &str, pointer: *const c_char) -> Result<Option<&'a str>> {
    if pointer.is_null() {
        return Ok(None);
    }
    // SAFETY: the caller's promise.
    let string = unsafe { CStr::from_ptr(pointer) };
    crate::json::text(name, string.to_bytes()).map(Some)
}

/// An out parameter, set to NULL for a start.
///
/// # Safety
/// `pointer` is NULL or writable for `'a`.
pub unsafe fn cleared<'a, T>(pointer: *mut *mut T) -> Option<&'a mut *mut T> {
    if pointer.is_null() {
        return None;
    }
    // SAFETY: the caller's promise. It is written first, as C may have left it uninitialized.
    unsafe {
        pointer.write(std::ptr::null_mut());
        Some(&mut *pointer)
    }
}

/// For `cempala_string_free`. JSON escapes NUL, so none can cut it short.
pub fn give(json: String) -> *mut c_char {
    CString::new(json).unwrap_or_default().into_raw()
}

/// The one panic guard.
pub fn guard<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::storage("Cempala failed on a bug of its own; standard error has the details")))
}

/// A status, and the JSON that goes with it.
pub type Answer = (CempalaStatus, Option<String>);

pub fn answer(reply: Reply) -> Answer {
    let status = match &reply.error {
        Some(error) => error.into(),
        None => CempalaStatus::Ok,
    };
    (status, Some(reply.json))
}

/// Runs `work` under the guard, and hands its JSON, or its error's, to C.
pub fn respond(json_out: Option<&mut *mut c_char>, work: impl FnOnce() -> Result<Answer>) -> CempalaStatus {
    let (status, json) = guard(work).unwrap_or_else(|error| answer(error.into()));
    if let Some(out) = json_out
        && let Some(json) = json
    {
        *out = give(json);
    }
    status
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        let mut json = std::ptr::null_mut();
        assert!(matches!(respond(Some(&mut json), || panic!("a bug")), CempalaStatus::Storage));
        // SAFETY: `respond` gave this string away.
        assert!(unsafe { CString::from_raw(json) }.to_string_lossy().starts_with(r#"{"ok":false,"#));
    }
}
