//! Rules on tool definitions, images, documents and video.

use account::KnownError;
use devin_proto::api::GetChatMessageRequest;
use devin_proto::chat::ChatToolDefinition;
use devin_proto::common::{DocumentData, ImageData, VideoData};
use rpc::Code::{InvalidArgument, Unknown};

use super::common::{
    CITY_SCHEMA, DEFAULT_PROMPT, E1, E1_OR_E2, E2, E14, build_weather_tool, get_first_message_mut, set_tool_choice,
    set_weather_prompt,
};
use crate::conform::case::{ConformanceCase, build_case};
use crate::conform::expectation::ErrorDetail::{AfterFrames, AnyText, Known};
use crate::conform::model_requirement::ModelRequirement;
use crate::request::{build_assistant_message, build_tool, build_user_message};

const PNG_1X1: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR42mP4z8AAAAMBAQD3A0FDAAAAAElFTkSuQmCC";
const PNG_64X64: &str = "iVBORw0KGgoAAAANSUhEUgAAAEAAAABACAIAAAAlC+aJAAAAS0lEQVR42u3PQQkAAAgAsetfWiP4FgYrsKZeS0BAQEBAQEBAQEBA\
                         QEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEDgsqnc8OJg6Ln3AAAAAElFTkSuQmCC";
/// Only the header of each format: the upstream rejects these requests before it reads more.
const PDF_HEADER: &str = "JVBERi0xLjQKJSVFT0YK";
const MP4_HEADER: &str = "AAAAFGZ0eXBpc29tAAACAGlzb20=";

const REF_SCHEMA: &str =
    r##"{"type":"object","properties":{"city":{"$ref":"#/$defs/city"}},"$defs":{"city":{"type":"string"}}}"##;
const NULLABLE_SCHEMA: &str = r#"{"type":"object","properties":{"city":{"type":["string","null"]}}}"#;

