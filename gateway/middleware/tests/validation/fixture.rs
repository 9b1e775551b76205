//! A scripted adapter, and builders for requests and attempts.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use llm::{
    Adapter, Event, Failure, Finish, Model, OutputFormat, PreparedTurn, ProgressSnapshot, Request, StopReason, Tool,
    ToolInput, ToolName, Turn, TurnOptions, Usage,
};
use middleware::ValidatingAdapter;

pub const CITY_SCHEMA: &str = r#"{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}"#;
pub const USAGE: Usage = Usage { input_tokens: 100, cache_read_tokens: 0, cache_write_tokens: 0, output_tokens: 7 };

pub type Attempt = Vec<Result<Event, Failure>>;

struct ScriptedAdapter(Mutex<VecDeque<Attempt>>);
struct ScriptedTurn(Attempt);

impl Adapter for ScriptedAdapter {
    fn prepare_turn(&self, _request: Request) -> Result<Box<dyn PreparedTurn>, Failure> {
        Ok(Box::new(ScriptedTurn(
            self.0.lock().expect("the lock is not poisoned").pop_front().expect("an attempt remains"),
        )))
    }

    fn estimate_tokens(&self, _request: Request) -> Result<u64, Failure> {
        Ok(0)
    }

    fn list_models(&self) -> BoxFuture<'_, Result<Arc<[Model]>, Failure>> {
        Box::pin(async { Ok(Arc::default()) })
    }
}

impl PreparedTurn for ScriptedTurn {
    fn model(&self) -> &str {
        "scripted"
    }

    fn dropped_parameters(&self) -> &[String] {
        &[]
    }

    fn start_turn(self: Box<Self>, options: TurnOptions) -> Turn {
        options.progress.lock_snapshot().attempt_count += 1;
        options.progress.add_usage(USAGE);
        Turn::new(stream::iter(self.0), options.progress)
    }
}

#[derive(Debug)]
pub struct TurnOutcome {
    /// The events before the finish or the failure.
    pub events: Vec<Event>,
    pub result: Result<Finish, Failure>,
    pub progress: ProgressSnapshot,
}

pub fn prepare_turn(request: Request, attempts: &[Attempt]) -> Result<Box<dyn PreparedTurn>, Failure> {
    ValidatingAdapter::new(Arc::new(ScriptedAdapter(Mutex::new(attempts.to_vec().into())))).prepare_turn(request)
}

pub async fn run_turn(request: Request, is_streaming: bool, attempts: &[Attempt]) -> TurnOutcome {
    let prepared_turn = prepare_turn(request, attempts).expect("the request is valid");
    let turn = prepared_turn.start_turn(TurnOptions { is_streaming, ..TurnOptions::default() });
    let progress = turn.progress();
    let mut items: Vec<_> = turn.collect().await;
    let result = items.pop().expect("the turn has an outcome").map(|event| match event {
        Event::Finish(finish) => finish,
        event => panic!("the turn ended with {event:?}"),
    });
    let events = items.into_iter().map(|item| item.expect("only the last item is a failure")).collect();
    TurnOutcome { events, result, progress: progress.take_snapshot() }
}

pub fn build_attempt(events: &[Event], reason: StopReason) -> Attempt {
    events.iter().cloned().chain([Event::Finish(Finish { reason, usage: USAGE })]).map(Ok).collect()
}

pub fn build_call_events(name: &str, input: &str) -> Vec<Event> {
    let start_event = Event::CallStart { id: "c1".into(), name: ToolName::from_name(name), is_freeform: false };
    [start_event].into_iter().chain(input.chars().map(|character| Event::CallInput(character.into()))).collect()
}

pub fn build_text_events(text: &str) -> Vec<Event> {
    vec![Event::Text(text.into())]
}

/// Builds a request with the validated tool `locate`.
pub fn build_tool_request(input: ToolInput) -> Request {
    let name = ToolName::from_name("locate");
    let tool = Tool { name, description: String::new(), input, is_strict: false, is_validated: true };
    Request { tools: vec![tool], ..Request::default() }
}

pub fn build_format_request(schema: &str) -> Request {
    let format = OutputFormat { schema: Some(schema.into()), is_validated: true, ..OutputFormat::default() };
    Request { output_format: Some(format), ..Request::default() }
}
