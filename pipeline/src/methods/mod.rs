//! The erasers. To add one, write its `fit` and give it a line in [`METHODS`].

mod centres;
mod hard;
pub mod inlp;
pub mod tukey;

use unskew::v1::{Debias, EraserSummary, Report};
use unskew_math::Eraser;
use unskew_store::source::Source;
use unskew_store::{Error, Result};

pub use self::centres::mean_projection;
use crate::exec::Runner;
use crate::labels::Labelled;
use crate::space::Space;

pub struct Method {
    pub name: &'static str,
    fit: fn(&Fitting, &mut EraserSummary, &mut Report) -> Result<Space>,
    pub needs_labels: fn(&Debias) -> bool,
    /// Whether it promises equal class means on the train rows.
    pub equalises_means: bool,
    /// Whether it contrasts the classes within each group.
    pub by_group: bool,
    /// Whether it reads dev rows even in a job without metrics.
    pub reads_dev: bool,
}

pub const METHODS: [Method; 7] = [
    Method { equalises_means: true, ..Method::new("mp", centres::mp) },
    Method::new("tmp", centres::tmp),
    Method { reads_dev: true, ..Method::new("inlp", inlp::fit) },
    Method { equalises_means: true, by_group: false, ..Method::new("leace", centres::leace) },
    Method { equalises_means: true, by_group: false, ..Method::new("splince", centres::splince) },
    Method { needs_labels: |_| false, ..Method::new("hard", hard::fit) },
    Method { needs_labels: |job| job.rank == 0, ..Method::new("random", centres::random) },
];

pub fn method_names() -> impl Iterator<Item = &'static str> {
    METHODS.iter().map(|method| method.name)
}

/// What a method is fitted with.
pub struct Fitting<'a> {
    pub runner: &'a Runner<'a>,
    pub source: &'a Source,
    pub labelled: Option<&'a Labelled>,
    pub job: &'a Debias,
    /// Whether the job measures anything, so that figures about the fit are worth their cost.
    pub with_metrics: bool,
}

impl Fitting<'_> {
    fn labelled(&self) -> Result<&Labelled> {
        self.labelled.ok_or_else(|| Error::system("a method that needs labels has none"))
    }
}

impl Method {
    const fn new(name: &'static str, fit: fn(&Fitting, &mut EraserSummary, &mut Report) -> Result<Space>) -> Self {
        Self { name, fit, needs_labels: |_| true, equalises_means: false, by_group: true, reads_dev: false }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        METHODS.iter().find(|method| method.name.eq_ignore_ascii_case(name.trim()))
    }

    /// Fits and checks the eraser, and adds its space to the report.
    pub fn fit(&self, fitting: &Fitting, report: &mut Report) -> Result<Space> {
        let mut summary = EraserSummary::default();
        let space = (self.fit)(fitting, &mut summary, report).map_err(|error| error.about(self.name))?;
        space.eraser.iter().try_for_each(check).map_err(|error| error.about(self.name))?;
        summary.rank = space.eraser.as_ref().map_or(0, Eraser::rank) as u32;
        report.spaces.push(unskew::v1::Space {
            name: self.name.to_owned(),
            eraser: Some(summary),
            ..Default::default()
        });
        Ok(Space { normalize: fitting.job.normalize, ..space })
    }
}

fn erased_nothing() -> Error {
    Error::input("it erased nothing, because the classes' centres already agree")
        .fix("check the labels; `unskew evaluate` shows what a probe can read")
}

fn too_many_directions(rank: usize, dim: usize) -> Error {
    Error::input(format!("it would remove {rank} directions of {dim}, and leave nothing"))
        .fix("use fewer classes, groups or rounds")
}

fn check(eraser: &Eraser) -> Result<()> {
    match eraser.rank() {
        0 => Err(erased_nothing()),
        rank if rank >= eraser.dim() => Err(too_many_directions(rank, eraser.dim())),
        _ if eraser.idempotence_error() < 1e-6 && eraser.left.values().iter().all(|value| value.is_finite()) => Ok(()),
        _ => Err(Error::system("the eraser failed its check: erasing twice is not erasing once")
            .fix("rescale the columns, or use mp")),
    }
}
