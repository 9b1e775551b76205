//! An adapter connected to a stub, and request builders.

use std::sync::Arc;
use std::time::Duration;

use devin::{AccountSettings, DevinAdapter, Login, Settings};
use devin_proto::api::GetChatMessageRequest;
use devin_proto::common::ChatMessageSource as Source;
use futures_util::StreamExt;
use llm::{
    Adapter, Answer, Block, Cooldown, Event, Failure, FailureKind, Finish, Media, MediaKind, MediaSource, Message,
    Part, ProgressSnapshot, Quota, Request, SavedState, StateStore, Tool, ToolCall, ToolInput, ToolName, ToolResult,
    TurnOptions,
};
use parking_lot::Mutex;
use stub::{Config, Stub, Turn};

pub const CLAUDE_MODEL: &str = "claude-sonnet-4-6";
pub const FAMILY_MODELS: [&str; 6] = ["swe-2-max", "swe-1-7", CLAUDE_MODEL, "gpt-5-4", "gemini-3-1-pro", "glm-5-2"];

const WALL_CLOCK_TIMEOUT: Duration = Duration::from_secs(60);

const PNG_8X8: &str = "iVBORw0KGgoAAAANSUhEUgAAAAgAAAAIAQAAAADsdIMmAAAAC0lEQVR4nGNgQAUAABAAATm9j2UAAAAASUVORK5CYII=";
pub const PNG_1X1: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

#[derive(Default)]
pub struct MemoryStateStore {
    pub saved_state: Mutex<SavedState>,
    pub quotas: Mutex<Vec<Quota>>,
}

impl StateStore for MemoryStateStore {
    fn save_cooldown(&self, cooldown: &Cooldown) {
        let cooldowns = &mut self.saved_state.lock().cooldowns;
        cooldowns.retain(|existing| (&existing.account, &existing.scope) != (&cooldown.account, &cooldown.scope));
        cooldowns.push(cooldown.clone());
    }

    fn save_quota(&self, _: &str, sample: &Quota) {
        self.quotas.lock().push(sample.clone());
    }

    fn save_catalog(&self, encoded_catalog: &[u8]) {
        self.saved_state.lock().catalog = Some(encoded_catalog.into());
    }
}

pub struct AdapterFixture {
    pub stub: Stub,
    pub adapter: DevinAdapter,
    pub state_store: Arc<MemoryStateStore>,
    pub settings: Settings,
    pub queue_timeout: Duration,
}

impl AdapterFixture {
    /// Starts the fixture and loads the catalog.
    pub async fn new(turns: impl IntoIterator<Item = Turn>) -> Self {
        Self::from_config(Config::default().turns(turns), |_| {}).await
    }

    pub async fn from_config(config: Config, configure: impl FnOnce(&mut Settings)) -> Self {
        let fixture = Self::start_without_catalog(config, configure).await;
        fixture.adapter.list_models().await.unwrap();
        fixture
    }

    /// Starts the fixture without calling the upstream.
    pub async fn start_without_catalog(config: Config, configure: impl FnOnce(&mut Settings)) -> Self {
        // A paused clock advances to the next timer while bytes are in transit. This timer limits each step to 20 ms.
        tokio::spawn(async {
            loop {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        });
        let stub = config.start().await.unwrap();
        let mut settings =
            Settings { base_url: Some(stub.url()), accounts: vec![build_account("a", 0)], ..Settings::default() };
        configure(&mut settings);
        let state_store = Arc::<MemoryStateStore>::default();
        let adapter = DevinAdapter::new(settings.clone(), SavedState::default(), state_store.clone()).unwrap();
        Self { stub, adapter, state_store, settings, queue_timeout: Duration::ZERO }
    }

    pub fn restart_adapter(&mut self) {
        self.adapter = DevinAdapter::new(
            self.settings.clone(),
            self.state_store.saved_state.lock().clone(),
            self.state_store.clone(),
        )
        .unwrap();
    }

    pub fn start_turn(&self, request: Request) -> llm::Turn {
        let options = TurnOptions { queue_timeout: self.queue_timeout, ..TurnOptions::default() };
        self.adapter.prepare_turn(request).unwrap().start_turn(options)
    }

    pub async fn run_turn(&self, request: Request) -> TurnOutcome {
        let dropped_parameters = self.adapter.prepare_turn(request.clone()).unwrap().dropped_parameters().to_vec();
        let outcome = TurnOutcome::from_turn(self.start_turn(request)).await;
        TurnOutcome {
            dropped_parameters: [dropped_parameters, outcome.progress.dropped_parameters.clone()].concat(),
            ..outcome
        }
    }

    /// Omits the cache mark, which moves to the last message of each request.
    pub fn get_last_chat(&self) -> GetChatMessageRequest {
        let mut chat = self.stub.chats().pop().unwrap();
        chat.chat_message_prompts.iter_mut().for_each(|message| message.prompt_cache_options = None);
        chat
    }

    /// Returns the account name of each chat call.
    pub fn list_chat_accounts(&self) -> Vec<String> {
        self.stub.chats().into_iter().map(|chat| chat.metadata.unwrap().api_key.replace("dummy-", "")).collect()
    }
}

/// Panics after [`WALL_CLOCK_TIMEOUT`]. A Tokio timeout would expire early in tests that advance a paused clock.
pub async fn await_with_timeout<T>(future: impl Future<Output = T>) -> T {
    let start_time = std::time::Instant::now();
    let mut future = std::pin::pin!(future);
    loop {
        if let Ok(output) = tokio::time::timeout(Duration::from_secs(1), &mut future).await {
            return output;
        }
        assert!(start_time.elapsed() < WALL_CLOCK_TIMEOUT, "no result within {WALL_CLOCK_TIMEOUT:?}");
    }
}

pub fn build_account(name: &str, priority: i32) -> AccountSettings {
    AccountSettings { name: name.into(), login: Login::Token(format!("dummy-{name}").into()), priority, max_rpm: None }
}

#[derive(Debug)]
pub struct TurnOutcome {
    pub events: Vec<Event>,
    pub failure: Option<Failure>,
    pub progress: ProgressSnapshot,
    pub dropped_parameters: Vec<String>,
}

impl TurnOutcome {
    /// Collects `turn` and asserts the invariants of [`Event`].
    pub async fn from_turn(turn: llm::Turn) -> Self {
        let progress = turn.progress();
        let mut items: Vec<_> = await_with_timeout(turn.collect()).await;
        let failure = items.pop_if(|item| item.is_err()).and_then(Result::err);
        let events: Vec<_> = items.into_iter().map(Result::unwrap).collect();
        let mut is_in_call = false;
        for (index, event) in events.iter().enumerate() {
            if let Event::Text(delta) | Event::Thinking(delta) | Event::CallInput(delta) = event {
                assert_ne!(delta, "");
            }
            assert!(is_in_call || !matches!(event, Event::CallInput(_)), "{events:?}");
            is_in_call = matches!(event, Event::CallStart { .. } | Event::CallInput(_));
            assert_eq!(matches!(event, Event::Finish(_)), failure.is_none() && index + 1 == events.len());
        }
        Self { events, failure, progress: progress.take_snapshot(), dropped_parameters: Vec::new() }
    }

