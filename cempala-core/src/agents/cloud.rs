//! The credentials that a CLI, though not its commands, needs in order to reach a cloud's models.

use camino::Utf8PathBuf;

use super::Draft;
use crate::sandbox::Sandbox;

#[derive(Clone, Copy)]
pub(super) enum Cloud {
    Amazon,
    Google,
    Microsoft,
}

impl Cloud {
    /// Its folder below home, and the variables that name files of its elsewhere.
    fn credentials(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::Amazon => {
                (".aws", &["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE"])
            }
            Self::Google => (".config/gcloud", &["CLOUDSDK_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS"]),
            Self::Microsoft => (".azure", &["AZURE_CONFIG_DIR", "AZURE_FEDERATED_TOKEN_FILE"]),
        }
    }

    /// Returns the paths that were shown.
    pub fn show_to_cli(self, draft: &Draft, sandbox: &mut Sandbox) -> Vec<Utf8PathBuf> {
        let (folder, variables) = self.credentials();
        let named = variables.iter().filter_map(|name| draft.env.get(name));
        let paths: Vec<_> = named.chain([folder]).map(|path| draft.options.expand(path, &draft.options.home)).collect();
        paths.iter().for_each(|path| sandbox.program_view().show(path));
        paths
    }
}
