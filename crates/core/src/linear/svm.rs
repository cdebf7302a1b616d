//! One-vs-rest SVMs with the squared hinge, by Newton's method or, where that needs too much memory, by L-BFGS.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unskew_math::svm::{self, Classifier, Terms, project_out};
use unskew_math::vector::{add_scaled, dot, norm};
use unskew_math::{Cholesky, Matrix, lbfgs};

use super::Solution;
use crate::exec::{Context, Dataset, OverShards, Pass, register};
use crate::passes::Moments;
use crate::{Result, Shard, Space};

/// Newton's method keeps a d×d matrix for each classifier. Beyond this many values, L-BFGS takes over.
const MOST_HESSIAN_VALUES: usize = 1 << 24;
const MOST_NEWTON_PASSES: usize = 200;
const CLASSIFIERS_AT_ONCE: usize = 32;

#[derive(Serialize, Deserialize)]
pub(super) struct SvmTerms {
    space: Space,
    classifiers: Vec<Classifier>,
}

register!(OverShards<SvmTerms>);

impl Pass for SvmTerms {
    const NAME: &'static str = "svm step";
    const HAS_LARGE_PARTIAL: bool = true;
    type Partial = Vec<Terms>;

    fn map(&self, shard: &Shard, context: &dyn Context) -> Result<Vec<Terms>> {
        let values = self.space.values(shard);
        let mut terms = Vec::new();
        for some in self.classifiers.chunks(CLASSIFIERS_AT_ONCE) {
            context.proceed()?;
            terms.extend(svm::terms(some, &values, shard.dim, shard.labels.classes, shard.labels.groups));
        }
        Ok(terms)
    }

    fn merge(&self, total: &mut Vec<Terms>, next: Vec<Terms>) {
        for (total, next) in total.iter_mut().zip(next) {
            total.merge(next);
        }
    }
}

/// Classes to tell apart, within one group or with `None` over all rows.
pub(crate) struct Contrast {
    pub group: Option<u32>,
    pub classes: Vec<u32>,
}

/// The objective at zero weights, where every row is inside the margin.
struct Start {
    /// By group.
    grams: BTreeMap<u32, Matrix>,
    terms: Vec<Terms>,
}

impl Start {
    fn gram(&self, classifier: &Classifier) -> &Matrix {
        &self.grams[&classifier.group.unwrap_or(0)]
    }
}

/// The SVMs of one split. What does not depend on the excluded directions is computed once.
pub(crate) struct Svm<'a> {
    rows: &'a Dataset<'a>,
    space: Space,
    /// With zero weights.
    classifiers: Vec<Classifier>,
    /// Only for Newton's method.
    start: Option<Start>,
}

impl<'a> Svm<'a> {
    pub fn new(rows: &'a Dataset<'a>, space: Space, contrasts: &[Contrast]) -> Result<Self> {
        let width = rows.dim() + 1;
        let mut classifiers = Vec::new();
        for Contrast { group, classes } in contrasts {
            // Two classes need one classifier.
            for &class in classes.iter().skip(usize::from(classes.len() == 2)) {
                classifiers.push(Classifier { class, group: *group, weights: vec![0.0; width], earlier: None });
            }
        }
        let mut svm = Self { rows, space, classifiers, start: None };
        if svm.classifiers.len() * width * width <= MOST_HESSIAN_VALUES {
            let by_group = contrasts.iter().any(|contrast| contrast.group.is_some());
            let grams = Moments { space: svm.space.clone(), center: Vec::new(), by_group }.of(rows)?;
            svm.start = Some(Start { grams, terms: svm.terms(svm.classifiers.clone())? });
        }
        Ok(svm)
    }

    /// For a probe of this many classes.
    pub fn probe(rows: &'a Dataset<'a>, space: Space, classes: usize) -> Result<Self> {
        Self::new(rows, space, &[Contrast { group: None, classes: (0..classes as u32).collect() }])
    }

    fn terms(&self, classifiers: Vec<Classifier>) -> Result<Vec<Terms>> {
        self.rows.run(SvmTerms { space: self.space.clone(), classifiers })
    }

    /// A row of weights for each classifier, the intercept last, as if the orthonormal `removed` had been projected
    /// out of the rows. Weights orthogonal to it see the same margins on the rows as they are.
    pub fn fit(&self, removed: &Matrix, intercept: bool) -> Result<Solution> {
        let width = self.rows.dim() + 1;
        let mut excluded = Matrix::from_rows(width, removed.rows().map(|direction| [direction, &[0.0]].concat()));
        if !intercept {
            excluded.push(&[vec![0.0; width - 1], vec![1.0]].concat());
        }
        match &self.start {
            Some(start) => self.newton(start, &excluded),
            None => self.quasi_newton(&excluded),
        }
    }

