//! Linear classifiers, fitted by passes: the SVM of probes and INLP, and the logistic classifier of tasks.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use unskew_math::svm::{self, Classifier, Terms, project_out};
use unskew_math::vector::{add_scaled, dot, norm};
use unskew_math::{Cholesky, Matrix, lbfgs, logistic};
use unskew_store::{Dataset, Result, Rows};

use crate::algebra;
use crate::exec::{Context, Fold, Pass, Runner, wide_span};
use crate::labels::{Labels, NO_TASK};
use crate::passes::Moments;
use crate::space::Space;

/// Newton's method keeps a d×d matrix for each classifier. Beyond this many values, L-BFGS takes over.
const MOST_HESSIAN_VALUES: usize = 1 << 24;
const MOST_NEWTON_PASSES: usize = 200;

#[derive(Serialize, Deserialize)]
pub struct SvmTerms {
    space: Space,
    classifiers: Vec<Classifier>,
}

impl Pass for SvmTerms {
    const NAME: &'static str = "svm step";
    type Partial = Vec<Terms>;

    fn map(&self, rows: &Rows, _: &Context) -> Result<Vec<Terms>> {
        let labels = Labels::of(rows);
        Ok(svm::terms(&self.classifiers, &self.space.apply(rows).values, rows.dim, labels.classes, labels.groups))
    }
}

impl Fold for SvmTerms {
    fn span(&self, shards: usize) -> usize {
        wide_span(shards)
    }

    fn merge(&self, total: &mut Vec<Terms>, next: Vec<Terms>) {
        total.iter_mut().zip(next).for_each(|(total, next)| total.merge(next));
    }
}

/// One-vs-rest SVMs on one split. What does not depend on the excluded directions is computed once.
pub struct Svm<'a> {
    runner: &'a Runner<'a>,
    rows: &'a Dataset,
    space: Space,
    /// With zero weights.
    classifiers: Vec<Classifier>,
    /// For Newton's method: each group's Gram matrix, and the terms at zero, where every row is inside the margin.
    start: Option<(BTreeMap<u32, Matrix>, Vec<Terms>)>,
}

/// One classifier on its way down.
struct Descent {
    classifier: Classifier,
    value: f64,
    gradient: Vec<f64>,
    /// Of the rows inside the margin, once that is not all of them.
    gram: Option<Matrix>,
    step: Vec<f64>,
    length: f64,
    goal: f64,
}

impl<'a> Svm<'a> {
    /// `contrasts` lists the classes to tell apart, within each group or with `None` over all rows.
    pub fn new(
        runner: &'a Runner,
        rows: &'a Dataset,
        space: Space,
        contrasts: &[(Option<u32>, Vec<u32>)],
    ) -> Result<Self> {
        let width = rows.dim() + 1;
        let classifiers = contrasts.iter().flat_map(|(group, classes)| {
            // Two classes need one classifier.
            let classes = classes.iter().skip(usize::from(classes.len() == 2));
            classes.map(|&class| Classifier { class, group: *group, weights: vec![0.0; width], earlier: None })
        });
        let mut svm = Self { runner, rows, space, classifiers: classifiers.collect(), start: None };
        if svm.classifiers.len() * width * width <= MOST_HESSIAN_VALUES {
            let by_group = contrasts.iter().any(|(group, _)| group.is_some());
            let grams = Moments::run(runner, rows, svm.space.clone(), Vec::new(), by_group)?;
            svm.start = Some((grams, svm.terms(svm.classifiers.clone())?));
        }
        Ok(svm)
    }

    /// For a probe of this many classes.
    pub fn probe(runner: &'a Runner, rows: &'a Dataset, space: Space, classes: usize) -> Result<Self> {
        Self::new(runner, rows, space, &[(None, (0..classes as u32).collect())])
    }

    fn terms(&self, classifiers: Vec<Classifier>) -> Result<Vec<Terms>> {
        self.runner.run(self.rows, SvmTerms { space: self.space.clone(), classifiers })
    }

