//! Rows and labels that the caller holds.

mod attributes;
mod blocks;
mod rows;
mod session;
mod shards;

use std::rc::Rc;

pub use self::attributes::{Attributes, Column};
pub use self::rows::{Rows, Vectors};
pub use self::session::Session;
use self::shards::MemoryShards;
use crate::exec::{Dataset, Driver};
use crate::metrics::Evaluation;
use crate::words::Table;
use crate::{Eraser, Findings, Method, Result, Study};

impl Session {
    /// Splits the labelled rows. It copies no vectors.
    pub fn study<'a>(&'a self, rows: &(impl Vectors + Clone + 'a), attributes: &Attributes) -> Result<Study<'a>> {
        rows::check_shape(rows.count(), rows.dim())?;
        attributes.check(rows.count())?;
        let shards = Rc::new(MemoryShards { session: self, rows: Box::new(rows.clone()), labelled: Vec::new().into() });
        let driver = Rc::new(Driver::new(&self.threads, shards.clone(), self.seed, |now| self.set_progress(now)));
        let all_rows = Dataset::new(driver.clone(), rows.dim(), shards.all_rows()?);
        let table = Table { rows: all_rows, spelling: None, is_vocabulary: false, fingerprint: String::new() };
        let labelled = blocks::label(&driver, &shards, attributes)?;
        let all_train = attributes.clone().all_train();
        let mut study = Study::new(table, labelled, move || blocks::label(&driver, &shards, &all_train));
        study.has_unit_rows = self.keep_unit_length && rows::have_unit_length(rows, || self.proceed())?;
        study.normalize = self.normalize || study.has_unit_rows;
        Ok(study)
    }
}

impl Method {
    /// Fits an eraser in a default [`Session`]: on every labelled row or, if `attributes` has a split, on its train rows.
    pub fn fit(&self, rows: &(impl Vectors + Clone), attributes: &Attributes) -> Result<Eraser> {
        Session::new(None)?.study(rows, &attributes.clone().for_fitting())?.fit(self)
    }
}

/// Measures the rows as they are and after each eraser, by every metric, in a default [`Session`].
///
/// Attackers are scored on the test rows of `attributes`, which the erasers should not have seen. [`Study::run`] sees to that.
pub fn measure(rows: &(impl Vectors + Clone), attributes: &Attributes, erasers: &[Eraser]) -> Result<Findings> {
    Session::new(None)?.study(rows, attributes)?.measure(erasers, &Evaluation::default())
}
