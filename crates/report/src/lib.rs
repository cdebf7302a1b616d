//! A [`Report`] for people: in plain words, and as one HTML page that makes no requests.
//!
//! The templates escape everything, so a token such as `<script>` stays text.

pub mod card;
mod chart;
mod figures;
mod markdown;
mod queries;
pub mod screen;
pub mod summary;
mod tradeoff;

use askama::Template;
use unskew::v1::{Report, Space, TestInfluence};

use crate::chart::Chart;
use crate::figures::{Association, NeighbourRow};

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    report: &'a Report,
    source_name: String,
    screen: Option<screen::Screen>,
    verdicts: Vec<(&'a Space, Vec<String>)>,
    overview: Option<summary::Overview<'a>>,
    advice_lines: Vec<summary::AdviceLine<'a>>,
    warnings: Vec<&'a str>,
    queries: Vec<queries::QueryRow<'a>>,
    caveats: Vec<String>,
    rows: Vec<summary::TableRow>,
    tradeoff: Option<Chart>,
    curves: Vec<tradeoff::Curve<'a>>,
    planes: Vec<Chart>,
    inlp: Option<Chart>,
    control: Vec<Chart>,
    associations: Vec<Association<'a>>,
    neighbours: Vec<NeighbourRow<'a>>,
    tpr_gaps: Vec<Chart>,
    loss: Option<Chart>,
    influences: Vec<(&'a TestInfluence, Chart)>,
    spec: String,
}

pub fn html(report: &Report) -> askama::Result<String> {
    let provenance = report.provenance.clone().unwrap_or_default();
    let curves = tradeoff::curves(report);
    let page = Page {
        report,
        source_name: screen::source_name(report),
        screen: screen::Screen::of(report),
        overview: summary::overview(report),
        advice_lines: summary::advice_lines(report),
        warnings: summary::warnings(report),
        queries: queries::worst(report),
        verdicts: summary::judged(report).iter().map(|space| (space, summary::verdict(report, space))).collect(),
        caveats: summary::caveats(report),
        rows: summary::comparison(report),
        tradeoff: tradeoff::chart(report, &curves),
        curves,
        planes: figures::planes(report),
        inlp: figures::inlp_curve(report),
        control: figures::control(report),
        associations: figures::associations(report),
        neighbours: figures::neighbours(report),
        tpr_gaps: figures::tpr_gaps(report),
        loss: figures::loss(report),
        influences: figures::influences(report),
        spec: unskew::json::to_json(&provenance.spec.unwrap_or_default()).map_err(askama::Error::custom)?,
    };
    // A checkout on Windows gives the templates carriage returns.
    Ok(summary::inert(&page.render()?.replace("\r\n", "\n")))
}
