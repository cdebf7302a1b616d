//! Rows and their labels, split once, to fit erasers on and to measure.

use super::attributes::Attributes;
use super::blocks::MemoryBlocks;
use super::rows::Rows;
use super::session::Session;
use super::shards;
use crate::findings::Notes;
use crate::labels::{Census, Labelled, Split, split_blocks};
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
        let splitting = attributes.splitting(self.seed);
        let blocks =
            MemoryBlocks { session: self, rows: *rows, attributes, attribute_count: splitting.attributes.len() };
        let (censuses, mut kept) = split_blocks(&blocks, splitting)?;
        let labelled = |(attribute, census): (usize, Census)| {
            let [train, dev, test] = [0, 1, 2].map(|split| {
                let shards = kept.iter_mut().flat_map(|block| std::mem::take(&mut block.shards[attribute][split]));
                shards::gathered(self, *rows, shards.collect())
            });
            Labelled { census, train, dev, test }
        };
        let attributes = censuses.into_iter().enumerate().map(labelled).collect();
        let all_rows = shards::all_rows(self, *rows);
        let table = Table { rows: all_rows, spelling: None, is_vocabulary: false, fingerprint: String::new() };
        Ok(Study { session: self, table, attributes })
    }
}

impl Study<'_> {
    /// The names and counts of each attribute's rows.
    pub fn censuses(&self) -> Vec<&Census> {
        self.attributes.iter().map(|labelled| &labelled.census).collect()
    }

    /// What may mislead about the labels of these splits.
    pub fn warnings(&self, used: &[Split]) -> Notes {
        let mut notes = Notes::default();
        for census in self.censuses() {
            notes.extend(census.warnings(self.table.rows.dim(), used));
        }
        notes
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
            original: &crate::Space::default(),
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