    fn collect_answer(&self) -> Answer {
        assert_eq!(self.failure, None);
        self.events.iter().cloned().collect()
    }

    pub fn collect_blocks(&self) -> Vec<Block> {
        self.collect_answer().blocks
    }

    pub fn expect_finish(&self) -> Finish {
        self.collect_answer().finish.unwrap()
    }

    pub fn collect_text(&self) -> String {
        self.collect_blocks()
            .into_iter()
            .filter_map(|block| if let Block::Text(text) = block { Some(text) } else { None })
            .collect()
    }

    pub fn collect_calls(&self) -> Vec<ToolCall> {
        let extract_call = |block| if let Block::ToolCall(extract_call) = block { Some(extract_call) } else { None };
        self.collect_blocks().into_iter().filter_map(extract_call).collect()
    }

    pub fn expect_failure_kind(&self) -> FailureKind {
        self.failure.clone().unwrap().kind
    }
}

pub fn build_request(model: &str, messages: impl Into<Vec<Message>>) -> Request {
    Request { model: Some(model.into()), system: "Be brief.".into(), messages: messages.into(), ..Request::default() }
}

pub fn build_minimal_request() -> Request {
    build_request("swe-2-max", [build_user_message("Hello")])
}

pub fn build_request_with_tools(names: &[&str]) -> Request {
    Request {
        tools: names.iter().map(|name| build_tool(ToolName::from_name(*name))).collect(),
        ..build_minimal_request()
    }
}

pub fn build_freeform_request() -> Request {
    let input = ToolInput::Freeform { grammar: Some("start: PATCH".into()) };
    Request { tools: vec![Tool { input, ..build_tool(ToolName::from_name("patch")) }], ..build_minimal_request() }
}

pub fn build_tool(name: ToolName) -> Tool {
    Tool {
        name,
        description: "Does it.".into(),
        input: ToolInput::Schema(String::new()),
        is_strict: false,
        is_validated: false,
    }
}

pub fn build_user_message(text: &str) -> Message {
    Message::User(vec![Part::Text(text.into())])
}

pub fn build_assistant_message(text: &str) -> Message {
    Message::Assistant(vec![Block::Text(text.into())])
}

pub fn build_call_message(id: &str, input: &str) -> Message {
    let call = ToolCall { id: id.into(), name: ToolName::from_name("read"), input: input.into(), is_freeform: false };
    Message::Assistant(vec![Block::ToolCall(call)])
}

pub fn build_text_result(id: &str, text: &str) -> Message {
    build_tool_result(id, vec![Part::Text(text.into())])
}

pub fn build_tool_result(id: &str, content: Vec<Part>) -> Message {
    Message::ToolResult(ToolResult { call_id: id.into(), content, is_error: false })
}

pub fn build_inline_media(declared_type: &str, base64: &str) -> Part {
    Part::Media(Media::from_base64(declared_type, base64.into(), None).unwrap())
}

pub fn build_url_media(kind: MediaKind) -> Part {
    Part::Media(Media { kind, source: MediaSource::Url("https://example.com/file".into()), filename: None })
}

pub fn build_image() -> Part {
    build_inline_media("image/png", PNG_8X8)
}

pub fn build_pdf() -> Part {
    build_inline_media("application/pdf", "JVBERi0xLjQK")
}

/// One line per message: its role, its call ids and its text.
pub fn format_messages(chat: &GetChatMessageRequest) -> Vec<String> {
    let format_message = |message: &devin_proto::chat::ChatMessagePrompt| {
        let role = match message.source() {
            Source::System => "assistant",
            Source::Tool => "tool",
            _ => "user",
        };
        let ids = message.tool_calls.iter().map(|call| &call.id).chain([&message.tool_call_id]);
        format!("{role}{}: {}", ids.map(|id| format!(" {id}")).collect::<String>().trim_end(), message.prompt)
    };
    chat.chat_message_prompts.iter().map(format_message).collect()
}
