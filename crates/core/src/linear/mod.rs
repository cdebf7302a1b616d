//! Linear classifiers, fitted by passes: the SVM of probes and INLP, and the logistic classifiers of tasks and routes.

mod logistic;
mod score;
mod svm;
mod tally;

pub(crate) use self::logistic::{fit_probe, fit_router, fit_tasks};
pub(crate) use self::score::{Score, Target, probe_tally, probe_tally_by_task};
pub(crate) use self::svm::{Contrast, Svm};
pub(crate) use self::tally::{Estimate, Stratum, Tally};

/// A fitted classifier.
pub(crate) struct Solution {
    /// A row for each answer or classifier, the intercept last.
    pub weights: unskew_math::Matrix,
    pub converged: bool,
}

impl Solution {
    fn of_search(minimum: unskew_math::lbfgs::Minimum, width: usize) -> Self {
        Self { weights: unskew_math::Matrix::from_values(width, &minimum.point), converged: minimum.converged }
    }
}
