//! The core's passes and tasks, as work on stored shards.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, UInt32Type, UInt64Type};
use unskew_core::exec::{AnyPass, Batch, Cancel, Outcome, encode};
use unskew_core::{LabelColumns, RowKind, RowNames, RowNumbers};
use unskew_store::{Error, Kind, Layout, Result, Rows, Shard, Store};

use crate::errors::failure;
use crate::pass::load;
use crate::work::{Work, guarded, unnamed_input};

struct Tokens<'a> {
    rows: &'a Rows,
    are_named: bool,
}

impl RowNames for Tokens<'_> {
    fn token(&self, index: usize) -> Option<&str> {
        self.are_named.then(|| self.rows.token(index).unwrap_or_default())
    }

    fn kind(&self, index: usize) -> RowKind {
        match self.rows.kind(index) {
            Kind::Word => RowKind::Word,
            Kind::Piece => RowKind::Piece,
            Kind::Frozen => RowKind::Frozen,
        }
    }
}

/// Shows stored rows to the core. Gathered ones have the columns that [`crate::GatheredWriter`] gives them.
pub fn with_shard<T>(rows: &Rows, layout: &Layout, visit: impl FnOnce(&unskew_core::Shard) -> T) -> T {
    let names = Tokens { rows, are_named: layout.has_tokens() };
    let mut shard = unskew_core::Shard {
        dim: rows.dim,
        values: &rows.values,
        numbers: RowNumbers::From(0),
        names: Some(&names),
        labels: LabelColumns::default(),
    };
    if layout.is_gathered() {
        let column = |position: usize| &rows.others[position].as_primitive::<UInt32Type>().values()[..];
        let wide_column = |position: usize| &rows.others[position].as_primitive::<UInt64Type>().values()[..];
        shard.numbers = RowNumbers::Listed(wide_column(0));
        let values = rows.others[5].as_primitive::<Float64Type>().values();
        shard.labels =
            LabelColumns { classes: column(1), values, groups: column(2), tasks: column(3), units: wide_column(4) };
    } else {
        shard.numbers = RowNumbers::From(rows.number(0));
    }
    visit(&shard)
}

pub(crate) fn with_cancel<T>(store: &Store, work: impl FnOnce(Cancel) -> unskew_core::Result<T>) -> Result<T> {
    work(Cancel(&|| store.proceed().is_err())).map_err(failure)
}

fn span_name(span: &[Shard]) -> Option<String> {
    span.first().map(|shard| shard.object().name())
}

/// The partial of a span of shards.
pub(crate) fn run_span(pass: &dyn AnyPass, layout: &Layout, span: &[Shard], store: &Store) -> Result<Outcome> {
    guarded(store, span_name(span), || {
        let mut total = None;
        for shard in span {
            let rows = load(shard, layout, store, pass.name())?;
            total =
                Some(with_cancel(store, |cancel| with_shard(&rows, layout, |shard| pass.add(total, shard, cancel)))?);
        }
        total.ok_or_else(|| Error::system("a span has no shards"))
    })
}

pub(crate) struct PassWork<'a> {
    pub pass: &'a dyn AnyPass,
    pub layout: &'a Arc<Layout>,
    pub spans: Vec<Vec<Shard>>,
}

/// Starts the request of a core pass, which a layout and the pass's own request follow.
pub(crate) const CORE_PASS: &str = "core pass";

impl Work for PassWork<'_> {
    fn name(&self) -> &'static str {
        self.pass.name()
    }

    fn count(&self) -> usize {
        self.spans.len()
    }

    fn run(&self, index: usize, store: &Store) -> Result<Outcome> {
        run_span(self.pass, self.layout, &self.spans[index], store)
    }

    fn request(&self) -> Result<Vec<u8>> {
        let request = bytes::Bytes::from(self.pass.request().map_err(failure)?);
        encode(&(CORE_PASS, self.layout, request)).map_err(failure)
    }

    fn input(&self, index: usize) -> Result<Vec<u8>> {
        encode(&self.spans[index]).map_err(failure)
    }

    fn key(&self, index: usize) -> u64 {
        if let [only] = &self.spans[index][..] { only.position } else { index as u64 }
    }

    fn subject(&self, index: usize) -> String {
        span_name(&self.spans[index]).unwrap_or_else(|| unnamed_input(index, self.name()))
    }
}

pub(crate) struct TaskWork<'a>(pub &'a dyn Batch);

impl Work for TaskWork<'_> {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn count(&self) -> usize {
        self.0.count()
    }

    fn run(&self, index: usize, store: &Store) -> Result<Outcome> {
        guarded(store, None, || store.with_room(|| with_cancel(store, |cancel| self.0.run(index, cancel))))
    }

    fn request(&self) -> Result<Vec<u8>> {
        self.0.request().map_err(failure)
    }

    fn input(&self, index: usize) -> Result<Vec<u8>> {
        self.0.input(index).map_err(failure)
    }

    fn key(&self, index: usize) -> u64 {
        index as u64
    }

    fn subject(&self, index: usize) -> String {
        unnamed_input(index, self.name())
    }
}
