//! What a worker sees besides its project: the system, and the user's toolchains and caches.

use camino::{Utf8Path, Utf8PathBuf};

use super::variables::is_secret;
use crate::{Options, files};

pub(super) const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/opt",
    "/sys",
    "/snap",
    "/nix/store",
    "/nix/var/nix/profiles",
    "/gnu/store",
    "/home/linuxbrew/.linuxbrew",
    "/run/current-system",
    "/var/cache/fontconfig",
    "/var/lib/alternatives",
    "/var/lib/ca-certificates",
    "/var/lib/dpkg",
    "/var/lib/gems",
    "/var/lib/texmf",
    // Often a link into /run or /mnt.
    "/etc/resolv.conf",
];

/// What root could otherwise read in the system's folders.
pub(super) const SYSTEM_SECRETS: &[&str] = &[
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/ssh",
    "/etc/ssl/private",
    "/etc/pki/tls/private",
    "/etc/letsencrypt",
    "/etc/wireguard",
    "/etc/NetworkManager/system-connections",
    "/etc/kubernetes",
    "/etc/rancher",
    "/etc/krb5.keytab",
];

/// How a worker may use a folder or file of the user's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    /// Programs and libraries, which it only reads.
    Toolchain,
    /// Downloads that their tool can use without writing to them.
    Packages,
    /// A cache that its tool writes to on every use.
    Cache,
    /// A file of settings, of which it gets a copy without the secrets.
    Settings,
}

/// A folder below home, the variable that moves it, and what in it a worker may use. `.` is all of it.
struct Place {
    folder: &'static str,
    variable: &'static str,
    toolchains: &'static [&'static str],
    packages: &'static [&'static str],
    caches: &'static [&'static str],
    settings: &'static [&'static str],
}

const NOTHING: Place = Place { folder: "", variable: "", toolchains: &[], packages: &[], caches: &[], settings: &[] };

const fn toolchain(folder: &'static str, variable: &'static str) -> Place {
    Place { folder, variable, toolchains: &["."], ..NOTHING }
}

const fn cache(folder: &'static str, variable: &'static str) -> Place {
    Place { folder, variable, caches: &["."], ..NOTHING }
}

#[rustfmt::skip]
const PLACES: &[Place] = &[
    Place {
        toolchains: &[
            ".local/bin", ".local/lib", ".local/pipx", ".linuxbrew", ".nix-profile", ".local/state/nix/profiles",
            ".local/state/fnm_multishells", ".virtualenvs", ".npm-global/bin", ".npm-global/lib", ".yarn/bin", ".rvm",
            ".gem/ruby", ".ghcup", ".opam", ".jdks", ".julia/juliaup", ".dotnet/sdk", ".dotnet/shared", ".dotnet/host",
            "miniconda3", "anaconda3", "miniforge3", "mambaforge", "micromamba", ".conda/envs", ".pixi/envs", "sdk",
            "Android/Sdk", ".tool-versions", ".python-version", ".nvmrc",
        ],
        packages: &[".m2/repository", ".m2/wrapper", ".nuget/packages", ".hex/packages", ".pub-cache/hosted"],
        caches: &[
            ".yarn/berry/cache", ".pnpm-store", ".ivy2/cache", ".bundle/cache", ".ccache", "Library/Caches/pip",
            "Library/Caches/go-build",
        ],
        settings: &[".npmrc", ".pip/pip.conf", ".condarc"],
        ..NOTHING
    },
    Place {
        folder: ".cargo", variable: "CARGO_HOME", toolchains: &["bin", "env"], packages: &["registry", "git"],
        settings: &["config.toml", "config"], ..NOTHING
    },
    Place {
        folder: ".local/share", variable: "XDG_DATA_HOME",
        toolchains: &["uv/python", "uv/tools", "pipx", "virtualenvs", "pypoetry/venv", "fnm", "gem/ruby", "pnpm"],
        caches: &["pnpm/store"], ..NOTHING
    },
    Place {
        folder: ".cache", variable: "XDG_CACHE_HOME", packages: &["ms-playwright", "puppeteer", "Cypress", "node"],
        caches: &[
            "pip", "uv", "pypoetry", "pdm", "pre-commit", "yarn", "pnpm", "node-gyp", "deno", "go-build", "ccache",
            "sccache", "zig", "composer", "coursier",
        ],
        ..NOTHING
    },
    Place {
        folder: ".config", variable: "XDG_CONFIG_HOME", toolchains: &["nvm"],
        settings: &["pip/pip.conf", "uv/uv.toml", "go/env", "mise/config.toml"], ..NOTHING
    },
    Place { folder: ".npm", variable: "npm_config_cache", caches: &["_cacache", "_npx"], ..NOTHING },
    Place { folder: "go", variable: "GOPATH", toolchains: &["bin"], packages: &["pkg"], ..NOTHING },
    Place { folder: ".gradle", variable: "GRADLE_USER_HOME", caches: &["caches", "wrapper", "jdks"], ..NOTHING },
    Place { folder: ".bun", variable: "BUN_INSTALL", toolchains: &["bin"], caches: &["install"], ..NOTHING },
    toolchain(".rustup", "RUSTUP_HOME"),
    toolchain(".pyenv", "PYENV_ROOT"),
    toolchain(".nvm", "NVM_DIR"),
    toolchain(".fnm", "FNM_DIR"),
    toolchain(".volta", "VOLTA_HOME"),
    toolchain(".nodenv", "NODENV_ROOT"),
    toolchain(".rbenv", "RBENV_ROOT"),
    toolchain(".asdf", "ASDF_DATA_DIR"),
    toolchain(".sdkman", "SDKMAN_DIR"),
    toolchain(".local/share/mise", "MISE_DATA_DIR"),
    toolchain(".local/share/uv/python", "UV_PYTHON_INSTALL_DIR"),
    toolchain("", "CONDA_PREFIX"),
    toolchain("", "GOROOT"),
    toolchain("", "JAVA_HOME"),
    toolchain("", "VIRTUAL_ENV"),
    cache("", "CARGO_TARGET_DIR"),
    cache("", "GOCACHE"),
    cache("", "GOMODCACHE"),
    cache("", "PIP_CACHE_DIR"),
    cache("", "UV_CACHE_DIR"),
];