    fn newton(&self, start: &Start, excluded: &Matrix) -> Result<Solution> {
        let mut hessians: BTreeMap<Option<u32>, Cholesky> = BTreeMap::new();
        let mut descents = Vec::new();
        for (classifier, terms) in self.classifiers.iter().zip(&start.terms) {
            if let std::collections::btree_map::Entry::Vacant(place) = hessians.entry(classifier.group) {
                place.insert(svm::hessian(start.gram(classifier), excluded)?);
            }
            descents.push(Descent::new(classifier.clone(), terms, &hessians[&classifier.group], excluded));
        }
        let mut moving: Vec<&mut Descent> = descents.iter_mut().collect();
        for _ in 0..MOST_NEWTON_PASSES {
            let trials: Vec<Classifier> = moving.iter().map(|descent| descent.trial()).collect();
            let outcomes = self.terms(trials.clone())?;
            let mut still_moving = Vec::new();
            for ((descent, trial), terms) in moving.into_iter().zip(trials).zip(outcomes) {
                self.rows.proceed()?;
                if descent.advance(trial.weights, &terms, start, excluded)? {
                    still_moving.push(descent);
                }
            }
            moving = still_moving;
            if moving.is_empty() {
                break;
            }
        }
        let converged = moving.is_empty();
        let weights = Matrix::from_rows(excluded.width(), descents.iter().map(|descent| &descent.classifier.weights));
        Ok(Solution { weights, converged })
    }

    fn quasi_newton(&self, excluded: &Matrix) -> Result<Solution> {
        let width = excluded.width();
        let total_objective = |weights: &[f64]| -> Result<(f64, Vec<f64>)> {
            let mut classifiers = self.classifiers.clone();
            for (classifier, own) in classifiers.iter_mut().zip(weights.chunks(width)) {
                classifier.weights = own.to_vec();
            }
            let terms = self.terms(classifiers)?;
            let (values, gradients): (Vec<f64>, Vec<Vec<f64>>) =
                weights.chunks(width).zip(&terms).map(|(weights, terms)| objective(weights, terms, excluded)).unzip();
            Ok((values.iter().sum(), gradients.concat()))
        };
        Ok(Solution::of_search(lbfgs::search(self.classifiers.len() * width, 1e-6, total_objective)?, width))
    }
}

/// One classifier on its way down.
struct Descent {
    classifier: Classifier,
    value: f64,
    gradient: Vec<f64>,
    /// Of the rows inside the margin, once that is not all of them.
    gram: Option<Matrix>,
    step: Vec<f64>,
    /// The share of the step to try next.
    length: f64,
    /// The length of a gradient that is as good as zero.
    goal: f64,
}

impl Descent {
    fn new(classifier: Classifier, terms: &Terms, hessian: &Cholesky, excluded: &Matrix) -> Self {
        let (value, gradient) = objective(&classifier.weights, terms, excluded);
        let goal = 1e-9 * norm(&gradient);
        let mut descent = Self { classifier, value, gradient, gram: None, step: Vec::new(), length: 1.0, goal };
        descent.aim(hessian, excluded);
        descent
    }

    fn aim(&mut self, hessian: &Cholesky, excluded: &Matrix) {
        self.step = hessian.solve(&self.gradient);
        self.length = 1.0;
        project_out(&mut self.step, excluded);
    }

    fn trial(&self) -> Classifier {
        let mut trial = Classifier { earlier: Some(self.classifier.weights.clone()), ..self.classifier.clone() };
        add_scaled(&mut trial.weights, -self.length, &self.step);
        trial
    }

    /// Takes the trial's weights or shortens the step, and says whether there is further to go.
    fn advance(&mut self, weights: Vec<f64>, terms: &Terms, start: &Start, excluded: &Matrix) -> Result<bool> {
        let (value, gradient) = objective(&weights, terms, excluded);
        // With the same rows inside the margin the objective is one quadratic, whose least a whole step finds.
        let is_exact = terms.gram_change.is_empty() && self.length == 1.0;
        let expected = self.length * dot(&self.gradient, &self.step);
        if !is_exact && value > self.value - 1e-4 * expected {
            self.length /= 2.0;
            return Ok(expected > f64::EPSILON * self.value);
        }
        self.classifier.weights = weights;
        self.value = value;
        self.gradient = gradient;
        if is_exact || norm(&self.gradient) <= self.goal {
            return Ok(false);
        }
        let gram = self.gram.get_or_insert_with(|| start.gram(&self.classifier).clone());
        terms.gram_change.add_to(gram);
        gram.mirror_lower();
        let hessian = svm::hessian(gram, excluded)?;
        self.aim(&hessian, excluded);
        Ok(true)
    }
}

fn objective(weights: &[f64], terms: &Terms, excluded: &Matrix) -> (f64, Vec<f64>) {
    let mut gradient = terms.gradient.clone();
    add_scaled(&mut gradient, 1.0, weights);
    project_out(&mut gradient, excluded);
    (dot(weights, weights) / 2.0 + terms.loss, gradient)
}
