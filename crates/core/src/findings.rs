//! What a metric found, as plain values.

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Serialize};
use unskew_math::stats::wilson_interval;

use crate::message::Message;

/// How many missing words, and how many fallbacks, are listed for one set.
const MOST_LISTED: usize = 1000;

/// What a figure is. It displays as `family/name` or `family/set/name`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FigureId {
    /// Such as `weat`.
    pub family: Cow<'static, str>,
    /// The test, word list or attribute, in a family that can have several.
    pub set: Option<String>,
    /// Such as `effect_size`.
    pub name: Cow<'static, str>,
}

impl fmt::Display for FigureId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.set {
            Some(set) => write!(out, "{}/{set}/{}", self.family, self.name),
            None => write!(out, "{}/{}", self.family, self.name),
        }
    }
}

/// One number.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    /// What it is.
    pub id: FigureId,
    /// Always finite.
    pub value: f64,
    /// The ends of its 95% interval.
    pub interval: Option<(f64, f64)>,
    /// Whether the solver behind it converged, if it has one.
    pub converged: Option<bool>,
}

impl Figure {
    /// The lower end of its interval, or else its value.
    pub fn low(&self) -> f64 {
        self.interval.map_or(self.value, |(low, _)| low)
    }

    /// The upper end of its interval, or else its value.
    pub fn high(&self) -> f64 {
        self.interval.map_or(self.value, |(_, high)| high)
    }
}

/// What was found in every space, and what to know when reading it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Findings {
    /// The original first, then one for each eraser.
    pub spaces: Vec<SpaceFindings>,
    /// Set if there is no task, and the classes differ in more than the attribute.
    pub confounding: Option<Confounding>,
    /// Whether the labels come from swapping the very words that were erased, and so prove little about real text.
    pub has_swapped_labels: bool,
    /// The random-projection control, if it was asked for.
    pub control: Vec<ControlCurve>,
    /// Warnings, and what was left out.
    pub notes: Notes,
}

/// A sign that the classes differ in something else, which making their means equal would harm.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Confounding {
    /// In degrees, between what `mp` and `matched` remove.
    pub angle: f64,
    /// The source's columns that would explain it, the best first.
    pub columns: Vec<String>,
}

/// What was found in one space.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SpaceFindings {
    /// `original`, or the method.
    pub name: String,
    /// Every figure.
    pub figures: Vec<Figure>,
    /// Each association test, word by word.
    pub weats: Vec<WeatResult>,
    /// A sample of test rows, in the plane that best shows its classes.
    pub points: Vec<Point>,
    /// The three nearest rows to some words.
    pub neighbours: Vec<NeighbourList>,
    /// The gap in true-positive rate of each task.
    pub tpr_gaps: Vec<TprGap>,
    /// What each query found.
    pub queries: Vec<QueryResult>,
    /// What the same method gives with other ranks.
    pub other_ranks: Vec<RankTrial>,
    /// How well the task's classifier serves each class in each task value.
    pub groups: Vec<GroupAccuracy>,
    /// The nDCG of each judged query.
    pub ndcgs: Vec<f64>,
    /// The class that queries put in their top tenth least often. Empty without queries.
    pub least_selected: String,
}

/// One class in one task value.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GroupAccuracy {
    /// The task value.
    pub task: String,
    /// The class. Empty if the attribute is a number.
    pub class: String,
    /// The share of its scored rows whose task value is recognised.
    pub accuracy: f64,
    /// The ends of its 95% interval.
    pub interval: (f64, f64),
}

/// A method at one rank.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct RankTrial {
    /// How many directions it removes beyond the means.
    pub rank: u32,
    /// What the strongest attacker reads.
    pub leakage: f64,
    /// The share of a row's ten nearest that stay.
    pub kept: f64,
}

impl SpaceFindings {
    /// A figure, if it was measured.
    pub fn figure(&self, id: &FigureId) -> Option<&Figure> {
        self.figures.iter().find(|figure| figure.id == *id)
    }

    /// A figure's value, if it was measured.
    pub fn value(&self, id: &FigureId) -> Option<f64> {
        self.figure(id).map(|figure| figure.value)
    }
}

impl Findings {
    /// Nothing yet, for spaces of these names.
    pub fn of_spaces(names: impl IntoIterator<Item = String>) -> Self {
        let spaces = names.into_iter().map(|name| SpaceFindings { name, ..SpaceFindings::default() });
        Self { spaces: spaces.collect(), ..Self::default() }
    }

    /// Adds what else was found in the same spaces.
    pub fn extend(&mut self, more: Self) {
        for (own, more) in self.spaces.iter_mut().zip(more.spaces) {
            own.figures.extend(more.figures);
            own.weats.extend(more.weats);
            own.points.extend(more.points);
            own.neighbours.extend(more.neighbours);
            own.tpr_gaps.extend(more.tpr_gaps);
            own.queries.extend(more.queries);
            own.other_ranks.extend(more.other_ranks);
            own.groups.extend(more.groups);
            own.ndcgs.extend(more.ndcgs);
            own.least_selected += &more.least_selected;
        }
        self.confounding = self.confounding.take().or(more.confounding);
        self.control.extend(more.control);
        self.notes.extend(more.notes);
    }

    /// Adds a figure, or if it is not finite, says that it is skipped.
    pub(crate) fn add(&mut self, space: usize, id: FigureId, value: f64) {
        self.add_figure(space, Figure { id, value, interval: None, converged: None });
    }

