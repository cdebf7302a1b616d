//! Copies a sample of gathered rows to scratch.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use unskew_core::labels::{Thinned, Thinning};
use unskew_store::{Dataset, Layout, Result, Shard, Store};

use crate::core_work::with_shard;
use crate::gathered::GatheredWriter;
use crate::pass::load;
use crate::task::Task;

#[derive(Serialize, Deserialize)]
pub struct Thin {
    pub layout: Arc<Layout>,
    pub thinning: Thinning,
}

impl Task for Thin {
    const NAME: &'static str = "thin";
    type Input = Vec<Shard>;
    type Output = Dataset;

    fn run(&self, span: &Vec<Shard>, store: &Store) -> Result<Dataset> {
        let mut thinned = Thinned::default();
        for shard in span {
            with_shard(&load(shard, &self.layout, store, Self::NAME)?, &self.layout, |shard| {
                self.thinning.add(shard, &mut thinned)
            });
        }
        let (labels, vectors) = thinned.finish(self.layout.dim);
        let mut writer = GatheredWriter::new(store, self.layout.dim);
        writer.write(labels, vectors)?;
        Ok(writer.finish())
    }
}
