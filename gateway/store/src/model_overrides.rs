//! The operator's per-model overrides, stored in the `switches` table.

use llm::ModelOverride;
use rusqlite::{Connection, TransactionBehavior};

use crate::error::{Error, Result};

pub(crate) fn load_model_overrides(connection: &Connection) -> rusqlite::Result<Vec<ModelOverride>> {
    let mut query = connection.prepare("SELECT model, hidden, redirect FROM switches ORDER BY model")?;
    let model_overrides = query.query_map([], |row| {
        let (model, is_hidden, redirect) = row.try_into()?;
        Ok(ModelOverride { model, is_hidden, redirect })
    })?;
    model_overrides.collect()
}

pub(crate) fn set_model_override(
    connection: &mut Connection,
    model_override: &ModelOverride,
) -> Result<Vec<ModelOverride>> {
    let ModelOverride { model, is_hidden, redirect } = model_override;
    if model.is_empty() || redirect.as_deref() == Some("") {
        return Err(Error::InvalidInput("`model` and `redirect` must not be empty".into()));
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    transaction.execute("INSERT OR REPLACE INTO switches VALUES (?, ?, ?)", (model, is_hidden, redirect))?;
    transaction.execute("DELETE FROM switches WHERE NOT hidden AND redirect IS NULL", [])?;
    let model_overrides = load_model_overrides(&transaction)?;
    transaction.commit()?;
    Ok(model_overrides)
}