pub fn list_cases() -> Vec<ConformanceCase> {
    vec![
        build_case("R10", "tools, and no system prompt", |request| {
            set_weather_prompt(request);
            request.prompt.clear();
        })
        .require_model(ModelRequirement::Swe2),
        build_case("R24", "a dot in a tool's name", |request| {
            declare_weather_tool(request).name = "weather.get".into()
        })
        .expect_error(InvalidArgument, E1),
        build_case("R26", "a schema that is not JSON", |request| set_tool_schema(request, "not json"))
            .expect_error(Unknown, E1_OR_E2),
        build_case("R27", "a schema with a local $ref", |request| set_tool_schema(request, REF_SCHEMA))
            .expect_error(InvalidArgument, E1_OR_E2),
        build_case("R27", "a bare map of properties", |request| {
            set_tool_schema(request, r#"{"city":{"type":"string"}}"#)
        })
        .expect_error(InvalidArgument, E1_OR_E2),
        build_case("R28", "an array as type, on Gemini", |request| set_tool_schema(request, NULLABLE_SCHEMA))
            .require_model(ModelRequirement::Gemini)
            .expect_error(InvalidArgument, E1),
        build_case("R29", "a custom tool with a grammar", |request| {
            let tool = declare_weather_tool(request);
            tool.is_custom_tool = Some(true);
            tool.custom_tool_grammar = Some("start: /.+/".into());
            tool.custom_tool_grammar_syntax = Some("lark".into());
        })
        .expect_error(Unknown, E2),
        build_case("R30", "150 tools, anyOf, strict and hints", declare_many_tools)
            .require_model(ModelRequirement::Swe2),
        build_case("R31", "tool_choice any", |request| set_tool_choice(request, "any"))
            .expect_error(InvalidArgument, AnyText),
        build_case("R32", "tool_choice names no declared tool", |request| set_tool_choice(request, "get_time"))
            .expect_error(InvalidArgument, AfterFrames),
        build_case("R34", "required, on swe-1-7", |request| set_tool_choice(request, "required"))
            .require_model(ModelRequirement::Swe17)
            .expect_error(InvalidArgument, AnyText),
        build_case("R35", "disable_parallel_tool_calls", |request| {
            set_weather_prompt(request);
            request.disable_parallel_tool_calls = true;
        }),
        build_case("R39", "20 images", |request| {
            get_first_message_mut(request).images = vec![build_image(PNG_64X64, "image/png"); 20]
        })
        .require_model(ModelRequirement::Vision),
        build_case("R40", "a 1x1 image", |request| attach_image(request, PNG_1X1, "image/png"))
            .require_model(ModelRequirement::Vision)
            .expect_error(InvalidArgument, AnyText),
        build_case("R40", "a PDF as an image", |request| attach_image(request, PDF_HEADER, "application/pdf"))
            .require_model(ModelRequirement::Vision)
            .expect_error(InvalidArgument, AnyText),
        build_case("R41", "an image in an earlier turn", |request| {
            attach_image(request, PNG_64X64, "image/png");
            request.chat_message_prompts.extend([
                build_assistant_message("the probe has arrived.", vec![]),
                build_user_message(DEFAULT_PROMPT),
            ]);
        })
        .require_model(ModelRequirement::Vision)
        .expect_error(InvalidArgument, AnyText)
        .mark_disputed(),
        build_case("R42", "an image for a model without vision", |request| {
            attach_image(request, PNG_64X64, "image/png")
        })
        .require_model(ModelRequirement::NoVision)
        .expect_error(InvalidArgument, AnyText)
        .mark_disputed(),
        build_case("R47", "a document for a model without them", |request| attach_document(request, PDF_HEADER, ""))
            .require_model(ModelRequirement::NoDocuments)
            .expect_error(InvalidArgument, Known("E4", &[KnownError::UnsupportedFileInput])),
        build_case("R47", "a video for a model without them", |request| {
            let video =
                VideoData { base64_data: MP4_HEADER.into(), mime_type: "video/mp4".into(), ..Default::default() };
            get_first_message_mut(request).videos = vec![video];
        })
        .require_model(ModelRequirement::NoVideo)
        .expect_error(InvalidArgument, Known("E4", &[KnownError::UnsupportedVideoInput])),
        build_case("R48", "a document with url and mime_type", |request| {
            attach_document(request, "", "https://example.com/probe.pdf")
        })
        .require_model(ModelRequirement::DocumentUrls)
        .expect_error(InvalidArgument, Known("E5", &[KnownError::UrlWithMimeType])),
        build_case("R62", "an array without items, on Gemini", |request| {
            set_tool_schema(request, r#"{"type":"object","properties":{"cities":{"type":"array"}}}"#)
        })
        .require_model(ModelRequirement::Gemini)
        .expect_error(InvalidArgument, E14),
        build_case("R62", "an enum without type, on Gemini", |request| {
            set_tool_schema(request, r#"{"type":"object","properties":{"city":{"enum":["Oslo","Lima"]}}}"#)
        })
        .require_model(ModelRequirement::Gemini)
        .expect_error(InvalidArgument, E14),
        build_case("R66", "a user message of white space", |request| {
            get_first_message_mut(request).prompt = " \n".into()
        })
        .require_model(ModelRequirement::Claude)
        .expect_error(InvalidArgument, E14),
        build_case("R67", "a PNG declared as JPEG", |request| attach_image(request, PNG_64X64, "image/jpeg"))
            .require_model(ModelRequirement::Claude)
            .expect_error(InvalidArgument, E14),
    ]
}

fn declare_weather_tool(request: &mut GetChatMessageRequest) -> &mut ChatToolDefinition {
    set_weather_prompt(request);
    &mut request.tools[0]
}

fn set_tool_schema(request: &mut GetChatMessageRequest, schema: &str) {
    declare_weather_tool(request).json_schema_string = schema.into();
}

fn declare_many_tools(request: &mut GetChatMessageRequest) {
    let tool_with_hints = ChatToolDefinition {
        strict: true,
        read_only_hint: Some(true),
        server_name: "sky".into(),
        ..build_weather_tool()
    };
    let any_of_tool = build_tool(
        "either",
        "Takes a city or nothing.",
        &format!(r#"{{"anyOf":[{},{{"type":"object"}}]}}"#, CITY_SCHEMA),
    );
    let filler_tools = (3..=150).map(|number| build_tool(&format!("idle_{number}"), "Idles.", r#"{"type":"object"}"#));
    request.tools = [tool_with_hints, any_of_tool].into_iter().chain(filler_tools).collect();
}

fn build_image(base64: &str, mime_type: &str) -> ImageData {
    ImageData { base64_data: base64.into(), mime_type: mime_type.into(), ..Default::default() }
}

fn attach_image(request: &mut GetChatMessageRequest, base64: &str, mime_type: &str) {
    get_first_message_mut(request).images = vec![build_image(base64, mime_type)];
}

fn attach_document(request: &mut GetChatMessageRequest, base64: &str, url: &str) {
    get_first_message_mut(request).documents = vec![DocumentData {
        base64_data: base64.into(),
        mime_type: "application/pdf".into(),
        filename: "probe.pdf".into(),
        url: url.into(),
    }];
}
