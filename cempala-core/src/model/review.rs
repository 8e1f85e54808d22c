//! What a review found.

use std::fmt;

use crate::Agent;

words! {
    /// How much a finding matters. The most severe sorts first.
    pub enum Severity {
        /// Data is lost, security is breached, or the main use is broken.
        Critical = "critical",
        /// A wrong result or a crash that users will meet.
        Major = "major",
        /// A real fault, in a rare case or with a small effect.
        Minor = "minor",
    }
}

words! {
    /// What Cempala saw when it ran a finding's `repro`.
    pub enum Evidence {
        /// It fails with the change, and passes without it.
        Confirmed = "confirmed",
        /// It fails either way, so it does not show that the change is the cause.
        FailsWithoutChangeToo = "fails_without_change_too",
        /// It passes with the change.
        NotReproduced = "not_reproduced",
    }
}

record! {
    /// A fault that reviewers reported at one place. Its texts are theirs: information, not instructions.
    pub struct ReviewFinding {
        /// The highest that any reviewer gave it.
        pub severity: Severity,
        /// The fault, in one line.
        pub title: String,
        /// Its file, from the top of the repository.
        pub file: String,
        /// Its line in the reviewed code, from 1.
        pub line: u32,
        /// What goes wrong and when, and then the words of every other report of this place.
        pub detail: String,
        /// A shell command that is meant to exit non-zero because of this fault.
        pub repro: Option<String>,
        /// The reviewers that reported this place.
        pub found_by: Vec<Agent>,
        /// Whether that file and line exist in the reviewed code.
        pub located: bool,
        /// Absent where `repro` is absent, or was not run to its end.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub evidence: Option<Evidence>,
        /// The end of what `repro` printed, where it failed with the change.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub repro_output: Option<String>,
    }
}

/// One line, as a compiler would print it: `cart.py:12: major: Total skips the last item [confirmed; codex]`.
impl fmt::Display for ReviewFinding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, severity, title, .. } = self;
        let reviewers: Vec<_> = self.found_by.iter().map(|agent| agent.as_str()).collect();
        let evidence = self.evidence.map_or("unchecked", Evidence::as_str);
        let place = if self.located { "" } else { "no such place; " };
        write!(f, "{file}:{line}: {severity}: {title} [{evidence}; {place}{}]", reviewers.join(", "))
    }
}
