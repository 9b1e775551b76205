//! Creates, revokes and looks up tokens.

use std::{collections::HashMap, path::Path, sync::Arc};

use parking_lot::{Mutex, RwLock};
use rusqlite::{Connection, TransactionBehavior};
use sha2::{Digest, Sha256};

use crate::{
    clock::get_unix_time,
    database::{JsonColumn, clamp_to_i64},
    error::{Error, Result},
    key_requirement::KeyRequirement,
    private_files::generate_secret,
    token::{DailyUsage, TOKEN_PREFIX, Token, TokenLimits, TokenStatus},
};

const MAX_NAME_CHARS: usize = 64;

type KeyHash = [u8; 32];

/// The in-memory copy of the `tokens` table.
pub(crate) struct TokenRegistry {
    pub key_requirement: KeyRequirement,
    tokens_by_hash: RwLock<HashMap<KeyHash, Arc<Token>>>,
    /// Serializes reloads and saves, so that a slow one cannot overwrite a later one, without blocking lookups on I/O.
    reload_lock: Mutex<()>,
}

impl TokenRegistry {
    pub fn new(state_directory: &Path) -> Self {
        let key_requirement = KeyRequirement::new(state_directory);
        Self { key_requirement, tokens_by_hash: RwLock::default(), reload_lock: Mutex::default() }
    }

    /// Reloads the `tokens` table. Tokens that are already loaded keep their active requests and unsaved usage.
    pub fn reload_tokens(&self, connection: &Connection) -> rusqlite::Result<()> {
        let _reload_guard = self.reload_lock.lock();
        let mut query = connection.prepare("SELECT sha256, name, hint, created_at, limits, day, used FROM tokens")?;
        let rows = query.query_map([], |row| {
            let (hash, name, key_suffix, created_at, JsonColumn(limits), day, token_count) = row.try_into()?;
            let stored_usage = DailyUsage { day, token_count };
            let loaded_token = self.tokens_by_hash.read().get(&hash).cloned();
            let loaded_token = loaded_token.inspect(|token| token.set_stored_usage(stored_usage));
            let create_token = || Arc::new(Token::new(name, key_suffix, created_at, limits, stored_usage));
            Ok((hash, loaded_token.unwrap_or_else(create_token)))
        })?;
        let tokens = rows.collect::<Result<_, _>>()?;
        // The marker is created before a token is deleted, so reading it after the tokens never allows anonymous access.
        self.key_requirement.refresh_state();
        *self.tokens_by_hash.write() = tokens;
        Ok(())
    }

    pub fn add_usage(&self, name: &str, token_count: u64) {
        if let Some(token) = self.tokens_by_hash.read().values().find(|token| token.name == name) {
            token.add_usage(token_count);
        }
    }

    /// Adds each token's unsaved usage to its stored usage, unless that is already of a later day.
    pub fn save_usage(&self, connection: &mut Connection) -> rusqlite::Result<()> {
        // The sum saturates, because SQLite would turn an overflow into a real number, which the column rejects.
        let sql = "UPDATE tokens SET used = ?2 + iif(day = ?1, min(used, 9223372036854775807 - ?2), 0), day = ?1
                   WHERE sha256 = ?3 AND day <= ?1";
        let _reload_guard = self.reload_lock.lock();
        let mut increments: Vec<_> = self
            .tokens_by_hash
            .read()
            .iter()
            .map(|(&hash, token)| (hash, token.clone(), token.get_unsaved_usage()))
            .collect();
        increments.retain(|(.., usage)| usage.token_count > 0);
        if increments.is_empty() {
            return Ok(());
        }
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for (hash, _, usage) in &increments {
            transaction.prepare_cached(sql)?.execute((usage.day, clamp_to_i64(usage.token_count), hash))?;
        }
        transaction.commit()?;
        increments.into_iter().for_each(|(_, token, usage)| token.mark_usage_saved(usage));
        Ok(())
    }

    pub fn has_tokens(&self) -> bool {
        !self.tokens_by_hash.read().is_empty()
    }

    pub fn requires_key(&self) -> bool {
        self.has_tokens() || self.key_requirement.is_set()
    }

    pub fn allow_anonymous_access(&self) -> Result<()> {
        if self.has_tokens() {
            return Err(Error::InvalidInput("tokens still exist; revoke them before allowing anonymous access".into()));
        }
        self.key_requirement.remove_marker()?;
        self.key_requirement.refresh_state();
        Ok(())
    }

    pub fn find_token(&self, key: &str) -> Option<Arc<Token>> {
        self.tokens_by_hash.read().get(&hash_key(key)).cloned()
    }

    pub fn list_tokens(&self) -> Vec<TokenStatus> {
        let mut tokens: Vec<_> = self.tokens_by_hash.read().values().map(|token| token.get_status()).collect();
        tokens.sort_by(|left, right| left.name.cmp(&right.name));
        tokens
    }

    pub fn create_token(&self, connection: &Connection, name: &str, limits: TokenLimits) -> Result<String> {
        validate_token(name, &limits).map_err(Error::InvalidInput)?;
        let key = format!("{TOKEN_PREFIX}{}", generate_secret());
        let sql = "INSERT OR IGNORE INTO tokens (name, sha256, hint, created_at, limits) VALUES (?, ?, ?, ?, ?)";
        self.key_requirement.create_marker()?;
        let values = (name, hash_key(&key), &key[key.len() - 4..], get_unix_time(), JsonColumn(limits));
        if connection.execute(sql, values)? == 0 {
            return Err(Error::InvalidInput(format!("a token named \"{name}\" already exists")));
        }
        self.reload_tokens(connection)?;
        Ok(key)
    }

    pub fn revoke_token(&self, connection: &Connection, name: &str) -> Result<()> {
        if !connection.prepare("SELECT 1 FROM tokens WHERE name = ?")?.exists([name])? {
            return Err(Error::NotFound(format!("there is no token named {name:?}")));
        }
        // The marker may have been deleted, or could not be created when the store was opened.
        self.key_requirement.create_marker()?;
        connection.execute("DELETE FROM tokens WHERE name = ?", [name])?;
        Ok(self.reload_tokens(connection)?)
    }
}

fn hash_key(key: &str) -> KeyHash {
    Sha256::digest(key).into()
}

fn validate_token(name: &str, limits: &TokenLimits) -> Result<(), String> {
    let is_valid_name = name.starts_with(char::is_alphanumeric)
        && name.chars().count() <= MAX_NAME_CHARS
        && name.chars().all(|character| character.is_alphanumeric() || "-_.".contains(character));
    if !is_valid_name {
        Err(format!(
            "a token name must be up to {MAX_NAME_CHARS} letters, digits and - _ . and start with a letter or digit"
        ))
    } else if limits.models.iter().any(|pattern| pattern.is_empty() || pattern.contains(char::is_whitespace)) {
        Err("a model pattern must not be empty or contain whitespace".into())
    } else if limits.max_concurrency == Some(0) || limits.tokens_per_day == Some(0) {
        Err("`max_concurrency` and `tokens_per_day` must be at least 1; omit a limit to disable it".into())
    } else {
        Ok(())
    }
}
