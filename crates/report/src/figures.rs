//! The page's charts and word tables. A space has the same colour in all of them: its position in the report.

use unskew::v1::{ControlCurve, NeighbourList, Report, Space, TestInfluence, WeatResult};

use crate::chart::{Chart, Scale};
use crate::summary::figure;

/// The original is grey, so classes start at the next colour.
const FIRST_CLASS_COLOUR: usize = 1;
const MOST_KEYS: usize = 14;
const ARMS: [(&str, &str, usize); 4] = [
    ("random", "random directions", 0),
    ("mp+random", "MP, then random", 1),
    ("inlp+random", "some INLP, then random", 3),
    ("inlp", "INLP", 2),
];

/// The classes in two dimensions, on one scale for all spaces.
pub fn planes(report: &Report) -> Vec<Chart> {
    let points = || report.spaces.iter().flat_map(|space| &space.points);
    let (x, y) = (Scale::over(points().map(|point| point.x.into())), Scale::over(points().map(|point| point.y.into())));
    let plane = |space: &Space| {
        let mut chart = Chart::new(&space.name, (x, "the direction that parts the classes most"), (y, "the next"));
        for point in &space.points {
            chart.dot(FIRST_CLASS_COLOUR + point.class as usize, (point.x.into(), point.y.into()), 2.0, String::new());
        }
        let classes = report.labels.iter().flat_map(|labels| &labels.classes).take(MOST_KEYS);
        (FIRST_CLASS_COLOUR..).zip(classes).for_each(|(colour, class)| chart.key(colour, &class.name));
        chart
    };
    report.spaces.iter().filter(|space| !space.points.is_empty()).map(plane).collect()
}

/// INLP's probe accuracy round by round, against the single step of each other method.
pub fn inlp_curve(report: &Report) -> Option<Chart> {
    let (inlp, rounds) = report.spaces.iter().enumerate().find_map(|(index, space)| {
        Some((index, &space.eraser.as_ref().filter(|eraser| !eraser.rounds.is_empty())?.rounds))
    })?;
    let start = report.metric("original", "linear_probe/accuracy").map(|accuracy| (0.0, accuracy));
    let rounds =
        rounds.iter().map(|round| Some((f64::from(round.rank), round.accuracy?))).collect::<Option<Vec<_>>>()?;
    let curve: Vec<(f64, f64)> = start.into_iter().chain(rounds).collect();
    let x = Scale::over(curve.iter().map(|point| point.0)).whole();
    let mut chart =
        Chart::new("A linear probe after each round", (x, "directions removed"), (Scale::over([0.0, 1.0]), "accuracy"));
    for (index, space) in report.spaces.iter().enumerate().filter(|(_, space)| space.name == "mp") {
        if let Some((accuracy, eraser)) = space.metric("linear_probe/accuracy").zip(space.eraser.as_ref()) {
            chart.across("line", index, accuracy);
            chart.dot(index, (eraser.rank.into(), accuracy), 4.0, format!("mp: {}", figure(accuracy)));
            chart.key(index, &format!("mp, with {} removed", eraser.rank));
        }
    }
    if let Some(majority) = report.metric("original", "linear_probe/majority") {
        chart.across("dashed", 0, majority);
        chart.key(0, "chance");
    }
    chart.shape("line", inlp, curve.iter().copied());
    curve.iter().for_each(|&point| chart.dot(inlp, point, 2.5, figure(point.1)));
    chart.key(inlp, "inlp");
    Some(chart)
}

