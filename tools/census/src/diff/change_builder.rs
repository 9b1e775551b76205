//! Builds the [`Change`] of a declaration or a member.

use super::change::{Change, ChangeAction, ChangeClass, UsageKey, Verdict};
use super::outline::{Declaration, Member, MemberKey, Outline};

pub const OVERLAY_REASON: &str = "only the overlay declares it";

pub fn build_declaration_change(action: ChangeAction, declaration: &Declaration, verdict: Verdict) -> Change {
    Change {
        kind: declaration.kind,
        symbol: declaration.name.clone(),
        old: (action != ChangeAction::Added).then(|| declaration.format_heading()),
        new: (action != ChangeAction::Removed).then(|| declaration.format_heading()),
        usage_key: UsageKey::Type(declaration.name.clone()),
        new_symbol: (action == ChangeAction::Added).then(|| declaration.name.clone()),
        ..Change::from_file(action, &declaration.file, verdict)
    }
}

pub fn build_member_change(
    action: ChangeAction,
    owner: &Declaration,
    key: &MemberKey,
    member: &Member,
    verdict: Verdict,
) -> Change {
    let (number, usage_key) = match *key {
        MemberKey::Number(number) => (Some(number), UsageKey::Number(owner.name.clone(), number)),
        MemberKey::Name(_) => (None, UsageKey::Rpc(member.symbol.clone())),
    };
    Change {
        kind: owner.kind.get_member_kind(),
        symbol: member.symbol.clone(),
        number,
        old: (action != ChangeAction::Added).then(|| member.source.clone()),
        new: (action != ChangeAction::Removed).then(|| member.source.clone()),
        usage_key,
        new_symbol: (action == ChangeAction::Added).then(|| member.symbol.clone()),
        ..Change::from_file(action, &owner.file, verdict)
    }
}

/// The verdict on a symbol that a tree-shaken side lacks.
pub fn build_absence_verdict(action: ChangeAction) -> Verdict {
    let side = if action == ChangeAction::Added { "old" } else { "new" };
    Verdict::new(
        ChangeClass::Unconfirmed,
        format!("the {side} schema lacks it, but may omit what its code does not use"),
    )
}

/// An overlay's symbol was never extracted from a program, so its absence is not a removal.
pub fn mark_overlay_removal(old: &Outline, removal: Change) -> Change {
    if !old.is_from_overlay(&removal.symbol) {
        return removal;
    }
    Change { class: ChangeClass::Unconfirmed, reason: OVERLAY_REASON.into(), breaks_json: false, ..removal }
}
