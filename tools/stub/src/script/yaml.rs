//! Parses YAML scripts: a list of turns, each a mapping whose keys execute in the order written.

use std::{fmt, mem};

use devin_proto::common::StopReason;
use mock::Fault;
use prost_reflect::DynamicMessage;
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use strum::VariantNames;

use super::condition::{TurnCondition, matches_method};
use super::turn::{Step, Turn};
use crate::call::index_served_methods;
use crate::{KnownError, Status};

/// An invalid script. The message names the key and the line.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct ScriptError(#[from] yaml_serde::Error);

/// Parses the turns of a script.
pub fn parse_script(yaml: &str) -> Result<Vec<Turn>, ScriptError> {
    Ok(yaml_serde::Deserializer::from_str(cli::strip_byte_order_mark(yaml)).deserialize_seq(TurnListVisitor)?)
}

struct TurnListVisitor;

impl<'de> Visitor<'de> for TurnListVisitor {
    type Value = Vec<Turn>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of turns, such as `- text: Hello`")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<Turn>, A::Error> {
        let (mut turns, mut next_turn) = (Vec::new(), Turn::new());
        while items.next_element_seed(MappingVisitor(&mut next_turn))?.is_some() {
            turns.push(mem::take(&mut next_turn));
        }
        if turns.is_empty() { Err(de::Error::custom("the script has no turns")) } else { Ok(turns) }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(field_identifier, rename_all = "snake_case")]
enum ScriptKey {
    When,
    Repeat,
    Thinking,
    Text,
    Call,
    Calls,
    Signature,
    Redacted,
    Frame,
    UnknownField,
    Heartbeats,
    Pause,
    Stop,
    Usage,
    Error,
    Fault,
    Trickle,
    Steps,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a call with a name")]
struct ScriptCall {
    name: String,
    id: Option<String>,
    #[serde(default, alias = "arguments")]
    args: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an error's number, or its code and message")]
struct ScriptStatus {
    code: String,
    message: String,
}

type ParseResult<T = Turn> = Result<T, String>;

impl ScriptKey {
    fn apply_to_turn(self, turn: Turn, value: Value) -> ParseResult {
        let is_setting = matches!(self, Self::When | Self::Repeat | Self::Usage | Self::Trickle);
        if !is_setting && turn.steps.last().is_some_and(Step::is_terminal) {
            return Err("nothing can follow an error or a fault".to_owned());
        }
        Ok(match (self, value) {
            (Self::When, value) => turn.when(parse_condition(value)?),
            (Self::Repeat, Value::String(keyword)) if keyword.eq_ignore_ascii_case("forever") => turn.forever(),
            (Self::Repeat, count) => turn.times(deserialize_value(count).map_err(|_| "expected a count or `forever`")?),
            (Self::Thinking, deltas) => parse_strings(deltas)?.into_iter().fold(turn, Turn::thinking),
            (Self::Text, deltas) => parse_strings(deltas)?.into_iter().fold(turn, Turn::text),
            (Self::Call | Self::Calls, calls) => into_list(calls).into_iter().try_fold(turn, add_call)?,
            (Self::Signature, Value::Bool(true)) => turn.sign(),
            (Self::Signature, Value::Bool(false)) => turn.unsigned(),
            (Self::Signature, value) => turn.signature(deserialize_value::<String>(value)?),
            (Self::Redacted, data) => turn.redacted(deserialize_value::<String>(data)?),
            (Self::Frame, frames) => into_list(frames).into_iter().try_fold(turn, add_frame)?,
            (Self::UnknownField, number) => match deserialize_value(number)? {
                number @ 1..=wire::MAX_FIELD_NUMBER => turn.unknown_field(number, 1),
                _ => return Err(format!("expected a field number from 1 to {}", wire::MAX_FIELD_NUMBER)),
            },
            (Self::Heartbeats, count) => turn.heartbeats(deserialize_value(count)?),
            (Self::Pause, duration) => {
                let duration = duration.as_str().and_then(|duration| humantime::parse_duration(duration).ok());
                turn.pause(duration.ok_or("expected a duration with a unit, such as 250ms or 2s")?)
            }
            (Self::Stop, name) => turn.stop(parse_stop_reason(&deserialize_value::<String>(name)?)?),
            (Self::Usage, usage) => turn.usage(deserialize_value(usage)?),
            (Self::Error, error) => turn.error(parse_status(error)?),
            (Self::Fault, name) => add_fault(turn, &deserialize_value::<String>(name)?)?,
            (Self::Trickle, is_trickled) => Turn { is_trickled: deserialize_value(is_trickled)?, ..turn },
            (Self::Steps, _) => return Err("expected a list of steps".to_owned()),
        })
    }
}

fn deserialize_value<T: DeserializeOwned>(value: Value) -> ParseResult<T> {
    serde_path_to_error::deserialize(value).map_err(|error| error.to_string())
}

fn into_list(value: Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items,
        item => vec![item],
    }
}

fn parse_strings(value: Value) -> ParseResult<Vec<String>> {
    let parse_string = |item| deserialize_value(item).map_err(|error| format!("{error} (put it in quotes)"));
    into_list(value).into_iter().map(parse_string).collect()
}

fn parse_condition(value: Value) -> ParseResult<TurnCondition> {
    let condition: TurnCondition = deserialize_value(value)?;
    let is_served = |name| index_served_methods(None).keys().any(|path| matches_method(name, path));
    match condition.rpc.as_deref() {
        Some(name) if !is_served(name) => Err(format!("the stub serves no rpc {name:?}")),
        _ => Ok(condition),
    }
}

fn add_call(turn: Turn, value: Value) -> ParseResult {
    let ScriptCall { name, id, args } = deserialize_value(value)?;
    let turn = turn.add_step(Step::OpenCall { id, name });
    Ok(match args {
        Value::Null => turn,
        Value::String(raw_arguments) => turn.add_fragments(&raw_arguments),
        Value::Array(_) => parse_strings(args)?.into_iter().fold(turn, Turn::arguments),
        object => turn.add_fragments(&object.to_string()),
    })
}

fn add_frame(turn: Turn, value: Value) -> ParseResult {
    let schema = devin_proto::get_descriptor_pool().get_message_by_name("exa.api_server_pb.GetChatMessageResponse");
    let frame = DynamicMessage::deserialize(schema.ok_or("the schema has no GetChatMessageResponse")?, value);
    Ok(turn.frame(frame.map_err(|error| error.to_string())?.transcode_to().map_err(|error| error.to_string())?))
}

fn parse_stop_reason(name: &str) -> ParseResult<StopReason> {
    StopReason::from_str_name(&format!("STOP_REASON_{}", name.to_uppercase().replace('-', "_"))).ok_or_else(|| {
        format!("unknown stop reason {name:?}, expected one such as stop_pattern, max_tokens or function_call")
    })
}

fn parse_status(value: Value) -> ParseResult<Status> {
    if let Value::String(name) = value {
        let known_error: KnownError =
            name.parse().map_err(|_| format!("unknown error {name:?}, expected E1 to E14, E6b, E6c, E7b or E9b"))?;
        return Ok(known_error.into());
    }
    let ScriptStatus { code, message } = deserialize_value(value)?;
    let code = code.to_lowercase().parse().map_err(|_| format!("unknown Connect code {code:?}"))?;
    Ok(Status::new(code, message))
}

fn add_fault(turn: Turn, name: &str) -> ParseResult {
    let fault: Fault = name
        .replace('_', "-")
        .parse()
        .map_err(|_| format!("unknown fault {name:?}, expected one of {}", Fault::VARIANTS.join(", ")))?;
    if fault == Fault::Html && turn.steps.iter().any(|step| !matches!(step, Step::Pause(_))) {
        return Err("an HTML page replaces the entire response, so only pauses can come before it".to_owned());
    }
    Ok(turn.fault(fault))
}

/// Adds the keys of a mapping to a turn.
struct MappingVisitor<'a>(&'a mut Turn);

