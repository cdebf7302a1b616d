//! Rows and their labels, split once, to fit erasers on and to measure.

use super::attributes::Attributes;
use super::rows::Rows;
use super::session::Session;
use super::shards;
use crate::findings::Notes;
use crate::labels::{Census, Labelled, PendingShard, ShardLabels, Split, Splitter};
use crate::methods::Fitting;
use crate::metrics::{Evaluation, METRICS, Subject};
use crate::words::{Lexicon, Table};
use crate::{Eraser, Error, Findings, Method, Precision, Result};

/// Rows whose labelled ones are split into train, dev and test.
pub struct Study<'a> {
    session: &'a Session,
    table: Table<'a>,
    attributes: Vec<Labelled<'a>>,
}

impl Session {
    /// Splits the labelled rows. It copies no vectors.
    pub fn study<'a>(&'a self, rows: &Rows<'a>, attributes: &Attributes) -> Result<Study<'a>> {
        self.start_step("label".to_owned());
        attributes.check(rows.count())?;
        let mut splitter = Splitter::new(attributes.splitting(self.seed));
        let mut pending: [PendingShard; 3] = Default::default();
        let mut full: [Vec<ShardLabels>; 3] = Default::default();
        for index in 0..rows.count() {
            let Some(texts) = attributes.texts(index) else { continue };
            let (split, label) = splitter.assign(index as u64, texts, rows.vector(index))?;
            if pending[split as usize].push(index as u64, label, rows.dim) {
                self.proceed()?;
                full[split as usize].push(pending[split as usize].take().0);
            }
        }
        for (full, pending) in full.iter_mut().zip(&mut pending) {
            full.push(pending.take().0);
        }
        let [train, dev, test] = full.map(|labels| shards::gathered(self, *rows, labels));
        let labelled = Labelled { census: splitter.finish()?, train, dev, test };
        let table = Table { rows: shards::all_rows(self, *rows), spelling: None, fingerprint: String::new() };
        Ok(Study { session: self, table, attributes: vec![labelled] })
    }
}

impl Study<'_> {
    /// The names and counts of the labelled rows.
    pub fn census(&self) -> &Census {
        &self.attributes[0].census
    }

    /// What may mislead about the labels of these splits.
    pub fn warnings(&self, used: &[Split]) -> Notes {
        self.census().warnings(self.table.rows.dim(), used)
    }

    /// Fits an eraser on the train rows.
    pub fn fit(&self, method: &Method) -> Result<Eraser> {
        let session = self.session;
        session.start_step(format!("fit {}", method.name()));
        method.fit_on(&Fitting {
            table: &self.table,
            attributes: &self.attributes,
            seed: session.seed,
            normalize: session.normalize,
            with_diagnostics: session.with_diagnostics,
        })
    }

    /// Measures the rows as they are, and after each eraser.
    pub fn measure(&self, erasers: &[Eraser], evaluation: &Evaluation) -> Result<Findings> {
        for eraser in erasers {
            eraser.check_dim(self.table.rows.dim())?;
        }
        Evaluation::check_query_count(evaluation.queries.len() as u64)?;
        if let Some(query) = evaluation.queries.iter().find(|query| query.vector.len() != self.table.rows.dim()) {
            let problem = format!(
                "the queries have {} dimensions, and the rows have {}",
                query.vector.len(),
                self.table.rows.dim()
            );
            return Err(Error::input(problem));
        }
        let subject = Subject {
            executor: self.session,
            table: &self.table,
            attributes: &self.attributes,
            axis: None,
            lexicon: &Lexicon::new(&self.table, evaluation.words())?,
            erasers,
            evaluation,
            precision: Precision::Full,
            seed: self.session.seed,
        };
        let mut findings = subject.findings();
        findings.notes = self.warnings(&Split::ALL);
        for eraser in erasers {
            findings.notes.extend(eraser.summary.notes.clone());
        }
        for metric in METRICS.iter().filter(|metric| metric.is_wanted(evaluation)) {
            self.session.start_step(metric.step_name());
            findings.extend(metric.measure(&subject)?);
        }
        Ok(findings)
    }
}