    /// A row of weights for each classifier, the intercept last, as if the orthonormal `removed` had been projected
    /// out of the rows. Weights orthogonal to it see the same margins on the rows as they are.
    pub fn fit(&self, removed: &Matrix, intercept: bool) -> Result<Matrix> {
        let width = self.rows.dim() + 1;
        let mut excluded = Matrix::from_rows(width, removed.rows().map(|direction| [direction, &[0.0]].concat()));
        if !intercept {
            excluded.push(&[vec![0.0; width - 1], vec![1.0]].concat());
        }
        match &self.start {
            Some((grams, terms)) => self.newton(grams, terms, &excluded),
            None => self.quasi_newton(&excluded),
        }
    }

    fn newton(&self, grams: &BTreeMap<u32, Matrix>, start: &[Terms], excluded: &Matrix) -> Result<Matrix> {
        let whole = |classifier: &Classifier| &grams[&classifier.group.unwrap_or(0)];
        let mut shared: BTreeMap<Option<u32>, Rc<Cholesky>> = BTreeMap::new();
        let mut aim = |descent: &mut Descent| -> Result<()> {
            let group = descent.classifier.group;
            let hessian = match (&descent.gram, shared.get(&group)) {
                (None, Some(hessian)) => hessian.clone(),
                (gram, _) => Rc::new(
                    svm::hessian(gram.as_ref().unwrap_or(whole(&descent.classifier)), excluded).map_err(algebra)?,
                ),
            };
            (descent.step, descent.length) = (hessian.solve(&descent.gradient), 1.0);
            project_out(&mut descent.step, excluded);
            if descent.gram.is_none() {
                shared.insert(group, hessian);
            }
            Ok(())
        };
        let mut descents = Vec::new();
        for (classifier, terms) in self.classifiers.iter().zip(start) {
            let (value, gradient) = objective(&classifier.weights, terms, excluded);
            let goal = 1e-9 * norm(&gradient);
            descents.push(Descent {
                classifier: classifier.clone(),
                value,
                gradient,
                gram: None,
                step: Vec::new(),
                length: 1.0,
                goal,
            });
        }
        let mut moving: Vec<&mut Descent> = descents.iter_mut().collect();
        moving.iter_mut().try_for_each(|descent| aim(descent))?;
        for _ in 0..MOST_NEWTON_PASSES {
            let trials: Vec<Classifier> = moving.iter().map(|descent| descent.trial()).collect();
            let mut still_moving = Vec::new();
            for ((descent, terms), trial) in moving.into_iter().zip(self.terms(trials.clone())?).zip(trials) {
                let (value, gradient) = objective(&trial.weights, &terms, excluded);
                // With the same rows inside the margin the objective is one quadratic, whose least a whole step finds.
                let is_exact = terms.gram_change.is_empty() && descent.length == 1.0;
                let expected = descent.length * dot(&descent.gradient, &descent.step);
                if !is_exact && value > descent.value - 1e-4 * expected {
                    descent.length /= 2.0;
                    still_moving.extend((expected > f64::EPSILON * descent.value).then_some(descent));
                    continue;
                }
                (descent.classifier.weights, descent.value, descent.gradient) = (trial.weights, value, gradient);
                if !is_exact && norm(&descent.gradient) > descent.goal {
                    let gram = descent.gram.get_or_insert_with(|| whole(&descent.classifier).clone());
                    terms.gram_change.add_to(gram);
                    gram.mirror_lower();
                    aim(descent)?;
                    still_moving.push(descent);
                }
            }
            moving = still_moving;
            if moving.is_empty() {
                break;
            }
        }
        Ok(Matrix::from_rows(excluded.width(), descents.iter().map(|descent| &descent.classifier.weights)))
    }

    fn quasi_newton(&self, excluded: &Matrix) -> Result<Matrix> {
        let width = excluded.width();
        let weights = lbfgs::minimize(self.classifiers.len() * width, 1e-6, |weights| {
            let with_weights = |(classifier, weights): (&Classifier, &[f64])| Classifier {
                weights: weights.to_vec(),
                ..classifier.clone()
            };
            let terms = self.terms(self.classifiers.iter().zip(weights.chunks(width)).map(with_weights).collect())?;
            let (values, gradients): (Vec<f64>, Vec<Vec<f64>>) =
                weights.chunks(width).zip(&terms).map(|(weights, terms)| objective(weights, terms, excluded)).unzip();
            Result::<_>::Ok((values.iter().sum(), gradients.concat()))
        })?;
        Ok(Matrix::from_values(width, &weights))
    }
}