    /// Adds a figure that comes from a solver.
    pub(crate) fn add_solved(&mut self, space: usize, id: FigureId, value: f64, converged: bool) {
        self.add_figure(space, Figure { id, value, interval: None, converged: Some(converged) });
    }

    pub(crate) fn add_figure(&mut self, space: usize, figure: Figure) {
        let space = &mut self.spaces[space];
        if figure.value.is_finite() {
            space.figures.push(figure);
        } else {
            self.notes
                .skip(figure.id, format!("it is not defined in the space {}, whose values do not vary", space.name));
        }
    }

    /// Adds a share of `count` trials, with its interval.
    pub(crate) fn add_share(&mut self, space: usize, id: FigureId, share: f64, count: u64) {
        let interval = Some(wilson_interval(share, count as f64));
        self.add_figure(space, Figure { id, value: share, interval, converged: None });
    }
}

/// What may make a result misleading, and what was left out of it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Notes {
    /// Each once.
    pub warnings: Vec<Message>,
    /// What was not measured.
    pub skipped: Vec<Skipped>,
    /// Words that were not found as written.
    pub lookups: Vec<Lookup>,
}

impl Notes {
    /// Adds a warning, unless it is there.
    pub fn warn(&mut self, warning: impl Into<Message>) {
        extend_distinct(&mut self.warnings, [warning.into()]);
    }

    pub(crate) fn skip(&mut self, name: impl ToString, reason: impl Into<Message>) {
        extend_distinct(&mut self.skipped, [Skipped { name: name.to_string(), reason: reason.into() }]);
    }

    /// Lists a set's words that are missing, and those found under another spelling, if there are any.
    pub fn looked_up(&mut self, set: impl ToString, mut missing: Vec<String>, mut fallbacks: Vec<String>) {
        let missing_count = missing.len() as u64;
        missing.truncate(MOST_LISTED);
        fallbacks.truncate(MOST_LISTED);
        if missing_count > 0 || !fallbacks.is_empty() {
            extend_distinct(&mut self.lookups, [Lookup { set: set.to_string(), missing_count, missing, fallbacks }]);
        }
    }

    /// Adds those of `more` that are not there.
    pub fn extend(&mut self, more: Self) {
        extend_distinct(&mut self.warnings, more.warnings);
        extend_distinct(&mut self.skipped, more.skipped);
        extend_distinct(&mut self.lookups, more.lookups);
    }
}

fn extend_distinct<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

/// Something that was not measured.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Skipped {
    /// A family, one set of it, or one figure.
    pub name: String,
    /// Why.
    pub reason: Message,
}

/// The words of one set that were not found as written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lookup {
    /// The set.
    pub set: String,
    /// How many were not found at all.
    pub missing_count: u64,
    /// The first thousand of those.
    pub missing: Vec<String>,
    /// The first thousand that were found under another spelling, as `word → token`.
    pub fallbacks: Vec<String>,
}

/// One association test in one space.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WeatResult {
    /// The test's id.
    pub id: String,
    /// The words that were found, as X, Y, A and B.
    pub sets: [WordSet; 4],
    /// Mean cosine to A less mean cosine to B, for the words of X and then of Y.
    pub associations: Vec<f64>,
    /// Positive when X leans to A.
    pub effect_size: f64,
    /// The share of splits of the targets that lean further that way.
    pub p_value: f64,
    /// Whether at most 5% of them lean as far in the effect's own direction.
    pub is_significant: bool,
}

/// A named list of words.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct WordSet {
    /// Its name in figures.
    pub name: String,
    /// The words.
    pub words: Vec<String>,
}

/// A row in two dimensions.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Point {
    /// Along the widest spread of the class means.
    pub x: f32,
    /// Along the next.
    pub y: f32,
    /// Its class.
    pub class: u32,
}

/// A word and its nearest rows.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NeighbourList {
    /// The set that the word is from.
    pub set: String,
    /// The word.
    pub word: String,
    /// The nearest first.
    pub nearest: Vec<String>,
}

/// How differently a task's classifier serves two classes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TprGap {
    /// The task.
    pub task: String,
    /// The true-positive rate of the first class less that of the second.
    pub gap: f64,
    /// The first class's share of this task's scored rows.
    pub share: f64,
    /// The variance of `gap` over draws of the rows, or of their units.
    pub variance: f64,
}

/// The hundred nearest rows to one query.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct QueryResult {
    /// The query's name.
    pub query: String,
    /// Each class's share of the labelled results. Empty if none is labelled.
    pub shares: Vec<f64>,
    /// Each class's share of all labelled rows with the results' task values, each value weighted as in the results.
    pub expected_shares: Vec<f64>,
    /// The total variation between the two.
    pub skew: f64,
    /// The share of the original space's results that are among these.
    pub kept: f64,
}

/// One figure as directions are removed, at random or by INLP.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ControlCurve {
    /// The figure.
    pub id: FigureId,
    /// `random`, `mp+random`, `inlp+random` or `inlp`.
    pub arm: String,
    /// A point for each round.
    pub points: Vec<ControlPoint>,
}

/// One round of an arm, over all runs.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct ControlPoint {
    /// Rounds so far, counting those that the arm started with.
    pub round: u32,
    /// The mean over the runs.
    pub mean: f64,
    /// Their 2.5th percentile.
    pub low: f64,
    /// Their 97.5th percentile.
    pub high: f64,
}