/// Where version managers put commands. A shell's start-up files, which a worker does not see, add them to the PATH.
const COMMAND_FOLDERS: &[&str] = &[
    ".local/bin",
    ".cargo/bin",
    "go/bin",
    ".bun/bin",
    ".volta/bin",
    ".pyenv/shims",
    ".rbenv/shims",
    ".asdf/shims",
    ".local/share/mise/shims",
];

/// Variables that name the certificates to trust, which a company often keeps in home.
const CERTIFICATE_VARIABLES: &[&str] = &[
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];

/// The user's toolchains, caches and tool settings that exist, as they are named.
pub(crate) fn of_user(options: &Options) -> Vec<(Utf8PathBuf, Use)> {
    let mut found = Vec::new();
    for place in PLACES {
        let Some(folder) = place.folder(options).filter(|folder| folder.is_dir()) else { continue };
        for (names, usage) in [
            (place.toolchains, Use::Toolchain),
            (place.packages, Use::Packages),
            (place.caches, Use::Cache),
            (place.settings, Use::Settings),
        ] {
            let paths = names.iter().map(|name| folder.join(name).components().collect::<Utf8PathBuf>());
            found.extend(paths.filter(|path| path.exists()).map(|path| (path, usage)));
        }
    }
    let certificates = CERTIFICATE_VARIABLES.iter().filter_map(|name| options.var(name)).map(Utf8PathBuf::from);
    found.extend(certificates.filter(|path| path.is_absolute()).map(|path| (path, Use::Toolchain)));
    found
}

impl Place {
    fn is_all_toolchain(&self) -> bool {
        self.toolchains == ["."]
    }

    /// `None` for a place that only its variable names, if that is unset.
    fn folder(&self, options: &Options) -> Option<Utf8PathBuf> {
        match options.var(self.variable) {
            Some(moved) => Some(Utf8PathBuf::from(moved)).filter(|folder| folder.is_absolute()),
            None if self.folder.is_empty() && !self.variable.is_empty() => None,
            None => Some(options.home.join(self.folder)),
        }
    }
}

/// The variables that let version managers find the user's toolchains from another home.
pub(crate) fn variables_for_another_home(options: &Options) -> Vec<(&'static str, Utf8PathBuf)> {
    let whole_toolchains = PLACES.iter().filter(|place| place.is_all_toolchain());
    let folders = whole_toolchains.filter_map(|place| Some((place.variable, place.folder(options)?)));
    folders.filter(|(_, folder)| folder.is_dir()).collect()
}

/// The folders of commands that a login shell would have added to the PATH.
pub(crate) fn command_folders(options: &Options) -> impl Iterator<Item = Utf8PathBuf> {
    COMMAND_FOLDERS.iter().map(|folder| options.home.join(folder)).filter(|folder| folder.is_dir())
}

/// What the programs in a folder need in order to run: that folder, and the libraries beside it.
pub(crate) fn installation(program_folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let real = files::resolve(program_folder);
    if let Some(packages) = real.ancestors().filter(|folder| folder.ends_with("node_modules")).last() {
        return vec![program_folder.to_owned(), packages.to_owned()];
    }
    let mut needed = vec![program_folder.to_owned()];
    if real.ends_with("shims") {
        needed.extend(real.parent().map(Utf8Path::to_owned));
    }
    if real.ends_with("bin")
        && let Some(prefix) = real.parent()
    {
        needed.extend(["lib", "lib64", "libexec", "include", "pyvenv.cfg"].map(|name| prefix.join(name)));
    }
    needed
}

/// A file of settings without the lines that could hold a secret.
pub(super) fn settings_without_secrets(file: &Utf8Path) -> String {
    let text = files::read_text(file).unwrap_or_default();
    // All of .npmrc is on the denylist. Its registries are kept because npm's cache is keyed by them.
    let keeps_only_registries = file.ends_with(".npmrc");
    let mut kept = String::new();
    for line in text.lines().filter(|line| !is_comment(line)) {
        let (key, value) = line.split_once('=').unwrap_or(("", line));
        let key = key.trim();
        let value = value.trim().trim_start_matches(['"', '\'']);
        let is_registry = key == "registry" || (key.starts_with('@') && key.ends_with(":registry"));
        let may_hold_secret = is_secret(key, value) || is_secret("", &line.replace(' ', ""));
        if !may_hold_secret && (is_registry || !keeps_only_registries) {
            kept.extend([line, "\n"]);
        }
    }
    kept
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with(['#', ';'])
}

/// Whether [`settings_without_secrets`] would take more than comments out of a file.
pub(crate) fn holds_secret(file: &Utf8Path) -> bool {
    let count_settings = |text: &str| text.lines().filter(|line| !is_comment(line)).count();
    count_settings(&files::read_text(file).unwrap_or_default()) != count_settings(&settings_without_secrets(file))
}

/// The variables that move one of these folders, with where they move it.
pub(super) fn moved_folders(options: &Options) -> impl Iterator<Item = (&'static str, Utf8PathBuf)> {
    let names = PLACES.iter().filter(|place| !place.is_all_toolchain()).map(|place| place.variable);
    names.chain(["XDG_STATE_HOME"]).filter_map(|name| Some((name, options.var(name)?.into())))
}
