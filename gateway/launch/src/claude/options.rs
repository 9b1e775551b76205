//! Reads and sets Claude Code's command-line options.

use std::ffi::OsString;

use crate::plan::LaunchPlan;
use crate::{arguments, layers};

/// Replaces the user's option `name`, or else prepends it: Claude Code reads only the last of a repeated option.
pub fn set_option(plan: &mut LaunchPlan, name: &str, value: impl Into<OsString>) {
    let range = arguments::find_last_option(&plan.args, &[name]).map_or(0..0, |user_option| user_option.range);
    plan.args.splice(range, [name.into(), value.into()]);
}

/// Parses `value` as a JSON object, or as the path of a file that contains one.
pub fn load_json_object(value: &str) -> Option<serde_json::Value> {
    serde_json::from_str(value).ok().or_else(|| layers::read_json(value.as_ref())).filter(serde_json::Value::is_object)
}
