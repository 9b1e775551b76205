//! The part of model selection that needs the upstream: router assignments, and names resolved without a catalog.

use std::sync::Arc;

use devin_proto::api::{self, AssignModelRequest, AssignModelResponse};
use devin_proto::common::ChatMessageSource;
use recording::Recorder;
use rpc::Code;

use crate::accounts::Account;
use crate::call_error::CallError;
use crate::catalog::ModelSelector;
use crate::ids::Digest;
use crate::model::ModelSpec;
use crate::prompt::EncodedPrompt;
use crate::state::AdapterState;

pub struct ModelRoute {
    state: Arc<AdapterState>,
    conversation_digest: Digest,
    /// The requested model, which may be a router.
    target_model: Arc<ModelSpec>,
    /// Set if `target_model` was resolved without a catalog.
    provisional_selector: Option<ModelSelector>,
    assignment: Option<RouterAssignment>,
}

/// The model that receives the chat.
#[derive(Clone)]
pub struct RoutedModel {
    pub model: Arc<ModelSpec>,
    /// Set if a router assigned `model`.
    pub assignment_jwt: Option<String>,
}

/// A router's result, valid for one account.
struct RouterAssignment {
    account_name: String,
    routed_model: RoutedModel,
}

impl ModelRoute {
    pub fn new(
        state: Arc<AdapterState>,
        conversation_digest: Digest,
        target_model: Arc<ModelSpec>,
        provisional_selector: Option<ModelSelector>,
    ) -> Self {
        Self { state, conversation_digest, target_model, provisional_selector, assignment: None }
    }

    pub fn target_model(&self) -> &ModelSpec {
        &self.target_model
    }

    /// Returns the model that the router assigned, or else the target. Limits apply to this model.
    pub fn get_running_model(&self) -> &ModelSpec {
        self.assignment.as_ref().map_or(&self.target_model, |assignment| &assignment.routed_model.model)
    }

    /// Calls `AssignModel` if the target is a router that has no assignment for `account`.
    pub async fn route_model(
        &mut self,
        account: &Account,
        prompt: &EncodedPrompt,
        recorder: Option<&Recorder>,
    ) -> Result<RoutedModel, CallError> {
        if !self.target_model.is_router {
            return Ok(RoutedModel { model: self.target_model.clone(), assignment_jwt: None });
        }
        let assignment = match self.assignment.take() {
            Some(assignment) if assignment.account_name == account.name => assignment,
            _ => self.request_assignment(account, prompt, recorder).await?,
        };
        Ok(self.assignment.insert(assignment).routed_model.clone())
    }

    async fn request_assignment(
        &self,
        account: &Account,
        prompt: &EncodedPrompt,
        recorder: Option<&Recorder>,
    ) -> Result<RouterAssignment, CallError> {
        let mut messages = prompt.decode_request().chat_message_prompts.into_iter();
        let build_request = move |metadata| AssignModelRequest {
            metadata: Some(metadata),
            model_router_uid: self.target_model.uid().into(),
            cascade_id: self.conversation_digest.to_uuid(),
            chat_message_prompt: messages.rfind(|message| message.source() == ChatMessageSource::User),
            ..AssignModelRequest::default()
        };
        let response: AssignModelResponse =
            account.client.call_unary(api::ASSIGN_MODEL, build_request, recorder.cloned()).await?;
        let Some(assignment) = response.assignment.filter(|assignment| !assignment.model_uid.is_empty()) else {
            let message = format!("the router {} assigned no model", self.target_model.uid());
            return Err(CallError::from_transient_message(message));
        };
        let model = self.state.catalog.get_catalog().get_spec(&assignment.model_uid);
        let routed_model = RoutedModel { model, assignment_jwt: Some(assignment.assignment_jwt) };
        Ok(RouterAssignment { account_name: account.name.clone(), routed_model })
    }

    /// Handles the rejection of a name that was resolved without a catalog, which may list it as a family or a router.
    /// Returns true if the target changed.
    pub async fn resolve_model_again(&mut self, error_code: Code) -> bool {
        if !matches!(error_code, Code::PermissionDenied | Code::Unavailable) {
            return false;
        }
        let Some(selector) = self.provisional_selector.take() else { return false };
        let Ok(resolver) = self.state.load_resolver().await else { return false };
        let previous_model = std::mem::replace(&mut self.target_model, resolver.resolve_model(&selector).spec);
        previous_model.uid() != self.target_model.uid() || previous_model.is_router != self.target_model.is_router
    }
}
