//! The non-linear probe: one hidden layer of ReLUs, trained with Adam (Kingma and Ba 2015).

use crate::Rng;
use crate::matrix::{product, view};
use crate::vector::{add_scaled, argmax, quick_softmax, simd};

const HIDDEN: usize = 256;
const BATCH: usize = 200;
const RATE: f32 = 0.001;
const PATIENCE: usize = 10;
const MOST_EPOCHS: usize = 200;
/// Adam moves a weight by at most the rate a step, so a few rows need more epochs to get as far as many do.
const FEWEST_STEPS_ALLOWED: usize = 10_000;
const FEWEST_STEPS_AN_EPOCH: usize = 5;
/// With fewer, the held-back rows are too few to end the training early by.
const FEWEST_BATCHES_TO_JUDGE: usize = 20;
/// On classes that are well apart the loss falls for ever, by ever less.
const SMALLEST_GAIN: f64 = 1e-3;
/// A held-back loss that is this many times its least, for so many epochs in a row, is that of a network that has
/// begun to learn its rows by heart. It does not come back.
const OVERFITTED: (f64, usize) = (1.1, 3);

/// A layer's weights are a row per input, then the biases.
#[derive(Debug, Clone)]
struct Layer {
    outputs: usize,
    parameters: Vec<f32>,
}

impl Layer {
    /// Glorot and Bengio's uniform start.
    fn new(inputs: usize, outputs: usize, rng: &mut Rng) -> Self {
        let bound = (6.0 / (inputs + outputs) as f64).sqrt();
        let parameters = (0..(inputs + 1) * outputs).map(|_| ((2.0 * rng.uniform() - 1.0) * bound) as f32).collect();
        Self { outputs, parameters }
    }

    fn weights(&self) -> &[f32] {
        &self.parameters[..self.parameters.len() - self.outputs]
    }

    fn inputs(&self) -> usize {
        self.parameters.len() / self.outputs - 1
    }

    fn forward(&self, rows: &[f32]) -> Vec<f32> {
        let mut out = vec![0.0; rows.len() / self.inputs() * self.outputs];
        product(&mut out, view(rows, self.inputs()), view(self.weights(), self.outputs));
        let biases = &self.parameters[self.weights().len()..];
        for row in out.chunks_exact_mut(self.outputs) {
            add_scaled(row, 1.0, biases);
        }
        out
    }

    fn gradient(&self, rows: &[f32], errors: &[f32]) -> Vec<f32> {
        let mut gradient = vec![0.0; self.parameters.len()];
        let (weights, biases) = gradient.split_at_mut(self.weights().len());
        product(weights, view(rows, self.inputs()).transpose(), view(errors, self.outputs));
        for row in errors.chunks_exact(self.outputs) {
            add_scaled(biases, 1.0, row);
        }
        gradient
    }
}

struct Adam {
    steps: i32,
    mean: Vec<f32>,
    square: Vec<f32>,
}

impl Adam {
    fn new(layer: &Layer) -> Self {
        Self { steps: 0, mean: vec![0.0; layer.parameters.len()], square: vec![0.0; layer.parameters.len()] }
    }

    fn step(&mut self, layer: &mut Layer, gradient: &[f32]) {
        // A dead unit's moments would otherwise decay into the slow subnormal range.
        const FLOOR: f32 = 1e-30;
        self.steps += 1;
        let rate = RATE * (1.0 - 0.999f32.powi(self.steps)).sqrt() / (1.0 - 0.9f32.powi(self.steps));
        let moments = self.mean.iter_mut().zip(&mut self.square);
        simd!({
            for ((parameter, (mean, square)), slope) in layer.parameters.iter_mut().zip(moments).zip(gradient) {
                *mean = 0.9 * *mean + 0.1 * slope + FLOOR;
                *square = 0.999 * *square + 0.001 * slope * slope + FLOOR;
                *parameter -= rate * *mean / (square.sqrt() + 1e-8);
            }
        });
    }
}

/// The gradient of a batch's mean cross-entropy, laid out as each layer's parameters are.
struct Gradients {
    hidden: Vec<f32>,
    output: Vec<f32>,
}

/// Rows to learn from, and the class of each.
#[derive(Debug, Clone, Copy)]
pub struct Examples<'a> {
    pub rows: &'a [f32],
    pub dim: usize,
    pub classes: &'a [u32],
    pub class_count: usize,
}

/// Some examples, copied side by side.
struct Batch {
    rows: Vec<f32>,
    classes: Vec<u32>,
    weights: Vec<f32>,
}

