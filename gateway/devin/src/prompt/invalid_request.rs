//! The failure for a request that cannot be encoded.

use llm::{Failure, FailureStage};

pub fn build_invalid_request_failure(parameter: &str, message: String) -> Failure {
    Failure { stage: FailureStage::RequestBuild, ..Failure::from_invalid_parameter(parameter, message) }
}
