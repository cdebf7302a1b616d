//! Finds which rows of a stored source have labels, and gathers them.

mod axis;
mod block;
mod file;
mod gather;
mod listed;
mod other_columns;
mod split_column;

use serde::{Deserialize, Serialize};
use unskew_core::findings::Notes;
use unskew_core::labels::{Labelled, SplitSettings};
use unskew_core::words::Axis;
use unskew_store::source::Source;
use unskew_store::{Location, Result, Runner};

use self::block::LabelSources;
use self::gather::{Gathered, gather};
use self::listed::Fields;
pub use self::other_columns::SourceColumns;
use crate::spec::{LabelSource, Labelling};

/// What rows are gathered for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Only the train rows are kept.
    Fitting,
    /// Also the dev and test rows.
    Measuring,
    /// Every labelled row is a train row.
    Refitting,
}

/// What the step of labelling leaves.
#[derive(Default, Serialize, Deserialize)]
pub struct Labels {
    pub axis: Option<Axis>,
    pub attributes: Vec<Gathered>,
    pub notes: Notes,
}

impl Labels {
    /// With `reembedded`, which has the same rows in the same shards, it is those vectors that are gathered.
    pub fn find(
        runner: &Runner,
        source: &Source,
        reembedded: Option<&Source>,
        asked: &Labelling,
        purpose: Purpose,
    ) -> Result<Self> {
        let dataset = &source.content.dataset;
        let about_source = |error: unskew_store::Error| error.about(&source.location);
        let mut notes = Notes::default();
        let axis =
            asked.poles.as_ref().map(|poles| axis::find(runner, source, poles, asked.encoding.as_deref(), &mut notes));
        let axis = axis.transpose()?;
        let position =
            |name: Option<&String>| name.map(|name| dataset.layout.column(name).map_err(about_source)).transpose();
        let mut columns = Fields {
            label: position(asked.source.column())?,
            split: position(asked.split_column.as_ref())?,
            group: position(asked.group_column.as_ref())?,
            task: position(asked.task_column.as_ref())?,
            unit: position(asked.unit_column.as_ref())?,
        };
        let settings = SplitSettings {
            seed: runner.seed,
            all_train: purpose == Purpose::Refitting,
            within_task: asked.within_task,
            attributes: asked.attributes.clone(),
            classes: asked.classes.clone(),
            task_name: asked.task_column.clone().unwrap_or_default(),
        };
        let mut origin = source.location.clone();
        let listed = match (&asked.source, &axis) {
            (LabelSource::File(url), _) => {
                origin = Location::parse(url)?;
                Some(file::read(runner, source, url, asked, &mut notes)?)
            }
            (LabelSource::Axis, Some(axis)) => {
                let is_tied = source.content.model.as_ref().is_some_and(|model| model.tied);
                Some(axis.classes(is_tied, runner.seed).map_err(about_source)?.into())
            }
            _ => None,
        };
        let is_listed = listed.as_ref().is_some_and(|listed| listed.has_splits());
        if columns.split.is_none() && !is_listed && !asked.random_split && purpose != Purpose::Refitting {
            columns.split = split_column::find(runner, dataset, columns.label.clone()).map_err(about_source)?;
        }
        let more = asked.attributes[1..].iter().map(|attribute| dataset.layout.column(&attribute.name));
        let columns = LabelSources { fields: columns, more: more.collect::<Result<_>>().map_err(about_source)? };
        let reembedded = reembedded.map_or(&[][..], |other| &other.content.dataset.shards);
        let gathered = gather(runner, dataset, reembedded, listed, columns, settings, purpose == Purpose::Measuring);
        let attributes = gathered.map_err(|error| error.about(origin))?;
        Ok(Self { axis, attributes, notes })
    }

    /// The gathered rows, for the core.
    pub fn datasets<'a>(&self, runner: &Runner<'a>) -> Result<Vec<Labelled<'a>>> {
        let labelled = |gathered: &Gathered| {
            let [train, dev, test] = gathered.splits.each_ref().map(|rows| runner.dataset(rows));
            Ok(Labelled { census: gathered.census.clone(), train: train?, dev: dev?, test: test? })
        };
        self.attributes.iter().map(labelled).collect()
    }
}
