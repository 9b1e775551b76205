//! Resolves a [`Login`] to the current [`Credential`].

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use parking_lot::Mutex;
use rpc::{BaseUrl, Client};
use secrecy::{ExposeSecret, SecretString};

use crate::file::{self, FileVersion};
use crate::{ClientIdentity, Credential, Error, TokenSource, register_token_prefixes};

pub const DEFAULT_BASE_URL: &str = "https://server.codeium.com";

static PARSED_DEFAULT_BASE_URL: LazyLock<BaseUrl> =
    LazyLock::new(|| DEFAULT_BASE_URL.parse().expect("the default is a URL"));

const TOKEN_VARIABLES: [&str; 2] = ["DEVIN_TOKEN", "WINDSURF_API_KEY"];
/// Selects the server of the Devin CLI.
const SERVER_VARIABLE: &str = "WINDSURF_API_SERVER_URL";

/// The configured source of a token.
#[derive(Clone, Debug, Default)]
pub enum Login {
    /// `DEVIN_TOKEN`, else `WINDSURF_API_KEY`, else the Devin CLI's `credentials.toml`.
    #[default]
    Discover,
    /// A session token, a bare JWT, a legacy key or a `cog_` API key.
    Token(SecretString),
    /// A file in the format of `credentials.toml`.
    File(PathBuf),
}

/// One login. Reloads its file when it changes, and renews its session token after invalidation.
#[derive(Debug)]
pub struct Account {
    origin: CredentialOrigin,
    requested_base_url: Option<BaseUrl>,
    /// From [`SERVER_VARIABLE`], unless `requested_base_url` is set.
    environment_base_url: Option<BaseUrl>,
    /// The version and the credential of the file when it was last read.
    cached_file: Mutex<Option<(FileVersion, Credential)>>,
    session: Mutex<Option<ExchangedSession>>,
    /// Held during an API key exchange, so that concurrent calls share one exchange.
    exchange_lock: tokio::sync::Mutex<()>,
}

#[derive(Debug)]
enum CredentialOrigin {
    Token(Result<Credential, Error>),
    NamedFile(PathBuf),
    /// The first of these files that exists. The user did not select it, so `resolve_base_url` restricts its use.
    DefaultFiles(Vec<PathBuf>),
}

#[derive(Debug)]
struct ExchangedSession {
    api_key: Credential,
    token: Credential,
}

impl Account {
    /// `requested_base_url` is the upstream that the user configured, if any. Reads no file.
    pub fn new(login: Login, requested_base_url: Option<BaseUrl>) -> Self {
        register_token_prefixes();
        let environment_base_url = match requested_base_url.is_none().then(parse_server_variable).transpose() {
            Ok(base_url) => base_url.flatten(),
            Err(error) => return Self::with_origin(CredentialOrigin::Token(Err(error)), None),
        };
        let token_base_url = requested_base_url.as_ref().or(environment_base_url.as_ref());
        let build_token_origin = |token: &str, source| {
            CredentialOrigin::Token(Credential::new(
                token,
                token_base_url.unwrap_or(&PARSED_DEFAULT_BASE_URL).clone(),
                source,
            ))
        };
        let origin = match login {
            Login::Token(token) => build_token_origin(token.expose_secret(), TokenSource::Explicit),
            Login::File(path) => CredentialOrigin::NamedFile(path),
            Login::Discover => match TOKEN_VARIABLES.into_iter().find_map(|name| Some((name, read_variable(name)?))) {
                Some((name, token)) => build_token_origin(&token, TokenSource::EnvironmentVariable(name)),
                None => CredentialOrigin::DefaultFiles(file::list_default_paths()),
            },
        };
        Self { environment_base_url, ..Self::with_origin(origin, requested_base_url) }
    }

    fn with_origin(origin: CredentialOrigin, requested_base_url: Option<BaseUrl>) -> Self {
        Self {
            origin,
            requested_base_url,
            environment_base_url: None,
            cached_file: <_>::default(),
            session: <_>::default(),
            exchange_lock: <_>::default(),
        }
    }

