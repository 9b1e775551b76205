//! Builds the request that a load run sends repeatedly.

use std::path::PathBuf;

use account::{ClientIdentity, Credential, TokenSource};
use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue};
use prost::Message;
use rpc::{BaseUrl, Codec};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::api_kind::ApiKind;
use super::conversation::Conversation;
use crate::arguments::read_text_file;
use crate::method::{find_pinned_method, parse_json_request};
use crate::request;

#[derive(clap::Args)]
#[command(next_help_heading = "The request")]
pub struct BodyArgs {
    /// The model [default: swe-2-max, or the model in --body]
    #[arg(long, short)]
    model: Option<String>,
    /// Send this JSON file, overriding its "stream" key. For connect, a GetChatMessageRequest
    #[arg(long = "body", value_name = "FILE", conflicts_with_all = ["history_bytes", "tool_count"])]
    file: Option<PathBuf>,
    /// Add a history of tool results with this total size, such as 200KB or 2MB
    #[arg(long = "history", default_value = "0", value_parser = parse_size, value_name = "SIZE")]
    history_bytes: usize,
    /// The number of tools to declare
    #[arg(long = "tools", default_value_t = 0, value_name = "N")]
    tool_count: u16,
    /// Print the request body without sending it
    #[arg(long)]
    pub print_body: bool,
}

fn parse_size(text: &str) -> Result<usize> {
    const MAX_HISTORY_BYTES: f64 = 1e9;
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit_bytes = match text[number.len()..].to_lowercase().trim_end_matches('b') {
        "" => 1e0,
        "k" => 1e3,
        "m" => 1e6,
        "ki" => 1024.0,
        "mi" => 1024.0 * 1024.0,
        _ => bail!("the unit must be KB, MB, KiB or MiB"),
    };
    let bytes = number.trim().parse::<f64>()? * unit_bytes;
    ensure!((0.0..=MAX_HISTORY_BYTES).contains(&bytes), "the size must be between 0 and 1000MB");
    Ok(bytes as usize)
}

impl BodyArgs {
    fn build_conversation(&self) -> Conversation {
        Conversation::new(
            self.model.as_deref().unwrap_or(request::DEFAULT_MODEL),
            self.history_bytes,
            self.tool_count.into(),
        )
    }

    pub fn build_json_request(
        &self,
        api_kind: ApiKind,
        is_streaming: bool,
        api_key: Option<&SecretString>,
    ) -> Result<(HeaderMap, Vec<u8>)> {
        let mut body = match (&self.file, api_kind) {
            (Some(path), _) => {
                let object = serde_json::from_str(&read_text_file(path)?);
                Value::Object(object.with_context(|| format!("{} is not a JSON object", path.display()))?)
            }
            (None, ApiKind::Messages) => self.build_conversation().build_messages_body(),
            (None, ApiKind::Responses) => self.build_conversation().build_responses_body(),
            (None, _) => self.build_conversation().build_chat_body(),
        };
        body["stream"] = is_streaming.into();
        if let Some(model) = &self.model {
            body["model"] = model.as_str().into();
        }
        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        if api_kind == ApiKind::Messages {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        if let Some(api_key) = api_key.map(ExposeSecret::expose_secret) {
            redact::register_secret(api_key);
            headers.insert(
                AUTHORIZATION,
                format!("Bearer {api_key}").try_into().context("--api-key is not a valid header value")?,
            );
        }
        Ok((headers, serde_json::to_vec(&body)?))
    }

    pub fn build_connect_request(
        &self,
        base_url: &BaseUrl,
        token: Option<&SecretString>,
    ) -> Result<(HeaderMap, Vec<u8>)> {
        let path = devin_proto::api::GET_CHAT_MESSAGE;
        let mut request = match &self.file {
            Some(file) => {
                parse_json_request(&find_pinned_method(path)?, read_text_file(file)?.as_bytes())?.transcode_to()?
            }
            None => self.build_conversation().build_connect_request(),
        };
        let credential = Credential::new(
            token.map_or("probe-load-dummy", ExposeSecret::expose_secret),
            base_url.clone(),
            TokenSource::Explicit,
        )?;
        request.metadata = Some(credential.build_metadata(&ClientIdentity::default()));
        request.chat_model_uid = self.model.clone().unwrap_or(request.chat_model_uid);
        ensure!(
            !self.print_body || token.is_none(),
            "--print-body cannot be used with --token, because the body contains the token"
        );
        let mut headers = credential.build_call(path, Bytes::new()).headers;
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(Codec::Proto.get_content_type(true)));
        headers.insert("connect-protocol-version", HeaderValue::from_static("1"));
        let mut body = Vec::new();
        rpc::envelope::encode_envelope(0, &request.encode_to_vec(), &mut body);
        Ok((headers, body))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn size_parser_accepts_decimal_and_binary_units() {
        let sizes = ["0", "512", "2MB", "2 mb", "1.5k", "1MiB"].map(|text| parse_size(text).unwrap());
        assert_eq!(sizes, [0, 512, 2_000_000, 2_000_000, 1500, 1 << 20]);
        assert!(["", "-1", "2GB", "MB", "1e99"].iter().all(|text| parse_size(text).is_err()));
    }
}