impl Descent {
    fn trial(&self) -> Classifier {
        let mut trial = Classifier { earlier: Some(self.classifier.weights.clone()), ..self.classifier.clone() };
        add_scaled(&mut trial.weights, -self.length, &self.step);
        trial
    }
}

fn objective(weights: &[f64], terms: &Terms, excluded: &Matrix) -> (f64, Vec<f64>) {
    let mut gradient = terms.gradient.clone();
    add_scaled(&mut gradient, 1.0, weights);
    project_out(&mut gradient, excluded);
    (dot(weights, weights) / 2.0 + terms.loss, gradient)
}

#[derive(Serialize, Deserialize)]
pub struct CrossEntropy {
    space: Space,
    weights: Matrix,
}

impl Pass for CrossEntropy {
    const NAME: &'static str = "logistic step";
    type Partial = (f64, Matrix);

    fn map(&self, rows: &Rows, _: &Context) -> Result<Self::Partial> {
        Ok(logistic::cross_entropy(&self.weights, &self.space.apply(rows).values, Labels::of(rows).tasks))
    }
}

impl Fold for CrossEntropy {
    fn span(&self, shards: usize) -> usize {
        wide_span(shards)
    }

    fn merge(&self, total: &mut Self::Partial, next: Self::Partial) {
        total.0 += next.0;
        total.1.add(1.0, &next.1);
    }
}

/// A multinomial logistic classifier of the task: ½‖W‖² plus the cross-entropy, with free intercepts.
pub fn fit_tasks(runner: &Runner, rows: &Dataset, space: &Space, tasks: usize) -> Result<Matrix> {
    let width = rows.dim() + 1;
    let weights = lbfgs::minimize(tasks * width, 1e-5, |weights| {
        let mut penalised = Matrix::from_values(width, weights);
        let (loss, mut gradient) =
            runner.run(rows, CrossEntropy { space: space.clone(), weights: penalised.clone() })?;
        (0..tasks).for_each(|task| penalised.row_mut(task)[width - 1] = 0.0);
        gradient.add(1.0, &penalised);
        Result::<_>::Ok((loss + dot(penalised.values(), penalised.values()) / 2.0, gradient.values().to_vec()))
    })?;
    Ok(Matrix::from_values(width, &weights))
}

/// Counts a classifier's right answers.
#[derive(Serialize, Deserialize)]
pub struct Score {
    pub space: Space,
    /// A row for each answer.
    pub weights: Matrix,
    pub of_tasks: bool,
}

/// For each true answer and class: how many rows were answered rightly, and how many there are.
pub type Tally = BTreeMap<(u32, u32), (u64, u64)>;

impl Pass for Score {
    const NAME: &'static str = "score";
    type Partial = Tally;

    fn map(&self, rows: &Rows, _: &Context) -> Result<Tally> {
        let (labels, mut tally) = (Labels::of(rows), Tally::new());
        let predicted = logistic::predict(&self.weights, &self.space.apply(rows).values);
        let truths = if self.of_tasks { labels.tasks } else { labels.classes };
        for ((&truth, &class), predicted) in
            truths.iter().zip(labels.classes).zip(predicted).filter(|((truth, _), _)| **truth != NO_TASK)
        {
            let (right, all) = tally.entry((truth, class)).or_default();
            (*right, *all) = (*right + u64::from(predicted == truth), *all + 1);
        }
        Ok(tally)
    }
}

impl Fold for Score {
    fn merge(&self, total: &mut Tally, next: Tally) {
        for (key, (right, all)) in next {
            let total = total.entry(key).or_default();
            *total = (total.0 + right, total.1 + all);
        }
    }
}

/// The share of right answers, and the number of rows.
pub fn accuracy(tally: &Tally) -> (f64, u64) {
    let (right, all) = tally.values().fold((0, 0), |total, next| (total.0 + next.0, total.1 + next.1));
    (right as f64 / all as f64, all)
}

/// The accuracy on `rows` of a probe from [`Svm::fit`].
pub fn probe_accuracy(runner: &Runner, rows: &Dataset, space: &Space, weights: &Matrix) -> Result<f64> {
    let weights = match weights.height() {
        1 => Matrix::from_rows(weights.width(), [&vec![0.0; weights.width()][..], weights.row(0)]),
        _ => weights.clone(),
    };
    Ok(accuracy(&runner.run(rows, Score { space: space.clone(), weights, of_tasks: false })?).0)
}
