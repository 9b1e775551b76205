//! Replay with Devin's defaults: its schema, its scrubber, its per-request ids and its built-in methods.

use std::path::Path;
use std::sync::Arc;

use devin_proto::{auth, seat};
use mock::{IncomingCall, ReplayConfig, ReplayError, ReplayMiss, ResponsePlan};
use prost_reflect::{DescriptorPool, FieldDescriptor, MethodDescriptor};
use rpc::{Code, Status};

use crate::call::index_served_methods;

/// Never replayed: the scrubber removes the tokens from these responses, so the stub issues new ones.
pub const TOKEN_EXCHANGE_PATHS: [&str; 2] = [auth::GET_USER_JWT, seat::GET_SELF_DEVIN_SESSION_TOKEN];

/// Name suffixes of the request fields that differ between runs.
const IGNORED_SUFFIXES: [&str; 9] = [
    "message_id",
    "execution_id",
    "cascade_id",
    "trajectory_id",
    "prompt_id",
    "output_id",
    "thinking_id",
    "tool_call_id",
    "prompt_cache_key",
];
/// Fields that are not model input, and that differ between runs or between versions of a client.
const IGNORED_FIELDS: [&str; 5] = [
    "exa.codeium_common_pb.ChatToolCall.id",
    "exa.cortex_pb.CortexTrajectoryReference.step_index",
    "exa.api_server_pb.GetChatMessageRequest.system_prompt_cache_options",
    "exa.chat_pb.ChatMessagePrompt.prompt_cache_options",
    "exa.chat_pb.ChatMessagePrompt.signature_model_uid",
];
/// Contains the credential and the client's version. A recording must still match after either changes.
const IGNORED_MESSAGE: &str = "exa.codeium_common_pb.Metadata";

#[derive(Clone, Debug, Default)]
pub struct ReplayOptions {
    /// Each call gets its method's next recording, regardless of the request's content.
    pub ignores_content: bool,
    /// Frames are sent with their recorded timing.
    pub is_paced: bool,
    /// Services to replay in addition to Devin's.
    pub schema: Option<DescriptorPool>,
}

/// Recorded calls for [`Config::replay`](crate::Config::replay). Clones share their progress.
#[derive(Clone, Debug)]
pub struct Replay {
    recordings: Arc<mock::Replay>,
    schema: Option<DescriptorPool>,
}

impl Replay {
    /// Reads the files in `paths`, and the recordings under its directories sorted by name.
    pub fn load_recordings(paths: &[impl AsRef<Path>], options: ReplayOptions) -> Result<Self, ReplayError> {
        let ReplayOptions { ignores_content, is_paced, schema } = options;
        let scrubber = schema.as_ref().map_or_else(account::build_scrubber, account::build_schema_scrubber);
        let config = ReplayConfig { ignores_content, is_paced, scrubber, is_ignored_field };
        let recordings = mock::Replay::load_recordings(paths, &index_served_methods(schema.as_ref()), config)?;
        Ok(Self { recordings: Arc::new(recordings), schema })
    }

    /// Counts the loaded calls.
    pub fn count_calls(&self) -> usize {
        self.recordings.count_calls()
    }

    pub(crate) fn schema(&self) -> Option<&DescriptorPool> {
        self.schema.as_ref()
    }

    /// Returns `None` if the simulator answers `call` instead.
    pub(crate) fn replay_call(&self, call: &IncomingCall<'_>, message: &[u8]) -> Result<Option<ResponsePlan>, Status> {
        if TOKEN_EXCHANGE_PATHS.contains(&call.path) {
            return Ok(None);
        }
        match self.recordings.replay_call(call.path, call.method, message) {
            Ok(plan) => Ok(Some(plan)),
            Err(ReplayMiss::MethodNotRecorded { .. }) if is_devin_unary_method(call.method) => Ok(None),
            Err(miss) => Err(Status::new(Code::FailedPrecondition, format!("upstreamstub: {miss}"))),
        }
    }
}

fn is_devin_unary_method(method: &MethodDescriptor) -> bool {
    let service = devin_proto::get_descriptor_pool().get_service_by_name(method.parent_service().full_name());
    service.is_some() && !method.is_server_streaming()
}

fn is_ignored_field(field: &FieldDescriptor) -> bool {
    IGNORED_SUFFIXES.iter().any(|suffix| field.name().ends_with(suffix))
        || IGNORED_FIELDS.contains(&field.full_name())
        || field.kind().as_message().is_some_and(|message| message.full_name() == IGNORED_MESSAGE)
}
