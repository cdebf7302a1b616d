//! Logs on standard error: text, or with `UNSKEW_LOG_FORMAT=json` one object a line.

use std::fmt;
use std::io::IsTerminal;

use opentelemetry::trace::TraceContextExt;
use tracing::{Event, Subscriber};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::{JsonFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

/// The engine logs each task, and each failed poll, which we report once ourselves.
const DEFAULT_FILTER: &str = "off,unskew=info,opentelemetry=warn";

pub fn init() {
    let filter = EnvFilter::try_from_env("UNSKEW_LOG").unwrap_or_else(|_| EnvFilter::new(DEFAULT_FILTER));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    // Setting up fails only if the program that embeds us has its own subscriber, which is as good.
    if std::env::var("UNSKEW_LOG_FORMAT").is_ok_and(|format| format.eq_ignore_ascii_case("json")) {
        let json = tracing_subscriber::fmt::format().json().flatten_event(true);
        logs.fmt_fields(JsonFields::new()).event_format(WithTrace(json)).try_init().ok();
    } else {
        logs.with_target(false).with_ansi(std::io::stderr().is_terminal()).try_init().ok();
    }
}

/// Adds the current trace and span ids to a JSON line.
struct WithTrace<F>(F);

impl<S, N, F> FormatEvent<S, N> for WithTrace<F>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
    F: FormatEvent<S, N>,
{
    fn format_event(&self, context: &FmtContext<S, N>, mut out: Writer, event: &Event) -> fmt::Result {
        let mut line = String::new();
        self.0.format_event(context, Writer::new(&mut line), event)?;
        let ids = opentelemetry::Context::map_current(|current| current.span().span_context().clone());
        match line.trim_end().strip_suffix('}') {
            Some(fields) if ids.is_valid() => {
                writeln!(out, r#"{fields},"trace_id":"{}","span_id":"{}"}}"#, ids.trace_id(), ids.span_id())
            }
            _ => out.write_str(&line),
        }
    }
}
