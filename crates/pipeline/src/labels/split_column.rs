//! Whether a column named `split` holds train, dev and test, and so is the split that its author meant.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use unskew_core::exec::{Context, Task, register};
use unskew_core::labels::Split;
use unskew_core::message::{argument, message};
use unskew_store::{ColumnRef, Error, Layout, Result, Runner, Store, StoredDataset, StoredShard};

#[derive(Serialize, Deserialize)]
struct FindSplits {
    layout: Arc<Layout>,
    split: ColumnRef,
    /// With one, only the rows that have a label count.
    label: Option<ColumnRef>,
}

register!(FindSplits);

impl Task for FindSplits {
    const NAME: &'static str = "find splits";
    type Input = StoredShard;
    /// `None` stands for any value that is not a split.
    type Output = BTreeSet<Option<Split>>;

    fn run(&self, shard: &StoredShard, context: &dyn Context) -> Result<Self::Output> {
        let rows = &shard.load_for(Self::NAME, Store::of(context)?, &self.layout)?;
        let Ok(splits) = self.layout.categories(rows, &self.split) else { return Ok([None].into()) };
        let labels = self.label.as_ref().map(|label| self.layout.categories(rows, label)).transpose()?;
        let labels = labels.as_ref().unwrap_or(&splits);
        let labelled =
            splits.iter().zip(labels).filter(|(_, label)| label.is_some_and(|label| !label.trim().is_empty()));
        Ok(labelled.filter_map(|(split, _)| Split::parse(split?).transpose().map(Result::ok)).collect())
    }

    fn key(shard: &StoredShard) -> Option<u64> {
        Some(shard.position)
    }
}

/// The column, if it has train rows and test rows. One that has only "train", as an exported part may, splits nothing.
pub fn find(runner: &Runner, source: &StoredDataset, label: Option<ColumnRef>) -> Result<Option<ColumnRef>> {
    let Ok(split) = source.layout.column("split") else { return Ok(None) };
    let task = FindSplits { layout: source.layout.clone(), split, label };
    let found: BTreeSet<_> = runner.collect(&task, &source.shards)?.into_iter().flatten().collect();
    if !found.contains(&Some(Split::Train)) || !found.contains(&Some(Split::Test)) {
        return Ok(None);
    } else if found.contains(&None) {
        let problem = "the column \"split\" holds train and test, and also a value that is not train, dev or test";
        return Err(Error::input(problem).fix(message!["correct it, or give ", argument("random_split")]));
    }
    Ok(Some(task.split))
}