impl Batch {
    fn new(examples: Examples, weights: &[f32], indices: &[usize]) -> Self {
        let rows: Vec<&[f32]> =
            indices.iter().map(|index| &examples.rows[index * examples.dim..][..examples.dim]).collect();
        Self {
            rows: rows.concat(),
            classes: indices.iter().map(|&index| examples.classes[index]).collect(),
            weights: indices.iter().map(|&index| weights[index]).collect(),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Mlp {
    hidden: Layer,
    output: Layer,
    converged: bool,
}

impl Mlp {
    fn new(dim: usize, class_count: usize, rng: &mut Rng) -> Self {
        Self { hidden: Layer::new(dim, HIDDEN, rng), output: Layer::new(HIDDEN, class_count, rng), converged: false }
    }

    /// Trains until the score on a held-back tenth has not improved for ten epochs, and keeps the best epoch. The score
    /// is the accuracy or, given a weight for each example, the weighted loss. It calls `proceed` before each epoch.
    pub fn fit<E>(
        examples: Examples,
        weights: Option<&[f32]>,
        rng: &mut Rng,
        proceed: impl Fn() -> Result<(), E>,
    ) -> Result<Self, E> {
        let is_weighted = weights.is_some();
        let uniform = vec![1.0; examples.classes.len()];
        let weights = weights.unwrap_or(&uniform);
        let mut order: Vec<usize> = (0..examples.classes.len()).collect();
        rng.shuffle(&mut order);
        let held_back = Batch::new(examples, weights, &order.split_off(order.len() - order.len().div_ceil(10)));
        let mut model = Self::new(examples.dim, examples.class_count, rng);
        let mut hidden_adam = Adam::new(&model.hidden);
        let mut output_adam = Adam::new(&model.output);
        let mut best = model.clone();
        let mut best_score = f64::NEG_INFINITY;
        let mut best_epoch = 0;
        let mut overfitted_epochs = 0;
        // A few rows make one step an epoch, and ten steps are too few to judge by.
        let batches = order.len().div_ceil(BATCH).max(1);
        let passes = FEWEST_STEPS_AN_EPOCH.div_ceil(batches);
        for epoch in 0..MOST_EPOCHS.max(FEWEST_STEPS_ALLOWED / (passes * batches)) {
            proceed()?;
            for _ in 0..passes {
                rng.shuffle(&mut order);
                for indices in order.chunks(BATCH) {
                    let gradients = model.gradients(&Batch::new(examples, weights, indices));
                    output_adam.step(&mut model.output, &gradients.output);
                    hidden_adam.step(&mut model.hidden, &gradients.hidden);
                }
            }
            let reached =
                if is_weighted { -model.loss(&held_back) } else { model.accuracy(&held_back.rows, &held_back.classes) };
            // Only a loss makes a score negative.
            overfitted_epochs =
                if best_score < 0.0 && reached < OVERFITTED.0 * best_score { overfitted_epochs + 1 } else { 0 };
            if reached > best_score + SMALLEST_GAIN {
                best = model.clone();
                best_score = reached;
                best_epoch = epoch;
            } else if epoch - best_epoch >= PATIENCE
                || (overfitted_epochs >= OVERFITTED.1 && batches >= FEWEST_BATCHES_TO_JUDGE)
            {
                return Ok(Self { converged: true, ..best });
            }
        }
        Ok(best)
    }

    /// False if it was still improving at the last epoch.
    pub fn converged(&self) -> bool {
        self.converged
    }

    /// Each row's likeliest class.
    pub fn predict(&self, rows: &[f32]) -> Vec<u32> {
        let mut classes = Vec::new();
        for rows in rows.chunks(4 * BATCH * self.hidden.inputs()) {
            let scores = self.output.forward(&self.activations(rows));
            classes.extend(scores.chunks_exact(self.output.outputs).map(|scores| argmax(scores) as u32));
        }
        classes
    }

    fn accuracy(&self, rows: &[f32], classes: &[u32]) -> f64 {
        let correct = self.predict(rows).iter().zip(classes).filter(|(predicted, class)| predicted == class).count();
        correct as f64 / classes.len() as f64
    }

    /// The weighted mean cross-entropy.
    fn loss(&self, batch: &Batch) -> f64 {
        let scores = self.output.forward(&self.activations(&batch.rows));
        let mut total = 0.0;
        for ((scores, &class), weight) in
            scores.chunks_exact(self.output.outputs).zip(&batch.classes).zip(&batch.weights)
        {
            let largest = scores[argmax(scores)];
            let sum: f32 = scores.iter().map(|score| (score - largest).exp()).sum();
            total += f64::from(weight * (sum.ln() + largest - scores[class as usize]));
        }
        total / f64::from(batch.weights.iter().sum::<f32>())
    }

    fn activations(&self, rows: &[f32]) -> Vec<f32> {
        let mut activations = self.hidden.forward(rows);
        for value in &mut activations {
            *value = value.max(0.0);
        }
        activations
    }

    fn gradients(&self, Batch { rows, classes, weights }: &Batch) -> Gradients {
        let activations = self.activations(rows);
        let mut errors = self.output.forward(&activations);
        simd!({
            for ((scores, &class), weight) in errors.chunks_exact_mut(self.output.outputs).zip(classes).zip(weights) {
                quick_softmax(scores);
                scores[class as usize] -= 1.0;
                scores.iter_mut().for_each(|score| *score *= weight / classes.len() as f32);
            }
        });
        let mut hidden_errors = vec![0.0; activations.len()];
        let width = self.output.outputs;
        product(&mut hidden_errors, view(&errors, width), view(self.output.weights(), width).transpose());
        for (error, &activation) in hidden_errors.iter_mut().zip(&activations) {
            *error = if activation > 0.0 { *error } else { 0.0 };
        }
        let output = self.output.gradient(&activations, &errors);
        let hidden = self.hidden.gradient(rows, &hidden_errors);
        Gradients { hidden, output }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::testing::{assert_close, normal_rows, numeric_gradient, random_labels};
    use crate::vector::cast;

    /// A layer's outputs for one row, in f64 so that finite differences are accurate.
    fn reference_layer(parameters: &[f64], inputs: &[f64]) -> Vec<f64> {
        let outputs = parameters.len() / (inputs.len() + 1);
        let (weights, biases) = parameters.split_at(inputs.len() * outputs);
        let mut sums = biases.to_vec();
        for (&input, weights) in inputs.iter().zip(weights.chunks(outputs)) {
            add_scaled(&mut sums, input, weights);
        }
        sums
    }

    fn reference_loss(hidden: &[f64], output: &[f64], rows: &[f32], classes: &[u32]) -> f64 {
        let mut loss = 0.0;
        for (row, &class) in rows.chunks(rows.len() / classes.len()).zip(classes) {
            let activations: Vec<f64> = reference_layer(hidden, &cast(row)).iter().map(|sum| sum.max(0.0)).collect();
            let scores = reference_layer(output, &activations);
            loss += scores.iter().map(|score| score.exp()).sum::<f64>().ln() - scores[class as usize];
        }
        loss / classes.len() as f64
    }

    #[test]
    fn the_gradients_agree_with_finite_differences() {
        let mut rng = Rng::new(1, "gradients");
        let model = Mlp { hidden: Layer::new(4, 7, &mut rng), output: Layer::new(7, 3, &mut rng), converged: false };
        let rows = normal_rows(&mut rng, 20, 4);
        let classes = random_labels(&mut rng, 20, 3);
        let hidden: Vec<f64> = cast(&model.hidden.parameters);
        let output: Vec<f64> = cast(&model.output.parameters);
        let found =
            model.gradients(&Batch { rows: rows.clone(), classes: classes.clone(), weights: vec![1.0; classes.len()] });
        let expected = numeric_gradient(&hidden, |hidden| reference_loss(hidden, &output, &rows, &classes));
        assert_close(&cast(&found.hidden), &expected, 1e-6);
        let expected = numeric_gradient(&output, |output| reference_loss(&hidden, output, &rows, &classes));
        assert_close(&cast(&found.output), &expected, 1e-6);
    }

    #[test]
    fn under_a_steady_gradient_of_any_size_each_adam_step_is_the_rate() {
        let mut layer = Layer { outputs: 2, parameters: vec![0.0; 4] };
        let mut adam = Adam::new(&layer);
        for steps in 1..=5 {
            adam.step(&mut layer, &[300.0, 0.1, -2.0, 0.0]);
            let distance = f64::from(steps) * f64::from(RATE);
            assert_close(&cast(&layer.parameters), &[-distance, -distance, distance, 0.0], 1e-6);
        }
    }

    #[test]
    fn xor_is_learnt() {
        let xor = |rows: &[f32]| -> Vec<u32> { rows.chunks(2).map(|row| u32::from(row[0] * row[1] > 0.0)).collect() };
        let mut rng = Rng::new(2, "xor");
        let rows = normal_rows(&mut rng, 2000, 2);
        let examples = Examples { rows: &rows, dim: 2, classes: &xor(&rows), class_count: 2 };
        let model = Mlp::fit(examples, None, &mut rng, || Ok::<_, ()>(())).unwrap();
        let fresh = normal_rows(&mut rng, 1000, 2);
        let accuracy = model.accuracy(&fresh, &xor(&fresh));
        assert!(accuracy > 0.95, "{accuracy}");
    }

    #[test]
    fn training_stops_once_its_patience_is_spent() {
        // With one class the first epoch is perfect, and none can be better.
        let epochs = Cell::new(0);
        let count_epoch = || {
            epochs.set(epochs.get() + 1);
            Ok::<_, ()>(())
        };
        let examples = Examples { rows: &[1.0; 20], dim: 1, classes: &[0; 20], class_count: 1 };
        Mlp::fit(examples, None, &mut Rng::new(3, "patience"), count_epoch).unwrap();
        assert_eq!(epochs.get(), 1 + PATIENCE);
    }

    #[test]
    fn a_refusal_to_proceed_is_returned() {
        let examples = Examples { rows: &[0.0, 1.0], dim: 1, classes: &[0, 1], class_count: 2 };
        let outcome = Mlp::fit(examples, None, &mut Rng::new(4, "refusal"), || Err("cancelled"));
        assert_eq!(outcome.err(), Some("cancelled"));
    }
}
