//! Classifies the move of a field into, out of or between oneofs.

use std::collections::HashMap;

use schema::Loss;

use super::change::ChangeReasons;
use super::losses::Losses;
use super::names::fold_name;
use super::outline::{Declaration, FieldDetail, MemberKey};

pub struct OneofRules<'a> {
    losses: Losses,
    old: HashMap<&'a str, OneofMembers<'a>>,
    new: HashMap<&'a str, OneofMembers<'a>>,
    /// The new name of each oneof whose common fields are unchanged.
    new_names: HashMap<&'a str, &'a str>,
}

#[derive(Default)]
struct OneofMembers<'a> {
    field_count: usize,
    /// The fields whose numbers the other side also has.
    common_keys: Vec<&'a MemberKey>,
}

impl<'a> OneofRules<'a> {
    pub fn new(old: &'a Declaration, new: &'a Declaration) -> Self {
        let (losses, old, new) = (old.losses | new.losses, index_oneofs(old, new), index_oneofs(new, old));
        let names_by_keys: HashMap<_, _> = new.iter().map(|(&name, members)| (&members.common_keys, name)).collect();
        let new_names =
            old.iter().filter_map(|(&name, members)| Some((name, *names_by_keys.get(&members.common_keys)?)));
        Self { losses, new_names: new_names.collect(), old, new }
    }

    /// A oneof with one field encodes like a field with explicit presence.
    pub fn compare_oneofs(&self, old: &FieldDetail, new: &FieldDetail, reasons: &mut ChangeReasons) {
        let may_have_presence = |field: &FieldDetail| field.has_presence || self.losses.contains(Loss::Presence);
        let is_same_name = |old: &str, new: &str| {
            old == new || (self.losses.contains(Loss::FieldNames) && fold_name(old) == fold_name(new))
        };
        match (old.oneof.as_deref(), new.oneof.as_deref()) {
            _ if self.losses.contains(Loss::Oneofs) => {}
            (None, None) => {}
            (Some(old), Some(new)) if is_same_name(old, new) => {}
            (Some(old), Some(new)) if self.new_names.get(old) == Some(&new) => {
                reasons.add_name_only_reason("its oneof has a new name")
            }
            (None, Some(name))
                if may_have_presence(old) && self.new[name].common_keys.len() == 1 && !self.old.contains_key(name) =>
            {
                reasons.add_name_only_reason(format!("moved into the new oneof {name}, with no other existing field"))
            }
            (Some(name), None) if may_have_presence(new) && self.old[name].field_count == 1 => {
                reasons.add_name_only_reason("moved out of a oneof that had no other field")
            }
            (_, Some(name)) => reasons.add_breaking_reason(format!("moved into oneof {name}")),
            (_, None) => reasons.add_breaking_reason("moved out of its oneof"),
        }
    }
}

fn index_oneofs<'a>(side: &'a Declaration, other_side: &Declaration) -> HashMap<&'a str, OneofMembers<'a>> {
    let mut oneofs = HashMap::<_, OneofMembers>::new();
    for (key, member) in &side.members {
        if let Some(name) = member.as_field().and_then(|field| field.oneof.as_deref()) {
            let members = oneofs.entry(name).or_default();
            members.field_count += 1;
            members.common_keys.extend(other_side.members.contains_key(key).then_some(key));
        }
    }
    oneofs
}
