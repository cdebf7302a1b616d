//! Results on standard output; warnings and errors on standard error.

use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::OnceLock;

use comfy_table::{CellAlignment, ContentArrangement, Table};
use unskew::v1::job_spec::Kind;
use unskew::v1::{Evaluation, Job, Report, SourceSummary};
use unskew_pipeline::{Error, Result};
use unskew_report::screen::{Bars, Screen, Tone, whole_percent};
use unskew_report::summary::{self, AdviceLine, TableCell, one_line};

use crate::failure::GATE_TRIPPED;

/// Why standard output could not be written, the first time that it could not.
static UNWRITTEN: OnceLock<String> = OnceLock::new();

fn print(text: &str) {
    match writeln!(std::io::stdout(), "{text}") {
        // A reader that has gone, as `head` does, is no error.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => drop(UNWRITTEN.set(error.to_string())),
        _ => {}
    }
}

/// Fails if any result was lost, as on a full disk.
pub fn check_written() -> Result<()> {
    UNWRITTEN.get().map_or(Ok(()), |cause| Err(Error::system(format!("cannot write to standard output: {cause}"))))
}

/// Prints one line, whatever labels or names are in it.
fn out(text: &str) {
    print(&one_line(text));
}

/// Prints a line after an empty one.
fn paragraph(text: &str) {
    out("");
    out(text);
}

/// Prints JSON, with its own escapes for what could drive a terminal.
pub fn json(text: &str) {
    let escaped = |letter: char| match summary::is_active(letter) {
        true => format!("\\u{:04x}", u32::from(letter)),
        false => letter.to_string(),
    };
    print(&text.chars().map(escaped).collect::<String>());
}

pub fn note(text: &str) {
    writeln!(std::io::stderr(), "{}", one_line(text)).ok();
}

fn table(header: Vec<String>, rows: impl IntoIterator<Item = Vec<String>>) -> Table {
    let escaped = |cells: Vec<String>| cells.iter().map(|cell| one_line(cell)).collect::<Vec<_>>();
    let mut table = Table::new();
    table
        .load_style(comfy_table::presets::UTF8_BORDERS_ONLY)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_header(escaped(header))
        .add_rows(rows.into_iter().map(escaped));
    table
}

fn cell(cell: &TableCell) -> String {
    let verdict = cell.verdict.as_deref().map(|verdict| match verdict {
        "reversed" => "REVERSED ".to_owned(),
        "not significant before" => "n.s. ".to_owned(),
        other => format!("{other} "),
    });
    let delta = cell.delta.as_ref().map(|delta| format!(" ({delta})"));
    let doubt = if cell.is_unconverged { "? " } else { "" };
    format!("{doubt}{}{}{}", verdict.unwrap_or_default(), cell.value, delta.unwrap_or_default())
}

/// Text in a colour, if standard output is a terminal that wants one.
fn coloured(text: &str, tone: Tone) -> String {
    let code = match tone {
        _ if !std::io::stdout().is_terminal() || std::env::var_os("NO_COLOR").is_some() => return text.to_owned(),
        Tone::Neutral => 1,
        Tone::Gain => 32,
        Tone::Loss => 31,
    };
    format!("\x1b[{code}m{text}\x1b[0m")
}

fn chart(chart: &Bars) {
    const WIDTH: usize = 40;
    let bars = chart.bars.iter().map(|bar| (bar.share, &bar.name, "█"));
    paragraph(&format!("{}:", chart.title));
    for (share, name, block) in bars.chain(chart.marks.iter().map(|(share, name)| (*share, name, "░"))) {
        let bar = block.repeat((share * WIDTH as f64).round() as usize);
        out(&format!("  {bar:WIDTH$} {:>4}  {name}", whole_percent(share)));
    }
}

fn first_screen(report: &Report, screen: &Screen) {
    print(&coloured(&one_line(&screen.headline), Tone::Neutral));
    screen.chart.iter().for_each(chart);
    out("");
    if let Some(method) = screen.shown_method(report).filter(|_| !screen.findings.is_empty()) {
        out(&format!("Before and after {method}:"));
    }
    for finding in &screen.findings {
        let topic = format!("{:13} {:6}", finding.topic, finding.tone.name());
        print(&format!("  {} {}", coloured(&topic, finding.tone), one_line(&finding.text)));
    }
    for gate in &report.gates {
        let outcome = if gate.tripped { "TRIPPED" } else { "passed" };
        let doubt = if gate.doubt.is_empty() { String::new() } else { format!(": {}", gate.doubt) };
        out(&format!("Gate {} on {}: {outcome} ({}){doubt}", gate.condition, gate.space, summary::figure(gate.value)));
    }
    paragraph(&format!("Not measured: {}", screen.unmeasured));
    out(&format!("Next step: {}", screen.next_step));
    out(&screen.facts.iter().map(|(name, value)| format!("{name}: {value}.")).collect::<Vec<_>>().join(" "));
}

fn comparison(report: &Report) {
    summary::headline(report).iter().for_each(|sentence| paragraph(sentence));
    let rows: Vec<_> = summary::comparison(report).into_iter().filter(|row| row.is_headline).collect();
    if !rows.is_empty() {
        let header = [String::new()].into_iter().chain(report.spaces.iter().map(|space| space.name.clone()));
        let mut table = table(
            header.collect(),
            rows.iter().map(|row| [row.label.clone()].into_iter().chain(row.cells.iter().map(cell)).collect()),
        );
        table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        print(&table.to_string());
    }
    if rows.iter().any(|row| row.metric.starts_with("weat/")) {
        out("Association tests (WEAT) show effect sizes: 0 is none, and n.s. is significant neither before nor after.");
    }
}