impl<'de> DeserializeSeed<'de> for MappingVisitor<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for MappingVisitor<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a mapping such as `text: Hello`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key()? {
            *self.0 = map.next_value_seed(ValueVisitor(key, mem::take(self.0)))?;
        }
        Ok(())
    }
}

/// Applies one key's value to a turn while the parser is positioned on that value, so that an error has its line.
struct ValueVisitor(ScriptKey, Turn);

impl ValueVisitor {
    fn apply_value<E: de::Error>(self, value: impl Into<Value>) -> Result<Turn, E> {
        self.0.apply_to_turn(self.1, value.into()).map_err(E::custom)
    }
}

impl<'de> DeserializeSeed<'de> for ValueVisitor {
    type Value = Turn;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Turn, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Turn;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Turn, E> {
        Err(E::custom("the key has no value"))
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Turn, E> {
        self.apply_value(value)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Turn, E> {
        self.apply_value(value)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Turn, E> {
        self.apply_value(value)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Turn, E> {
        self.apply_value(value)
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Turn, E> {
        self.apply_value(value)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Turn, A::Error> {
        self.apply_value(Value::deserialize(MapAccessDeserializer::new(map))?)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Turn, A::Error> {
        let Self(ScriptKey::Steps, mut turn) = self else {
            return self.apply_value(Value::deserialize(SeqAccessDeserializer::new(items))?);
        };
        while items.next_element_seed(MappingVisitor(&mut turn))?.is_some() {}
        Ok(turn)
    }
}
