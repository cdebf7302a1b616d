//! A job's store as the context of its tasks, and stored datasets as the core's.

use std::{any::Any, ops::Deref, rc::Rc, sync::Arc};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, UInt32Type, UInt64Type};
use arrow_array::{ArrayRef, Float64Array, UInt32Array, UInt64Array};
use arrow_schema::{DataType, Field};
use unskew_core::exec::{self, Context, Driver, ShardList, decode, encode};
use unskew_core::words::Table;
use unskew_core::{LabelColumns, RowKind, RowNames, RowNumbers, ShardLabels};

use crate::source::Source;
use crate::{DecodedRows, Error, Layout, Number, Result, ShardWriter, Store, StoredDataset, StoredShard};

impl Store {
    /// The store that a task runs with.
    pub fn of(context: &dyn Context) -> Result<&Self> {
        context.as_any().and_then(<dyn Any>::downcast_ref).ok_or_else(|| Error::system("this task needs a store"))
    }
}

impl Context for Store {
    fn proceed(&self) -> Result<()> {
        self.proceed()
    }

    fn visit(
        &self,
        layout: &[u8],
        address: &[u8],
        task: &str,
        visit: &mut dyn FnMut(&unskew_core::Shard) -> Result<()>,
    ) -> Result<()> {
        let layout: Layout = decode(layout)?;
        with_shard(&decode::<StoredShard>(address)?.load_for(task, self, &layout)?, &layout, visit)
    }

    fn keep(&self, labels: ShardLabels, vectors: Vec<f32>, dim: usize) -> Result<ShardList> {
        let mut writer = ShardWriter::labelled(self, dim);
        writer.write_labelled(labels, vectors)?;
        shard_list(&writer.finish())
    }

    fn reserve(&self) -> Box<dyn Any> {
        Box::new(self.start_large_task())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

fn shard_list(dataset: &StoredDataset) -> Result<ShardList> {
    let mut list = ShardList::new(encode(&dataset.layout)?.into());
    for shard in &dataset.shards {
        list.push(encode(shard)?.into(), Some(shard.object().name().into()), shard.rows);
    }
    Ok(list)
}

impl<'a> ShardWriter<'a> {
    /// For labelled rows that were gathered from a source.
    pub fn labelled(store: &'a Store, dim: usize) -> Self {
        let numbers = |name| Field::new(name, DataType::UInt64, false);
        let [classes, groups, tasks] = ["class", "group", "task"].map(|name| Field::new(name, DataType::UInt32, false));
        let fields = vec![
            numbers("row"),
            classes,
            groups,
            tasks,
            numbers("unit"),
            Field::new("value", DataType::Float64, false),
        ];
        Self::new(store, Layout { gathered: true, ..Layout::native(fields, None, dim, Number::F32) })
    }

    pub fn write_labelled(&mut self, labels: ShardLabels, vectors: Vec<f32>) -> Result<()> {
        let ShardLabels { numbers, classes, values, groups, tasks, units } = labels;
        let [classes, groups, tasks] = [classes, groups, tasks].map(|ids| Arc::new(UInt32Array::from(ids)) as ArrayRef);
        let [numbers, units] = [numbers, units].map(|ids| Arc::new(UInt64Array::from(ids)) as ArrayRef);
        self.write(vectors, vec![numbers, classes, groups, tasks, units, Arc::new(Float64Array::from(values))])
    }
}

struct Tokens<'a> {
    rows: &'a DecodedRows,
    are_named: bool,
}

impl RowNames for Tokens<'_> {
    fn token(&self, index: usize) -> Option<&str> {
        self.are_named.then(|| self.rows.token(index).unwrap_or_default())
    }

    fn kind(&self, index: usize) -> RowKind {
        self.rows.kind(index)
    }
}

/// Shows stored rows to the core.
pub fn with_shard<T>(rows: &DecodedRows, layout: &Layout, visit: impl FnOnce(&unskew_core::Shard) -> T) -> T {
    let (numbers, labels) = match &rows.others[..] {
        [numbers, classes, groups, tasks, units, values] if layout.gathered => {
            let [classes, groups, tasks] =
                [classes, groups, tasks].map(|ids| ids.as_primitive::<UInt32Type>().values());
            let [numbers, units] = [numbers, units].map(|ids| ids.as_primitive::<UInt64Type>().values());
            let values = values.as_primitive::<Float64Type>().values();
            (RowNumbers::Listed(numbers), LabelColumns { classes, values, groups, tasks, units })
        }
        _ => (RowNumbers::From(rows.number(0)), LabelColumns::default()),
    };
    let names = Tokens { rows, are_named: layout.has_tokens() };
    visit(&unskew_core::Shard { dim: rows.dim, values: &rows.values, numbers, names: Some(&names), labels })
}

/// A job's driver, and the store that its tasks run with.
pub struct Runner<'a> {
    pub store: &'a Store,
    pub driver: Rc<Driver<'a>>,
}

impl<'a> Deref for Runner<'a> {
    type Target = Driver<'a>;

    fn deref(&self) -> &Driver<'a> {
        &self.driver
    }
}

impl<'a> Runner<'a> {
    /// A counted dataset, for the core to run passes over.
    pub fn dataset(&self, dataset: &StoredDataset) -> Result<exec::Dataset<'a>> {
        Ok(exec::Dataset::new(self.driver.clone(), dataset.dim(), shard_list(dataset)?))
    }

    /// A source's rows and their spelling, for the core.
    pub fn table(&self, source: &'a Source) -> Result<Table<'a>> {
        let content = &source.content;
        Ok(Table {
            rows: self.dataset(&content.dataset)?,
            spelling: content.dataset.layout.words.then_some(&content.spelling),
            is_vocabulary: source.is_vocabulary,
            fingerprint: String::new(),
        })
    }
}