fn advise(line: &AdviceLine) {
    let about = if line.about.is_empty() { String::new() } else { format!(" ({})", line.about) };
    paragraph(&format!("{}{about}: {}", if line.is_harm { "HARM" } else { "Advice" }, line.text));
}

/// What a first screen has no room for, and a user must still be told. The page has the rest.
fn cautions(report: &Report) {
    let mut advice_lines = summary::advice_lines(report);
    advice_lines.retain(|line| !line.is_on_first_screen && report.warnings.iter().all(|warning| *warning != line.text));
    advice_lines.iter().for_each(advise);
    let notes = summary::judged(report)
        .iter()
        .flat_map(|space| summary::notes(space).map(|note| format!("{}: {note}", space.name)));
    let lines: Vec<String> = notes.chain(summary::caveats(report)).collect();
    if !lines.is_empty() {
        out("");
        lines.iter().for_each(|line| out(line));
    }
}

fn inspection(source: &SourceSummary) {
    let quoted = |names: &[String]| names.iter().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(" ");
    let mut facts = vec![
        ("format", source.format.clone()),
        ("shape", format!("{} rows × {} dimensions", source.rows, source.dimensions)),
        ("type", source.number_type.clone()),
        ("shards", source.shards.to_string()),
        ("columns", quoted(&source.columns)),
        ("first tokens", quoted(&source.first_tokens)),
        ("fingerprint", source.fingerprint.clone()),
    ];
    facts.extend(source.model.iter().map(|model| {
        ("tensor", format!("{}{}", model.tensor, if model.tied { ", tied to the output head" } else { "" }))
    }));
    facts.iter().filter(|(_, value)| !value.is_empty()).for_each(|(name, value)| out(&format!("{name:13} {value}")));
}

/// Shows a finished job, and returns the exit status.
pub fn report(report: &Report, as_json: bool) -> Result<u8> {
    report.warnings.iter().for_each(|warning| note(&format!("warning: {warning}")));
    let mut spec = report.provenance.clone().and_then(|provenance| provenance.spec).unwrap_or_default();
    let asked = match &spec.kind {
        Some(Kind::Debias(job)) => job.evaluation.clone(),
        Some(Kind::Evaluate(job)) => job.evaluation.clone(),
        _ => None,
    };
    // What nobody asked for by name is only listed in the report.
    let asked = asked.unwrap_or_default();
    let is_asked = |name: &str| {
        !asked.metrics.is_empty()
            || (name.contains('/') && !(name.starts_with("weat/") && asked.weats.is_empty()))
            || name == "random control"
    };
    for skipped in report.skipped.iter().filter(|skipped| is_asked(&skipped.name)) {
        note(&format!("skipped {}: {}", skipped.name, skipped.reason));
    }
    let is_inspection = matches!(spec.kind, Some(Kind::Inspect(_)));
    let urls = unskew_pipeline::each_url(&mut spec);
    let output = urls.iter().find(|url| url.is_output).map_or("", |url| url.text.as_str());
    match &report.source {
        _ if as_json => json(&unskew::json::to_full_json(report).map_err(Error::system)?),
        Some(source) if is_inspection => inspection(source),
        _ if report.spaces.is_empty() && report.glove.is_none() => out(&format!("Wrote {output}")),
        _ => {
            summary::training(report).iter().for_each(|sentence| out(sentence));
            Screen::of(report).iter().for_each(|screen| first_screen(report, screen));
            // A user who named a metric, a set or a baseline wants the figures themselves.
            let usual = Evaluation {
                fail_if: asked.fail_if.clone(),
                queries: asked.queries.clone(),
                relevance: asked.relevance.clone(),
                ..Evaluation::default()
            };
            if asked != usual || report.glove.is_some() {
                comparison(report);
            }
            cautions(report);
            let files = report.outputs.iter().map(String::as_str).chain(["report.html", "report.json"]);
            paragraph("Wrote");
            files.for_each(|file| out(&format!("  {}/{file}", output.trim_end_matches('/'))));
        }
    }
    Ok(if report.gate_tripped() { GATE_TRIPPED } else { 0 })
}

pub fn jobs(jobs: &[Job]) {
    let row = |job: &Job| {
        let progress = job.progress.as_ref().map(|progress| match progress.waiting_for_workers {
            true => "waiting for a worker".to_owned(),
            false => format!("{} {}/{}", progress.step, progress.shards_done, progress.shards_total),
        });
        let error = job.error.as_ref().map(|error| error.message.clone());
        let detail = error.or(progress).or_else(|| job.gate_tripped.then(|| "a gate tripped".to_owned()));
        let state = job.state().as_str_name().trim_start_matches("JOB_STATE_").to_lowercase();
        let created = job.create_time.map(|mut time| {
            time.nanos = 0;
            time.to_string()
        });
        vec![job.id.clone(), state, created.unwrap_or_default(), detail.unwrap_or_default()]
    };
    print(&table(["id", "state", "created", ""].map(str::to_owned).into(), jobs.iter().map(row)).to_string());
}
