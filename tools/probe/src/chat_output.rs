//! Prints a chat response, as an answer or frame by frame.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Result, ensure};
use devin_proto::api::{self, GetChatMessageResponse as Frame};
use rpc::Call;
use serde_json::{Value, json};

use crate::method::{decode_response, find_pinned_method};
use crate::output;
use crate::turn::Turn;
use crate::upstream::UpstreamClient;

#[derive(Clone, Copy, clap::Args)]
pub struct ChatOutputArgs {
    /// Print the changed fields of each frame and the milliseconds since the request; with --json, all fields
    #[arg(long = "frames")]
    print_frames: bool,
}

impl ChatOutputArgs {
    /// Sends `call` and prints the answer to stdout, and thinking and statistics to stderr.
    pub async fn stream_chat(self, upstream: &UpstreamClient, call: Call) -> Result<()> {
        let is_json = upstream.options.is_json;
        let method = find_pinned_method(api::GET_CHAT_MESSAGE)?;
        let start_time = Instant::now();
        let get_elapsed_ms = || start_time.elapsed().as_micros() as f64 / 1000.0;
        let mut printer = FramePrinter::default();
        let mut first_content_ms = None;
        let on_frame = |frame: &Frame, bytes: &[u8]| {
            if has_content(frame) {
                first_content_ms.get_or_insert_with(get_elapsed_ms);
            }
            if self.print_frames {
                let elapsed_ms = get_elapsed_ms();
                let fields = decode_response(&method, bytes)?;
                if is_json {
                    output::print_json_line(&json!({"ms": elapsed_ms, "frame": fields}))?;
                } else {
                    output::print_line(&format!("{elapsed_ms:>9.1} ms  {}", printer.remove_repeated_fields(fields)))?;
                }
            } else if !is_json {
                printer.print_deltas(frame)?;
            }
            Ok(())
        };
        let turn = upstream.send_chat(call, on_frame).await?;
        printer.end_open_lines()?;
        if is_json {
            let summary = build_summary(&turn, first_content_ms, get_elapsed_ms());
            if self.print_frames {
                output::print_json_line(&summary)?;
            } else {
                output::print_json(&summary)?;
            }
        } else if turn.is_complete() {
            if !self.print_frames {
                for call in turn.collect_tool_calls() {
                    output::print_line(&format!("-> {}({})", call.name, call.arguments_json))?;
                }
            }
            output::print_diagnostic(&format_statistics(&turn, first_content_ms, get_elapsed_ms()));
        }
        if let Some(error) = turn.error {
            return Err(error.into());
        }
        ensure!(turn.is_complete(), "the stream ended in mid-turn, with neither a stop reason nor statistics");
        Ok(())
    }
}

fn has_content(frame: &Frame) -> bool {
    !(frame.delta_text.is_empty() && frame.delta_thinking.is_empty() && frame.delta_tool_calls.is_empty())
}

/// The output state between frames.
#[derive(Default)]
struct FramePrinter {
    /// Whether the last line on stderr lacks its newline.
    is_thinking_line_open: bool,
    /// Whether the last line on stdout lacks its newline.
    is_text_line_open: bool,
    /// The last value of each field that frames repeat.
    last_field_values: HashMap<String, Value>,
}

impl FramePrinter {
    /// Removes the timing fields from `frame`, and the ids and usage that equal their previous values.
    fn remove_repeated_fields(&mut self, mut frame: Value) -> Value {
        if let Some(fields) = frame.as_object_mut() {
            fields.retain(|name, value| match name.as_str() {
                "timestamp" | "latency" => false,
                "message_id" | "request_id" | "output_id" | "usage" => {
                    self.last_field_values.insert(name.clone(), value.clone()).as_ref() != Some(value)
                }
                _ => true,
            });
        }
        frame
    }

    fn print_deltas(&mut self, frame: &Frame) -> std::io::Result<()> {
        if !frame.delta_thinking.is_empty() {
            let label = if std::mem::replace(&mut self.is_thinking_line_open, true) { "" } else { "[thinking] " };
            output::print_diagnostic(&format!("{label}{}", frame.delta_thinking));
        }
        if !frame.delta_text.is_empty() {
            self.end_thinking_line();
            self.is_text_line_open = !frame.delta_text.ends_with('\n');
            output::print_text(&frame.delta_text)?;
        }
        Ok(())
    }

    fn end_thinking_line(&mut self) {
        if std::mem::take(&mut self.is_thinking_line_open) {
            output::print_diagnostic("\n");
        }
    }

    fn end_open_lines(mut self) -> std::io::Result<()> {
        self.end_thinking_line();
        if self.is_text_line_open { output::print_line("") } else { Ok(()) }
    }
}

fn build_summary(turn: &Turn, first_content_ms: Option<f64>, total_ms: f64) -> Value {
    let usage = turn.find_usage();
    let calls = turn
        .collect_tool_calls()
        .into_iter()
        .map(|call| json!({"id": call.id, "name": call.name, "arguments": call.arguments_json}));
    json!({
        "model": usage.model_uid,
        "thinking": turn.collect_thinking(),
        "signature_type": turn.find_signature_frame().map(|frame| &frame.delta_signature_type),
        "text": turn.collect_text(),
        "tool_calls": calls.collect::<Vec<_>>(),
        "stop_reason": turn.format_stop_reason(),
        "complete": turn.is_complete(),
        "error": turn.error.as_ref().map(ToString::to_string),
        "usage": {
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "cache_read_tokens": usage.cache_read_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        },
        "frames": turn.frames.len(),
        "first_content_ms": first_content_ms,
        "total_ms": total_ms,
    })
}

fn format_statistics(turn: &Turn, first_content_ms: Option<f64>, total_ms: f64) -> String {
    let usage = turn.find_usage();
    let first_content_text = first_content_ms.map_or("no content".into(), |ms| format!("first content {ms:.0} ms"));
    format!(
        "[{}: {}; tokens: {} in, {} cached, {} out; {} frames, {first_content_text}, total {total_ms:.0} ms]\n",
        usage.model_uid,
        turn.format_stop_reason(),
        usage.input_tokens,
        usage.cache_read_tokens,
        usage.output_tokens,
        turn.frames.len(),
    )
}
