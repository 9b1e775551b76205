//! Sends the requests of each case and records its verdict.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use devin_proto::api::{self, GetChatMessageRequest};
use http::header::AUTHORIZATION;
use secrecy::ExposeSecret;

use super::case::{CallKind, ConformanceCase};
use super::cases::DEFAULT_PROMPT;
use super::expectation::Verdict;
use super::plan::PlannedCase;
use super::report::{CaseResult, ConformanceReport};
use crate::catalog::CatalogModel;
use crate::request;
use crate::turn::Turn;
use crate::upstream::UpstreamClient;

/// The rule whose failure would make every other case fail.
const CLIENT_RULE: &str = "client";

pub struct CaseRunner<'a> {
    upstream: &'a UpstreamClient,
    interval: Duration,
    is_dry_run: bool,
    pub report: ConformanceReport,
    /// The follow-up request of each case that passed, keyed by title.
    follow_up_requests: HashMap<&'static str, GetChatMessageRequest>,
}

impl<'a> CaseRunner<'a> {
    pub fn new(upstream: &'a UpstreamClient, interval: Duration, is_dry_run: bool, report: ConformanceReport) -> Self {
        Self { upstream, interval, is_dry_run, report, follow_up_requests: HashMap::new() }
    }

    pub async fn run_case(&mut self, PlannedCase { case, model }: &PlannedCase<'_>) -> Result<()> {
        let uid = model.as_ref().ok().map(|model| model.uid.clone());
        let (verdict, observation) = match self.build_base_request(case, model) {
            Err(reason) => (Verdict::Skipped, reason),
            Ok(mut request) => {
                request.metadata = self.upstream.build_metadata().await?;
                (case.edit_request)(&mut request);
                self.run_attempts(case, request).await?
            }
        };
        if case.rule == CLIENT_RULE && matches!(verdict, Verdict::Drift | Verdict::Inconclusive) {
            self.report
                .stop_reason
                .get_or_insert("the baseline request failed, so the other cases would be inconclusive");
        }
        let verdict = if case.is_disputed && verdict == Verdict::Drift { Verdict::Disputed } else { verdict };
        self.report.add_result(CaseResult::new(case, uid, verdict, observation))
    }

    /// Returns the request before `case.edit_request` is applied, or the reason for skipping `case`.
    fn build_base_request(
        &self,
        case: &ConformanceCase,
        model: &Result<&CatalogModel, String>,
    ) -> Result<GetChatMessageRequest, String> {
        let model = model.clone()?;
        if self.is_dry_run {
            return Err("this is a dry run".into());
        }
        if let Some(title) = case.parent_title {
            return self
                .follow_up_requests
                .get(title)
                .cloned()
                .ok_or_else(|| format!("requires the case \"{title}\" to pass"));
        }
        let mut request = request::build_chat_request(&model.uid, vec![request::build_user_message(DEFAULT_PROMPT)]);
        let sampling = request::get_sampling_mut(&mut request);
        if model.output_tokens > 0 {
            sampling.max_tokens = sampling.max_tokens.min(model.output_tokens.into());
        }
        Ok(request)
    }

    async fn run_attempts(
        &mut self,
        case: &ConformanceCase,
        mut request: GetChatMessageRequest,
    ) -> Result<(Verdict, String)> {
        let mut attempt_count = 0;
        loop {
            if self.report.spent_turns > 0 {
                tokio::time::sleep(self.interval).await;
            }
            self.report.spent_turns += 1;
            attempt_count += 1;
            request.execution_id = request::generate_id();
            self.upstream.open_recording(case.rule)?;
            let turn = self.send_request(case.call_kind, &mut request).await?;
            let (verdict, observation) = case.expectation.evaluate_turn(&turn);
            if turn.error.as_ref().is_some_and(|error| case.expectation.is_rate_limited(error)) {
                self.report.stop_reason = Some("the account has reached a rate limit or its quota");
                return Ok((Verdict::Inconclusive, observation));
            }
            if verdict == Verdict::Ok && turn.error.is_none() && !case.is_large {
                self.follow_up_requests.insert(case.title, build_follow_up_request(request.clone(), &turn));
            }
            if verdict != Verdict::Drift || attempt_count == case.max_attempts {
                return Ok((verdict, observation));
            }
        }
    }

    async fn send_request(&self, call_kind: CallKind, request: &mut GetChatMessageRequest) -> Result<Turn> {
        if call_kind == CallKind::AssignModel {
            let error = self.upstream.assign_model(request).await.err().map(anyhow::Error::downcast).transpose()?;
            return Ok(Turn { frames: Vec::new(), error });
        }
        if call_kind == CallKind::ChatWithoutToken {
            request.metadata.get_or_insert_default().api_key.clear();
        }
        let mut call = self.upstream.build_call(api::GET_CHAT_MESSAGE, request).await?;
        if call_kind == CallKind::CompressedChat {
            call = call.compress_message();
        } else if call_kind != CallKind::Chat {
            call.headers.remove(AUTHORIZATION);
        }
        if call_kind == CallKind::ChatWithSingleToken {
            let single_token_header =
                format!("Basic {}", self.upstream.get_credential().await?.token().expose_secret());
            call.headers.insert(AUTHORIZATION, single_token_header.try_into()?);
        }
        self.upstream.send_chat(call, |_, _| Ok(())).await
    }
}

/// Appends the answer in `turn`, if it has any frames, and then the results of its calls or else a user message.
fn build_follow_up_request(mut request: GetChatMessageRequest, turn: &Turn) -> GetChatMessageRequest {
    if !turn.frames.is_empty() {
        let answer = turn.to_history_message(&request.chat_model_uid);
        let mut replies: Vec<_> =
            answer.tool_calls.iter().map(|call| request::build_tool_result(&call.id, "Sunny.")).collect();
        if replies.is_empty() {
            replies.push(request::build_user_message("Say that once more."));
        }
        request.chat_message_prompts.extend([answer].into_iter().chain(replies));
        request.tool_choice = None;
        request.trajectory_reference.get_or_insert_default().step_index += 1;
    }
    request
}
