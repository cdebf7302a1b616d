//! The one sequence of every front end: label the rows, fit, measure, advise and refit.

use crate::advice::{Advice, advise, confounding_advice};
use crate::exec::{Dataset, Driver};
use crate::findings::Notes;
use crate::labels::{Census, Labelled, Split};
use crate::methods::{Fit, Fitting};
use crate::metrics::{Evaluation, METRICS, OtherColumns, Subject, confounding::Comparison};
use crate::words::{Axis, Lexicon, Table};
use crate::{Eraser, Error, Findings, Method, Precision, Result};

/// Rows whose labelled ones are split into train, dev and test. [`crate::Session::study`] makes one.
pub struct Study<'a> {
    table: Table<'a>,
    attributes: Vec<Labelled<'a>>,
    /// Labels the rows again, all as train rows.
    label_all: Box<dyn Fn() -> Result<Vec<Labelled<'a>>> + 'a>,
    /// Whether erasers end by scaling rows to length 1.
    pub normalize: bool,
    /// Whether the rows have length 1, so that erasers are to have no bias.
    pub has_unit_rows: bool,
    /// The type that erased rows will be written in.
    pub precision: Precision,
    /// The axis through word vectors, if there is one.
    #[doc(hidden)]
    pub axis: Option<Axis>,
    /// The vectors of the evaluation's words, if they are not to be looked up among the rows.
    #[doc(hidden)]
    pub lexicon: Option<Lexicon>,
    /// The source's other columns, which may explain a confounding.
    #[doc(hidden)]
    pub columns: Option<Box<dyn OtherColumns + 'a>>,
    /// The rows after [`Method::Tie`]. They are measured as the last space.
    #[doc(hidden)]
    pub tied: Option<Reembedded<'a>>,
    /// The rows that judged queries search, if the study's own are only swapped versions of them.
    #[doc(hidden)]
    pub collection: Option<Dataset<'a>>,
    /// Erasers that [`Self::run`] measures after those that it fits.
    pub saved: Vec<Eraser>,
    /// Whether the labels were made by swapping words.
    #[doc(hidden)]
    pub has_swapped_labels: bool,
}

/// A study's rows, splits and sets, with the vectors that a changed model gives them.
pub struct Reembedded<'a> {
    /// Every row.
    pub table: Table<'a>,
    /// As [`Study::collection`].
    pub collection: Option<Dataset<'a>>,
    /// The labelled rows of each attribute.
    pub attributes: Vec<Labelled<'a>>,
    /// The vectors of the evaluation's words.
    pub lexicon: &'a Lexicon,
    /// With the vectors of its queries.
    pub evaluation: &'a Evaluation,
}

/// What [`Study::run`] gives.
#[derive(Debug, Clone)]
pub struct Results {
    /// Each method's fit on the train rows, which is what was measured.
    pub fits: Vec<Fit>,
    /// For each method, its eraser on all labelled rows, if that was asked for and it reads labels.
    pub refits: Vec<Option<Eraser>>,
    /// The figures.
    pub findings: Findings,
    /// What they mean, and what to do.
    pub advice: Vec<Advice>,
}

impl Results {
    /// Each method's eraser to use: the refitted one, or else the measured one.
    pub fn erasers(&self) -> impl Iterator<Item = &Eraser> {
        self.fits.iter().zip(&self.refits).map(|(fit, refit)| refit.as_ref().unwrap_or(&fit.eraser))
    }
}

impl<'a> Study<'a> {
    /// For a host that has gathered the labelled rows itself. The journal is that of the table's driver.
    #[doc(hidden)]
    pub fn new(
        table: Table<'a>,
        attributes: Vec<Labelled<'a>>,
        label_all: impl Fn() -> Result<Vec<Labelled<'a>>> + 'a,
    ) -> Self {
        Self {
            table,
            attributes,
            label_all: Box::new(label_all),
            normalize: false,
            has_unit_rows: false,
            precision: Precision::Full,
            axis: None,
            lexicon: None,
            columns: None,
            tied: None,
            collection: None,
            saved: Vec::new(),
            has_swapped_labels: false,
        }
    }

