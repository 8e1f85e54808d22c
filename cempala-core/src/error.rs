//! The one error type. Its variants are the codes of the JSON protocol.

use std::fmt::{self, Display};
use std::sync::Arc;

/// The result of any Cempala call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Shared, so that an [`Error`] can be cloned.
type Source = Arc<dyn std::error::Error + Send + Sync>;

macro_rules! errors {
    ($($(#[$doc:meta])* $variant:ident = $code:ident,)*) => {
        /// Why a call was refused. The message names the cause and the next step.
        ///
        /// Where a file or SQLite was at fault, [`source`](std::error::Error::source) gives that error.
        ///
        /// A task that fails is not an error: it is a reply whose status is `failed`.
        #[derive(Clone, Debug)]
        #[cfg_attr(feature = "uniffi", derive(uniffi::Error), uniffi(flat_error, name = "CempalaError"))]
        #[non_exhaustive]
        pub enum Error {
            $($(#[$doc])* #[non_exhaustive] $variant {
                /// The cause and the next step.
                message: String,
                #[doc(hidden)]
                source: Option<Source>,
            },)*
        }

        impl Error {
            /// The `code` of the JSON reply, such as `invalid_input`.
            pub fn code(&self) -> &'static str {
                match self { $(Self::$variant { .. } => stringify!($code),)* }
            }

            /// The cause and the next step. It is whole without the source, whose words it includes.
            pub fn message(&self) -> &str {
                match self { $(Self::$variant { message, .. })|* => message }
            }

            /// Keeps the error that led to this one.
            pub(crate) fn caused_by(mut self, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
                match &mut self { $(Self::$variant { source, .. })|* => *source = Some(Arc::new(cause)) }
                self
            }

            $(#[doc(hidden)] pub fn $code(message: impl Into<String>) -> Self {
                Self::$variant { message: message.into(), source: None }
            })*
        }

        impl std::error::Error for Error {
            fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
                match self { $(Self::$variant { source, .. })|* => Some(source.as_deref()?) }
            }
        }
    };
}

errors! {
    /// An argument or the config file is wrong.
    InvalidInput = invalid_input,
    /// No such task, message or session.
    NotFound = not_found,
    /// The task or message is not in a state that allows this.
    InvalidState = invalid_state,
    /// The folder is on the denylist.
    Denylist = denylist,
    /// The prompt matches a denied pattern.
    DenylistPrompt = denylist_prompt,
    /// No such operation.
    UnknownTool = unknown_tool,
    /// Another session holds the resource.
    Conflict = conflict,
    /// This caller may not do that.
    Forbidden = forbidden,
    /// The input is past a stated limit.
    TooLarge = too_large,
    /// Too many runs, or the notebook is locked. Trying again later can succeed.
    Busy = busy,
    /// The notebook or a file could not be read or written.
    Storage = storage,
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

/// Sources cannot be compared, and the message has their words.
impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        self.code() == other.code() && self.message() == other.message()
    }
}

impl Eq for Error {}

/// Names the file that an I/O error is about.
pub(crate) trait IoContext<T> {
    /// `doing` completes "cannot ...", as in `.at("read", path)`.
    fn at(self, doing: &str, path: impl Display) -> Result<T>;
}

impl<T> IoContext<T> for std::io::Result<T> {
    fn at(self, doing: &str, path: impl Display) -> Result<T> {
        use std::io::ErrorKind::{PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
        self.map_err(|cause| {
            let advice = match cause.kind() {
                StorageFull | QuotaExceeded => "; check that the disk has room, then try again",
                PermissionDenied | ReadOnlyFilesystem if doing != "read" => "; make it and its folder writable",
                _ => "",
            };
            Error::storage(format!("cannot {doing} {path}: {cause}{advice}")).caused_by(cause)
        })
    }
}

impl Error {
    /// The refusal of a request past [`REQUEST_LIMIT`](crate::REQUEST_LIMIT), for hosts that read requests themselves.
    pub fn request_too_large() -> Self {
        Self::too_large("the request is larger than 16 MiB; put the text in a file and name that")
    }
}
