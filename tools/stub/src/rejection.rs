//! The reasons that the simulator fails a call, and their responses.

use mock::{IncomingCall, RequestBodyError, ResponsePlan};
use rpc::{Code, Status};

use crate::response::build_error_response;
use crate::rules::Violation;

pub(crate) enum Rejection {
    Rule(Violation),
    /// A violation that is not reported as an immediate Connect error, and its response.
    CustomResponse(Box<(Violation, ResponsePlan)>),
    /// An error that no rule describes.
    Status(Status),
}

impl From<Violation> for Rejection {
    fn from(violation: Violation) -> Self {
        Self::Rule(violation)
    }
}

impl From<prost::DecodeError> for Rejection {
    fn from(error: prost::DecodeError) -> Self {
        Self::Status(Status::new(Code::InvalidArgument, format!("unmarshal message: {error}")))
    }
}

impl From<RequestBodyError> for Rejection {
    fn from(error: RequestBodyError) -> Self {
        match error {
            RequestBodyError::Malformed(status) => Self::Status(status),
            RequestBodyError::TooLarge { max_bytes } => {
                let message = format!("message is larger than configured max {max_bytes}");
                let reason = format!("the request exceeds {} MiB", max_bytes >> 20);
                Violation::new(50, Status::new(Code::ResourceExhausted, message), reason).into()
            }
        }
    }
}

impl Rejection {
    /// Logs the rejection of `call`, and returns its response and the violated rule.
    pub fn into_response(self, call: &IncomingCall<'_>) -> (ResponsePlan, Option<Violation>) {
        let method_name = call.method.name();
        let (violation, plan) = match self {
            Self::Status(status) => {
                tracing::warn!("{method_name} failed: {}", cli::escape_control_characters(&status.to_string()));
                return (build_error_response(status, call.is_streaming), None);
            }
            Self::Rule(violation) => (violation.clone(), build_error_response(violation.status, call.is_streaming)),
            Self::CustomResponse(violation_and_plan) => *violation_and_plan,
        };
        tracing::warn!("{method_name} refused by {violation}");
        (plan, Some(violation))
    }
}