    fn driver(&self) -> &Driver<'a> {
        &self.table.rows.driver
    }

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

    fn fit_step(&self, step: &str, method: &Method, attributes: &[Labelled], with_diagnostics: bool) -> Result<Fit> {
        let Self { ref table, normalize, has_unit_rows, .. } = *self;
        let fitting = Fitting {
            table,
            attributes,
            seed: self.driver().seed,
            normalize,
            has_unit_rows,
            with_diagnostics,
            is_task_pooled: false,
        };
        self.driver().step(&format!("{step} {}", method.name()), || method.fit_on(&fitting))
    }

    /// Fits an eraser on the train rows.
    pub fn fit(&self, method: &Method) -> Result<Eraser> {
        self.fit_step("fit", method, &self.attributes, false).map(|fit| fit.eraser)
    }

    /// The same, with what was noticed on the way, and a warning if it may harm a task that was not given.
    pub fn fit_with_summary(&self, method: &Method) -> Result<Fit> {
        let mut fit = self.fit_step("fit", method, &self.attributes, false)?;
        if let Some(labelled) = self.attributes.first().filter(|_| fit.eraser.origin.properties.contrasts_all_rows)
            && let Ok(comparison) = Comparison::of(labelled, self.driver().seed)?
            && let Some(found) = comparison.confounding(None)?
        {
            let (finding, step) = confounding_advice(&found, &labelled.census);
            fit.summary.notes.warn(crate::message::message![finding, " ", step]);
        }
        Ok(fit)
    }

    /// Measures the rows as they are, and after each eraser.
    pub fn measure(&self, erasers: &[Eraser], evaluation: &Evaluation) -> Result<Findings> {
        let dim = self.table.rows.dim();
        erasers.iter().try_for_each(|eraser| eraser.check_dim(dim))?;
        Evaluation::check_query_count(evaluation.queries.len() as u64)?;
        if let Some(query) = evaluation.queries.iter().find(|query| query.vector.len() != dim) {
            let found = query.vector.len();
            return Err(Error::input(format!("the queries have {found} dimensions, and the rows have {dim}")));
        }
        let lexicon = match &self.lexicon {
            Some(lexicon) => lexicon,
            None => &self.driver().step("look up words", || Lexicon::new(&self.table, evaluation.words()))?,
        };
        let subject = Subject {
            table: &self.table,
            collection: self.collection.as_ref(),
            attributes: &self.attributes,
            axis: self.axis.as_ref(),
            lexicon,
            columns: self.columns.as_deref(),
            has_unit_rows: self.has_unit_rows,
            erasers,
            evaluation,
            precision: self.precision,
            seed: self.driver().seed,
            original: None,
        };
        let mut findings = Findings { has_swapped_labels: self.has_swapped_labels, ..subject.findings() };
        findings.notes = self.warnings(&Split::ALL);
        let train_rows = crate::labels::fingerprint(&self.attributes);
        for origin in erasers.iter().map(Eraser::origin).filter(|origin| origin.properties.reads_labels) {
            if origin.fingerprint != train_rows {
                findings.notes.warn(format!(
                    "the eraser of {} was not fitted on these train rows; if it has seen the test rows, its figures are not \
                     those of new rows",
                    origin.method
                ));
            }
        }
        for metric in METRICS.iter().filter(|metric| metric.is_wanted(evaluation)) {
            findings.extend(self.driver().step(&metric.step_name(), || metric.measure(&subject))?);
        }
        if let Some(Reembedded { table, collection, attributes, lexicon, evaluation }) = &self.tied {
            let tied = Subject {
                table,
                collection: collection.as_ref(),
                attributes,
                lexicon,
                evaluation,
                erasers: &[],
                original: Some(&subject),
                ..subject
            };
            let mut found = tied.findings();
            for metric in METRICS.iter().filter(|metric| metric.is_wanted(evaluation) && metric.suits_reembedded_rows())
            {
                found.extend(
                    self.driver().step(&format!("{} after tie", metric.step_name()), || metric.measure(&tied))?,
                );
            }
            findings.spaces.extend(found.spaces);
            findings.notes.extend(found.notes);
        }
        Ok(findings)
    }

    /// Fits each method on the train rows, measures, and advises. With `refit`, it then fits them on all labelled rows.
    pub fn run(&self, methods: &[Method], evaluation: &Evaluation, refit: bool) -> Result<Results> {
        let with_diagnostics = !evaluation.families.is_empty();
        let fits = methods.iter().map(|method| self.fit_step("fit", method, &self.attributes, with_diagnostics));
        let fits = fits.collect::<Result<Vec<Fit>>>()?;
        let mut erasers: Vec<Eraser> = fits.iter().map(|fit| fit.eraser.clone()).collect();
        for mut saved in self.saved.iter().cloned() {
            // It is not to be fitted again at other ranks, and it promised nothing of these rows' means.
            (saved.origin.properties.extra_rank, saved.origin.properties.equalises_means) = (None, false);
            erasers.push(saved);
        }
        let mut findings = self.measure(&erasers, evaluation)?;
        let mut notes = self.warnings(&Split::ALL);
        fits.iter().for_each(|fit| notes.extend(fit.summary.notes.clone()));
        notes.extend(findings.notes);
        findings.notes = notes;
        let advice = advise(&findings, &erasers, &self.censuses());

        let mut refits = vec![None; methods.len()];
        if refit && methods.iter().any(Method::needs_labels) {
            let all_rows = (self.label_all)()?;
            for (index, method) in methods.iter().enumerate().filter(|(_, method)| method.needs_labels()) {
                refits[index] =
                    Some(self.fit_step("refit", &method.as_fitted(&erasers[index]), &all_rows, false)?.eraser);
            }
        }
        Ok(Results { fits, refits, findings, advice })
    }
}
