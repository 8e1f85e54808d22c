//! Which environment variables a worker's commands may not see.

/// A name that holds one of these, anywhere, is a secret's.
const SECRET_PARTS: &[&str] = &[
    "AUTH",
    "BEARER",
    "CONNECTIONSTRING",
    "CONNECTION_STRING",
    "CONN_STR",
    "COOKIE",
    "CRED",
    "HEADERS",
    "KEY",
    "MNEMONIC",
    "PASS",
    "PRIVATE",
    "PWD",
    "SECRET",
    "SESSION",
    "TOKEN",
    "WEBHOOK",
];
/// The same, but only as a whole word between underscores, since each is part of many other words.
const SECRET_WORDS: &[&str] = &["DSN", "HMAC", "JWT", "OTP", "PAT", "PIN", "PSK", "PW", "SALT", "SAS", "SK", "TOTP"];
/// Names that look secret and are not. A trailing `*` matches any ending.
const ORDINARY_NAMES: &[&str] = &["GIT_AUTHOR_*", "GIT_CONFIG_KEY_*", "GOPRIVATE", "OLDPWD", "PWD", "XDG_SESSION_*"];
/// How the keys of well-known services begin.
const KEY_PREFIXES: &[&str] = &[
    "AGE-SECRET-KEY-",
    "AIza",
    "AKIA",
    "ASIA",
    "Bearer ",
    "dckr_pat_",
    "dop_v1_",
    "eyJ",
    "gho_",
    "ghp_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "hf_",
    "hvs.",
    "npm_",
    "pypi-",
    "rk_live_",
    "sk-",
    "sk_live_",
    "sk_test_",
    "xapp-",
    "xox",
];
/// No key of those services is shorter.
const SHORTEST_KEY: usize = 20;

/// Whether the name or the value of a variable, or of a setting, marks it as a secret.
pub(crate) fn is_secret(name: &str, value: &str) -> bool {
    is_secret_name(name) || is_secret_value(value)
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    if crate::text::fits_any(ORDINARY_NAMES, &name) {
        return false;
    }
    SECRET_PARTS.iter().any(|part| name.contains(part)) || name.split('_').any(|word| SECRET_WORDS.contains(&word))
}

fn is_secret_value(value: &str) -> bool {
    let is_known_key = value.len() >= SHORTEST_KEY && KEY_PREFIXES.iter().any(|prefix| value.starts_with(prefix));
    let lowered = value.to_ascii_lowercase();
    let marks = ["private key-----", "authorization:", "password=", "pwd=", "secret=", "token=", "key="];
    is_known_key || has_url_with_credentials(value) || marks.iter().any(|mark| lowered.contains(mark))
}

/// A password before the host, or a token in place of a user's name.
fn has_url_with_credentials(value: &str) -> bool {
    value.split("://").skip(1).any(starts_with_credentials)
}

fn starts_with_credentials(after_scheme: &str) -> bool {
    let address = after_scheme.split_whitespace().next().unwrap_or_default();
    let Some((before_at, _)) = address.rsplit_once('@') else { return false };
    match before_at.split_once('/') {
        None => before_at.contains(':') || before_at.len() >= SHORTEST_KEY,
        // Either a password holds the slash, or a path holds the `@`, as in `host:4873/@scope`.
        Some((before_slash, _)) => {
            before_slash.rsplit_once(':').is_some_and(|(_, port_or_password)| port_or_password.parse::<u16>().is_err())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_known_by_name() {
        let names = "PGPASSWORD MYSQL_PWD SSHPASS DB_PASS GPG_PASSPHRASE NGROK_AUTHTOKEN BW_SESSION API_KEYS SENTRY_DSN \
                     npm_config__auth OP_SESSION_work GH_PAT SLACK_WEBHOOK_URL SSH_AUTH_SOCK ANTHROPIC_CUSTOM_HEADERS";
        for name in names.split_whitespace() {
            assert!(is_secret(name, "x"), "{name}");
        }
        for name in ["PATH", "PWD", "HOME", "GIT_AUTHOR_NAME", "GIT_CONFIG_KEY_0", "SSL_CERT_FILE", "PYTHONPATH"] {
            assert!(!is_secret(name, "x"), "{name}");
        }
    }

    #[test]
    fn secrets_are_known_by_value() {
        for value in [
            "postgres://app:hunter2@db/app",
            "redis://:hunter2@cache",
            "postgres://app:pa/ss@db/app",
            "https://0123456789abcdef0123456789@example.invalid/repo",
            "https://example.invalid/?api_key=1",
            "Server=db;Password=x",
            "ghp_0123456789abcdefghijkl",
        ] {
            assert!(is_secret("SETTING", value), "{value}");
        }
        for value in ["postgres://app@db/app", "http://localhost:4873/@scope", "ssh://git@example.invalid/x", "sk-SK"] {
            assert!(!is_secret("SETTING", value), "{value}");
        }
    }
}
