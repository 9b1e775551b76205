//! The event stream of a turn.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::Stream;
use futures_util::future::BoxFuture;
use llm::{Answer, Event, Failure, Finish, StopReason, Turn, TurnOptions, TurnPhase, TurnProgress, Usage};

use super::account_selector::AccountSelector;
use super::context::TurnContext;
use super::model_route::ModelRoute;
use super::reporter::TurnReporter;
use super::retrying_call::{CallPurpose, RetryingCall};
use super::{compaction, search};
use crate::ids::Digest;
use crate::prepare::PreparedRequest;
use crate::prompt::WebSearchState;
use crate::response::ResponseOutcome;
use crate::state::AdapterState;
use crate::thinking_cache::ThinkingCollector;

pub fn start_turn(request: PreparedRequest, options: TurnOptions) -> Turn {
    let PreparedRequest { state, settings, conversation_digest, target_model, refusal_key, .. } = request;
    let progress = options.progress;
    progress.lock_snapshot().model = target_model.uid().into();
    let reporter = TurnReporter { progress: progress.clone(), recorder: options.recorder };
    if let Some(replaced_count) = request.summarized_message_count {
        reporter.log_message(format!("compacted: reused the summary of {replaced_count} messages"));
    }
    let turn_state = if let Some(refusal) = refusal_key.and_then(|key| state.refusal_cache.find_recent_refusal(key)) {
        reporter.log_message("the provider recently refused this prompt, so it was not sent again".into());
        TurnState::from_future(async { Err(refusal) })
    } else if let Some(size_failure) = request.size_failure {
        TurnState::from_future(async { Err(size_failure) })
    } else {
        let context = TurnContext {
            account_selector: AccountSelector::new(
                state.accounts.clone(),
                &settings,
                conversation_digest,
                options.queue_timeout,
            ),
            model_route: ModelRoute::new(
                state.clone(),
                conversation_digest,
                target_model,
                request.provisional_selector,
            ),
            model_guard: options.model_guard,
            state: state.clone(),
            settings,
            conversation_digest,
            new_attachments: request.new_attachments,
            fallbacks: request.fallbacks,
            reporter,
        };
        let purpose = if request.web_search.is_some() { CallPurpose::AnswerOrSearch } else { CallPurpose::Answer };
        let driver = Box::new(TurnDriver {
            context,
            call: RetryingCall::new(request.prompt, request.decode_options, purpose),
            web_search: request.web_search,
            round_answer: Answer::default(),
            thinking_collector: ThinkingCollector::default(),
            pending_events: VecDeque::new(),
            output_tokens: 0,
        });
        TurnState::from_future(driver.begin_turn(request.search_only_query))
    };
    Turn::new(TurnStream { turn_state, progress: progress.clone(), adapter_state: state, refusal_key }, progress)
}

struct TurnStream {
    turn_state: TurnState,
    progress: TurnProgress,
    adapter_state: Arc<AdapterState>,
    /// The key under which a policy refusal is cached.
    refusal_key: Option<Digest>,
}

impl Stream for TurnStream {
    type Item = Result<Event, Failure>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Self::Item>> {
        let last_item = loop {
            match &mut self.turn_state {
                TurnState::Reading(driver) => match ready!(driver.poll_event(cx)) {
                    Some(finish @ Event::Finish(_)) => break Ok(finish),
                    Some(event) => return Poll::Ready(Some(Ok(event))),
                    None => {
                        if let TurnState::Reading(driver) = std::mem::replace(&mut self.turn_state, TurnState::Done) {
                            self.turn_state = TurnState::from_future(driver.advance_turn());
                        }
                    }
                },
                TurnState::Advancing(future) => match ready!(future.as_mut().poll(cx)) {
                    Ok(driver) => self.turn_state = TurnState::Reading(driver),
                    Err(failure) => break Err(failure),
                },
                TurnState::Done => return Poll::Ready(None),
            }
        };
        if let Err(failure) = &last_item
            && let Some(refusal_key) = self.refusal_key
        {
            self.adapter_state.refusal_cache.record_refusal(refusal_key, failure);
        }
        self.turn_state = TurnState::Done;
        self.progress.set_phase(TurnPhase::Done);
        Poll::Ready(Some(last_item))
    }
}