/// For each metric, the arms' means and bands against INLP's own curve.
pub fn control(report: &Report) -> Vec<Chart> {
    let chart = |own: &ControlCurve| {
        let curves = || report.control.iter().filter(|curve| curve.metric == own.metric);
        let points = || curves().flat_map(|curve| &curve.points);
        let x = Scale::over(points().map(|point| point.round.into())).whole();
        let (set, measure) = own.metric.split_once('/').and_then(|(_, rest)| rest.split_once('/')).unwrap_or_default();
        let y = Scale::over(points().flat_map(|point| [point.low, point.high]));
        let mut chart = Chart::new(set, (x, "rounds"), (y, &measure.replace('_', " ")));
        for (arm, name, colour) in ARMS {
            let Some(curve) = curves().find(|curve| curve.arm == arm) else { continue };
            let along = |value: fn(&unskew::v1::ControlPoint) -> f64| {
                curve.points.iter().map(move |point| (f64::from(point.round), value(point)))
            };
            chart.shape("band", colour, along(|point| point.low).chain(along(|point| point.high).rev()));
            chart.shape("line", colour, along(|point| point.mean));
            chart.key(colour, name);
        }
        chart
    };
    report.control.iter().filter(|curve| curve.arm == "inlp").map(chart).collect()
}

/// One WEAT, word by word.
pub struct Association<'a> {
    pub test: &'a WeatResult,
    /// Each space's name, effect size, one-sided p-value and verdict.
    pub outcomes: Vec<(&'a str, String, String, &'a str)>,
    /// Whether it is shown without a click.
    pub is_notable: bool,
    pub charts: Vec<Chart>,
}

pub fn associations(report: &Report) -> Vec<Association<'_>> {
    let tests = report.spaces.first().map_or(&[][..], |original| &original.weats);
    tests.iter().filter_map(|test| association(report, test, tests.len() <= 3)).collect()
}

fn association<'a>(report: &'a Report, test: &'a WeatResult, is_one_of_few: bool) -> Option<Association<'a>> {
    let [x, y, a, b] = &test.sets[..] else { return None };
    let results = report
        .spaces
        .iter()
        .map(|space| Some((space, space.weats.iter().find(|own| own.id == test.id)?)))
        .collect::<Option<Vec<_>>>()?;
    let scale = Scale::over(results.iter().flat_map(|(_, result)| result.associations.iter().copied()).chain([0.0]));
    let chart = |(targets, start): (&unskew::v1::WordSet, usize)| {
        let words: Vec<&str> = targets.words.iter().map(String::as_str).collect();
        let mut chart = Chart::of_rows(&targets.name, (scale, &format!("← {} · {} →", b.name, a.name)), &words);
        for (colour, (space, result)) in results.iter().enumerate() {
            for (row, (word, &score)) in words.iter().zip(result.associations.iter().skip(start)).enumerate() {
                chart.dot(colour, (score, -(row as f64)), 3.5, format!("{word}, {}: {}", space.name, figure(score)));
            }
            chart.key(colour, &space.name);
        }
        chart
    };
    let outcome = |&(space, result): &(&'a Space, &'a WeatResult)| {
        let metric = |name: &str| space.metric(&format!("weat/{}/{name}", test.id));
        // A sampled p-value of 0 only means that it is small.
        let p_value = metric("p_value").map(|p| if p < 0.001 { "<0.001".to_owned() } else { figure(p) });
        let effect = metric("effect_size").map(figure);
        (space.name.as_str(), effect.unwrap_or_default(), p_value.unwrap_or_default(), result.verdict.as_str())
    };
    let is_notable =
        is_one_of_few || results.iter().any(|(_, result)| ["reversed", "grown"].contains(&result.verdict.as_str()));
    Some(Association {
        test,
        outcomes: results.iter().map(outcome).collect(),
        is_notable,
        charts: [(x, 0), (y, x.words.len())].map(chart).into(),
    })
}

/// A word, and in each space its neighbours, each with whether it is new.
pub struct NeighbourRow<'a> {
    pub word: &'a str,
    pub cells: Vec<Vec<(&'a str, bool)>>,
}

