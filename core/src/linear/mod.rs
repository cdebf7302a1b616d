//! Linear classifiers, fitted by passes: the SVM of probes and INLP, and the logistic classifier of tasks.

mod logistic;
mod score;
mod svm;

pub(crate) use self::logistic::fit_tasks;
pub(crate) use self::score::{Score, Tally, Target, probe_accuracy};
pub(crate) use self::svm::{Contrast, Svm};
use crate::exec::Entry;

pub(crate) const WORK: &[Entry] =
    &[Entry::pass::<svm::SvmTerms>(), Entry::pass::<logistic::CrossEntropy>(), Entry::pass::<Score>()];