/// Events are polled directly. Only the infrequent steps between responses are boxed futures.
enum TurnState {
    Reading(Box<TurnDriver>),
    Advancing(BoxFuture<'static, Result<Box<TurnDriver>, Failure>>),
    Done,
}

impl TurnState {
    fn from_future(future: impl Future<Output = Result<Box<TurnDriver>, Failure>> + Send + 'static) -> Self {
        Self::Advancing(Box::pin(future))
    }
}

/// Alternates between chat calls and the searches that they request.
struct TurnDriver {
    context: TurnContext,
    call: RetryingCall,
    web_search: Option<WebSearchState>,
    /// The model's output in the current call. Accumulated only if web search is enabled.
    round_answer: Answer,
    thinking_collector: ThinkingCollector,
    pending_events: VecDeque<Event>,
    output_tokens: u64,
}

impl TurnDriver {
    /// Returns `None` when [`Self::advance_turn`] must run.
    fn poll_event(&mut self, cx: &mut Context) -> Poll<Option<Event>> {
        if let Some(event) = self.pending_events.pop_front() {
            return Poll::Ready(Some(event));
        }
        ready!(self.call.poll_ready(cx));
        let event = self.call.take_event(&mut self.context);
        if let Some(event) = &event {
            self.thinking_collector.push_event(event);
            if self.web_search.is_some() {
                self.round_answer.push_event(event.clone());
            }
        }
        Poll::Ready(event)
    }

    /// `search_only_query` is set for a request that is only a search.
    async fn begin_turn(mut self: Box<Self>, search_only_query: Option<String>) -> Result<Box<Self>, Failure> {
        if let Some(web_search) = &self.web_search
            && let Some(query) = search_only_query
        {
            let prompt_digest = self.call.prompt.history_digest;
            let events =
                search::answer_search_only_request(web_search, query, prompt_digest, &mut self.context).await?;
            self.pending_events.extend(events);
        } else {
            compaction::compact_prompt(&mut self.call.prompt, &mut self.context).await?;
        }
        Ok(self)
    }

    async fn advance_turn(mut self: Box<Self>) -> Result<Box<Self>, Failure> {
        if let Some(outcome) = self.call.advance_call(&mut self.context).await? {
            self.finish_round(outcome).await?;
        }
        Ok(self)
    }

    /// Runs the searches that the model requested, then finishes the turn or starts the next call.
    async fn finish_round(&mut self, outcome: ResponseOutcome) -> Result<(), Failure> {
        let ResponseOutcome { reason, usage, searches } = outcome;
        let thinking_collector = std::mem::take(&mut self.thinking_collector);
        self.context.state.thinking_cache.save_response(thinking_collector, self.call.prompt.history_digest);
        self.output_tokens = self.output_tokens.saturating_add(usage.output_tokens);
        if let Some(web_search) = &mut self.web_search
            && !searches.is_empty()
            && !web_search.is_tool_removed()
        {
            for search in searches {
                let event = Event::Search(search::run_search(web_search, search, &mut self.context).await?);
                self.round_answer.push_event(event.clone());
                self.pending_events.push_back(event);
            }
            // If client tool calls are pending, the model receives the search results in the next turn.
            if reason == StopReason::EndTurn {
                let round_blocks = std::mem::take(&mut self.round_answer).blocks;
                let prompt = web_search.build_next_prompt(&self.call.prompt, round_blocks, &self.context.fallbacks);
                self.call = RetryingCall::new(prompt, self.call.decode_options.clone(), CallPurpose::AnswerOrSearch);
                return Ok(());
            }
        }
        // Clients use the prompt token count as their context size, so only output tokens are summed over rounds.
        let usage = Usage { output_tokens: self.output_tokens, ..usage };
        self.pending_events.push_back(Event::Finish(Finish { reason, usage }));
        Ok(())
    }
}