/// Words whose neighbours changed come first.
pub fn neighbours<'a>(report: &'a Report) -> Vec<NeighbourRow<'a>> {
    let row = |(index, before): (usize, &'a NeighbourList)| {
        let cell = |space: &'a Space| {
            let nearest = space.neighbours.get(index).into_iter().flat_map(|list| &list.nearest);
            nearest.map(|word| (word.as_str(), !before.nearest.contains(word))).collect()
        };
        NeighbourRow { word: &before.word, cells: report.spaces.iter().map(cell).collect() }
    };
    let mut rows: Vec<NeighbourRow> =
        report.spaces.iter().take(1).flat_map(|original| original.neighbours.iter().enumerate()).map(row).collect();
    rows.sort_by_key(|row| !row.cells.iter().flatten().any(|&(_, is_new)| is_new));
    rows
}

/// Each task's gap against the first class's share of it, on one scale for all spaces.
pub fn tpr_gaps(report: &Report) -> Vec<Chart> {
    let Some([first, second]) = report.labels.as_ref().map(|labels| &labels.classes[..]) else { return Vec::new() };
    let y = Scale::over(report.spaces.iter().flat_map(|space| &space.tpr_gaps).map(|task| task.gap).chain([0.0]));
    let (x_label, y_label) =
        (format!("share of the task that is {}", first.name), format!("TPR of {} − {}", first.name, second.name));
    let chart = |(colour, space): (usize, &Space)| {
        let mut chart = Chart::new(&space.name, (Scale::over([0.0, 1.0]), &x_label), (y, &y_label));
        space.tpr_gaps.iter().for_each(|task| {
            chart.dot(colour, (task.share, task.gap), 3.5, format!("{}: {}", task.task, figure(task.gap)))
        });
        let by_gap = |a: &&unskew::v1::TprGap, b: &&unskew::v1::TprGap| a.gap.total_cmp(&b.gap);
        let extremes = space.tpr_gaps.iter().min_by(by_gap).into_iter().chain(space.tpr_gaps.iter().max_by(by_gap));
        extremes.for_each(|task| chart.label((task.share, task.gap), &task.task));
        chart
    };
    report.spaces.iter().enumerate().filter(|(_, space)| !space.tpr_gaps.is_empty()).map(chart).collect()
}

pub fn loss(report: &Report) -> Option<Chart> {
    let losses = &report.glove.as_ref().filter(|glove| !glove.losses.is_empty())?.losses;
    let (x, y) = (Scale::over([1.0, losses.len() as f64]).whole(), Scale::over(losses.iter().copied()));
    let mut chart = Chart::new("Training", (x, "epoch"), (y, "mean loss"));
    chart.shape("line", 1, (1..).map(f64::from).zip(losses.iter().copied()));
    Some(chart)
}

/// For each fitted test, how its documents' differential biases are spread.
pub fn influences(report: &Report) -> Vec<(&TestInfluence, Chart)> {
    let histogram = |test: &TestInfluence| {
        // Nearly every document is in the middle bin, and the few outside it are the point.
        let height = |count: u64| (count as f64 + 1.0).log10();
        let (limit, width) = (test.histogram_limit, 2.0 * test.histogram_limit / test.histogram.len() as f64);
        let y = Scale::over(test.histogram.iter().map(|&count| height(count)).chain([0.0]));
        let x = (Scale::over([-limit, limit]), "differential bias");
        let mut chart = Chart::new("Documents with a test word", x, (y, "log₁₀ (1 + documents)"));
        for (bin, &count) in test.histogram.iter().enumerate().filter(|&(_, &count)| count > 0) {
            let left = bin as f64 * width - limit;
            let colour = if left > 0.0 { 2 } else { usize::from(left + width < 0.0) };
            let (right, top) = (left + width, height(count));
            chart.shape("bar", colour, [(left, 0.0), (left, top), (right, top), (right, 0.0)]);
        }
        chart.key(1, "lowers the effect size");
        chart.key(2, "raises it");
        chart
    };
    report.glove.iter().flat_map(|glove| &glove.tests).map(|test| (test, histogram(test))).collect()
}

pub fn extremes(test: &TestInfluence) -> Vec<(&str, &[unskew::v1::Document])> {
    vec![("Raise it most", &test.most_biasing), ("Lower it most", &test.most_debiasing)]
}
