//! A copy of each cooldown outside the database, so that no damage to the database lets a limited account be called.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use llm::{Cooldown, CooldownScope};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    error::{Error, Result},
    private_files,
};

/// A cooldown with the columns of the `cooldowns` table.
#[derive(Serialize, Deserialize)]
pub(crate) struct CooldownRow {
    pub account: String,
    #[serde(rename = "login")]
    pub token_digest: String,
    #[serde(rename = "scope")]
    pub scope_key: String,
    #[serde(rename = "until")]
    pub expires_at: i64,
    pub reason: String,
}

impl CooldownRow {
    pub fn from_cooldown(Cooldown { account, token_digest, scope, expires_at, reason }: Cooldown) -> Self {
        Self { account, token_digest, scope_key: scope.to_storage_key(), expires_at, reason }
    }

    /// Returns `None` for a scope that a later version stored, which this version cannot apply.
    pub fn into_cooldown(self) -> Option<Cooldown> {
        let Self { account, token_digest, scope_key, expires_at, reason } = self;
        Some(Cooldown {
            account,
            token_digest,
            scope: CooldownScope::from_storage_key(&scope_key)?,
            expires_at,
            reason,
        })
    }
}

/// Has one file for each account and scope, so that gateways on one state directory need no lock.
#[derive(Clone)]
pub(crate) struct CooldownFiles {
    directory: PathBuf,
}

impl CooldownFiles {
    pub fn new(state_directory: &Path) -> Self {
        Self { directory: state_directory.join("cooldowns") }
    }

    /// Atomically replaces the file with the account and scope of `row`.
    pub fn write_cooldown(&self, row: &CooldownRow) -> Result<()> {
        let digest = Sha256::digest(format!("{}\0{}", row.account, row.scope_key));
        let path = self.directory.join(hex::encode(&digest[..8])).with_extension("json");
        let write_file = || -> io::Result<()> {
            private_files::create_directory(&self.directory)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.directory)?;
            io::Write::write_all(&mut file, &serde_json::to_vec(row)?)?;
            file.persist(&path)?;
            Ok(())
        };
        write_file().map_err(Error::for_path(&path))
    }

    /// Skips unreadable files, because the database has the other copy.
    pub fn read_cooldowns(&self) -> impl Iterator<Item = CooldownRow> + use<> {
        let paths = fs::read_dir(&self.directory).into_iter().flatten().flatten().map(|entry| entry.path());
        paths
            .filter(|path| path.extension().is_some_and(|extension| extension == "json"))
            .filter_map(|path| serde_json::from_slice(&fs::read(path).ok()?).ok())
    }
}