    /// Returns the stored credential, without network I/O. A file is reread only if it has changed.
    pub fn load_credential(&self) -> Result<Credential, Error> {
        match &self.origin {
            CredentialOrigin::Token(credential) => credential.clone(),
            CredentialOrigin::NamedFile(path) => self.read_file_if_changed(path, FileVersion::from_path(path)),
            CredentialOrigin::DefaultFiles(paths) => {
                let mut file_versions = paths.iter().map(|path| (path, FileVersion::from_path(path)));
                let existing_file = file_versions.find(
                    |(_, file_version)| !matches!(file_version, Err(error) if error.kind() == ErrorKind::NotFound),
                );
                existing_file.map_or(Err(Error::NotLoggedIn), |(path, file_version)| {
                    self.read_file_if_changed(path, file_version)
                })
            }
        }
    }

    /// Returns the credential that signs calls. A stored API key is first exchanged for a session token.
    pub async fn get_credential(&self, client: &Client, identity: &ClientIdentity) -> Result<Credential, Error> {
        let stored_credential = self.load_credential()?;
        if !stored_credential.is_api_key() {
            return Ok(stored_credential);
        }
        let _exchange_guard = self.exchange_lock.lock().await;
        if let Some(session) = self.session.lock().as_ref().filter(|session| session.api_key == stored_credential) {
            return Ok(session.token.clone());
        }
        let token = stored_credential.exchange_api_key(client, identity).await?;
        *self.session.lock() = Some(ExchangedSession { api_key: stored_credential, token: token.clone() });
        Ok(token)
    }

    /// Drops the cached copies of `credential`, which the upstream rejected as `unauthenticated`.
    pub fn invalidate_credential(&self, credential: &Credential) {
        self.cached_file.lock().take();
        self.session.lock().take_if(|session| session.token == *credential);
    }

    fn read_file_if_changed(
        &self,
        path: &Path,
        file_version: std::io::Result<FileVersion>,
    ) -> Result<Credential, Error> {
        let build_file_error = |reason| Error::InvalidFile { path: path.to_owned(), reason };
        let file_version = file_version.map_err(|error| build_file_error(error.to_string()))?;
        let mut cached_file = self.cached_file.lock();
        if let Some((_, credential)) =
            cached_file.as_ref().filter(|(cached_version, _)| *cached_version == file_version)
        {
            return Ok(credential.clone());
        }
        let credentials_file = file::read_credentials_file(path).map_err(build_file_error)?;
        let base_url = self.resolve_base_url(path, credentials_file.server_url)?;
        let credential =
            Credential::new(credentials_file.token.expose_secret(), base_url, TokenSource::File(path.to_owned()))?;
        *cached_file = Some((file_version, credential.clone()));
        Ok(credential)
    }

    /// A discovered login is sent only to the server that the Devin CLI would use, or to the default server.
    fn resolve_base_url(&self, path: &Path, server_url: Option<BaseUrl>) -> Result<BaseUrl, Error> {
        let is_discovered = matches!(self.origin, CredentialOrigin::DefaultFiles(_));
        // The variable belongs to the CLI's own login, so it does not override the server of a configured file.
        let environment_url = self.environment_base_url.clone().filter(|_| is_discovered || server_url.is_none());
        let login_base_url = environment_url.or(server_url).unwrap_or_else(|| PARSED_DEFAULT_BASE_URL.clone());
        let Some(requested_base_url) = self.requested_base_url.clone() else { return Ok(login_base_url) };
        if is_discovered && requested_base_url != login_base_url && requested_base_url != *PARSED_DEFAULT_BASE_URL {
            return Err(Error::ForeignUpstream {
                path: path.to_owned(),
                login_base_url: login_base_url.into(),
                requested_base_url: requested_base_url.into(),
            });
        }
        Ok(requested_base_url)
    }
}

/// Returns `None` if the variable is unset or blank.
fn read_variable(name: &str) -> Option<String> {
    Some(std::env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

fn parse_server_variable() -> Result<Option<BaseUrl>, Error> {
    let parse_result = read_variable(SERVER_VARIABLE).map(|text| text.parse::<BaseUrl>()).transpose();
    parse_result.map_err(|error| Error::InvalidVariable { name: SERVER_VARIABLE, reason: error.to_string() })
}

#[cfg(test)]
mod tests;
