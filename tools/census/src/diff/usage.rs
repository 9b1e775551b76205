//! Marks the changes that affect recorded traffic.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use cli::format_count;
use recording::Codec;
use schema::DescriptorSet;
use traffic::{Census, CensusReport};

use super::change::{ChangeAction, ChangeClass, UsageKey};
use super::report::DiffReport;
use crate::recordings::add_recordings;

/// Sets `is_used` on each change by reading `recordings` with `old_schema`, and adds a note with their call count.
pub fn mark_used_changes(report: &mut DiffReport, old_schema: &DescriptorSet, recordings: &[PathBuf]) -> Result<()> {
    let pool = old_schema.build_pool()?;
    let run_census = |mut census: Census| {
        // With incomplete traffic, a breaking change could be marked as unused.
        let unreadable_count = add_recordings(&mut census, recordings);
        ensure!(unreadable_count == 0, "--used-in: cannot read {}", format_count(unreadable_count, "recording"));
        Ok(census.build_report())
    };
    let census = run_census(Census::new(&pool))?;
    ensure!(!census.methods.is_empty(), "--used-in: the recordings contain no call to any RPC of the old schema");
    let used_keys = list_used_keys(&census);
    let json_keys = match census.json_message_count {
        0 => HashSet::new(),
        _ => list_used_keys(&run_census(Census::new(&pool).with_only_codec(Codec::Json))?),
    };
    for change in report.list_changes_mut().filter(|change| change.class != ChangeClass::Additive) {
        let is_used = used_keys.contains(&change.usage_key);
        change.is_used = Some(is_used);
        // Reserving a number is wire compatible, but the peer now ignores that field and no longer sends it.
        let is_reserved_deletion =
            change.action == ChangeAction::Removed && change.class == ChangeClass::NameOnly && change.number.is_some();
        if (is_used && is_reserved_deletion) || (change.breaks_json && json_keys.contains(&change.usage_key)) {
            change.class = ChangeClass::Breaking;
        }
    }
    let call_count = format_count(census.methods.iter().map(|method| method.call_count).sum::<u64>(), "call");
    report.notes.push(format!("The recordings contain {call_count} to {}.", format_count(census.methods.len(), "RPC")));
    Ok(())
}

fn list_used_keys(census: &CensusReport) -> HashSet<UsageKey> {
    let mut keys: HashSet<_> = census.methods.iter().map(|method| UsageKey::Rpc(method.name.clone())).collect();
    let fields = census.messages.iter().map(|message| (&message.name, &message.fields));
    for (owner, members) in fields.chain(census.enums.iter().map(|enum_count| (&enum_count.name, &enum_count.values))) {
        keys.insert(UsageKey::Type(owner.clone()));
        keys.extend(members.iter().map(|member| UsageKey::Number(owner.clone(), member.number)));
    }
    keys
}
