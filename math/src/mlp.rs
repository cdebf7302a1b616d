//! The non-linear probe: one hidden layer of ReLUs, trained with Adam (Kingma and Ba 2015).

use crate::Rng;
use crate::matrix::{product_f32, view};
use crate::vector::{add_scaled, argmax, simd};

const HIDDEN: usize = 256;
const BATCH: usize = 200;
const RATE: f32 = 0.001;
const PATIENCE: usize = 10;
const MOST_EPOCHS: usize = 200;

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
        product_f32(&mut out, view(rows, self.inputs()), view(self.weights(), self.outputs));
        let biases = &self.parameters[self.weights().len()..];
        for row in out.chunks_exact_mut(self.outputs) {
            add_scaled(row, 1.0, biases);
        }
        out
    }

    fn gradient(&self, rows: &[f32], errors: &[f32]) -> Vec<f32> {
        let mut gradient = vec![0.0; self.parameters.len()];
        let (weights, biases) = gradient.split_at_mut(self.weights().len());
        product_f32(weights, view(rows, self.inputs()).transpose(), view(errors, self.outputs));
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
        simd(
            #[inline(always)]
            || {
                for ((parameter, (mean, square)), slope) in layer.parameters.iter_mut().zip(moments).zip(gradient) {
                    *mean = 0.9 * *mean + 0.1 * slope + FLOOR;
                    *square = 0.999 * *square + 0.001 * slope * slope + FLOOR;
                    *parameter -= rate * *mean / (square.sqrt() + 1e-8);
                }
            },
        );
    }
}

/// The gradient of a batch's mean cross-entropy, laid out as each layer's parameters are.
struct Gradients {
    hidden: Vec<f32>,
    output: Vec<f32>,
}

#[derive(Debug, Clone)]
pub struct Mlp {
    hidden: Layer,
    output: Layer,
}

impl Mlp {
    /// Trains until the accuracy on a held-back tenth has not risen for ten epochs, and keeps the best epoch.
    /// It asks `proceed` before each epoch.
    pub fn fit<E>(
        rows: &[f32],
        dim: usize,
        classes: &[u32],
        class_count: usize,
        rng: &mut Rng,
        proceed: impl Fn() -> Result<(), E>,
    ) -> Result<Self, E> {
        let pick = |indices: &[usize]| -> (Vec<f32>, Vec<u32>) {
            let rows: Vec<&[f32]> = indices.iter().map(|index| &rows[index * dim..][..dim]).collect();
            (rows.concat(), indices.iter().map(|&index| classes[index]).collect())
        };
        let mut order: Vec<usize> = (0..classes.len()).collect();
        rng.shuffle(&mut order);
        let held_back = order.split_off(order.len() - order.len().div_ceil(10));
        let (held_rows, held_classes) = pick(&held_back);
        let mut model = Self { hidden: Layer::new(dim, HIDDEN, rng), output: Layer::new(HIDDEN, class_count, rng) };
        let mut hidden_adam = Adam::new(&model.hidden);
        let mut output_adam = Adam::new(&model.output);
        let mut best = model.clone();
        let mut best_accuracy = -1.0;
        let mut best_epoch = 0;
        for epoch in 0..MOST_EPOCHS {
            proceed()?;
            rng.shuffle(&mut order);
            for batch in order.chunks(BATCH) {
                let (rows, classes) = pick(batch);
                let gradients = model.gradients(&rows, &classes);
                output_adam.step(&mut model.output, &gradients.output);
                hidden_adam.step(&mut model.hidden, &gradients.hidden);
            }
            let accuracy = model.accuracy(&held_rows, &held_classes);
            if accuracy > best_accuracy {
                best = model.clone();
                best_accuracy = accuracy;
                best_epoch = epoch;
            } else if epoch - best_epoch >= PATIENCE {
                break;
            }
        }
        Ok(best)
    }

    pub fn accuracy(&self, rows: &[f32], classes: &[u32]) -> f64 {
        let scores = self.output.forward(&self.activations(rows));
        let predicted = scores.chunks_exact(self.output.outputs).map(argmax);
        let correct = predicted.zip(classes).filter(|&(predicted, &class)| predicted == class as usize).count();
        correct as f64 / classes.len() as f64
    }

    fn activations(&self, rows: &[f32]) -> Vec<f32> {
        let mut activations = self.hidden.forward(rows);
        for value in &mut activations {
            *value = value.max(0.0);
        }
        activations
    }

    fn gradients(&self, rows: &[f32], classes: &[u32]) -> Gradients {
        let activations = self.activations(rows);
        let mut errors = self.output.forward(&activations);
        for (scores, &class) in errors.chunks_exact_mut(self.output.outputs).zip(classes) {
            let largest = scores[argmax(scores)];
            for score in scores.iter_mut() {
                *score = (*score - largest).max(-20.0).exp();
            }
            let total: f32 = scores.iter().sum();
            scores[class as usize] -= total;
            for score in scores.iter_mut() {
                *score /= total * classes.len() as f32;
            }
        }
        let mut hidden_errors = vec![0.0; activations.len()];
        let width = self.output.outputs;
        product_f32(&mut hidden_errors, view(&errors, width), view(self.output.weights(), width).transpose());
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
        let model = Mlp { hidden: Layer::new(4, 7, &mut rng), output: Layer::new(7, 3, &mut rng) };
        let rows = normal_rows(&mut rng, 20, 4);
        let classes = random_labels(&mut rng, 20, 3);
        let hidden: Vec<f64> = cast(&model.hidden.parameters);
        let output: Vec<f64> = cast(&model.output.parameters);
        let found = model.gradients(&rows, &classes);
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
        let model = Mlp::fit(&rows, 2, &xor(&rows), 2, &mut rng, || Ok::<_, ()>(())).unwrap();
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
        Mlp::fit(&[1.0; 20], 1, &[0; 20], 1, &mut Rng::new(3, "patience"), count_epoch).unwrap();
        assert_eq!(epochs.get(), 1 + PATIENCE);
    }

    #[test]
    fn a_refusal_to_proceed_is_returned() {
        let outcome = Mlp::fit(&[0.0, 1.0], 1, &[0, 1], 2, &mut Rng::new(4, "refusal"), || Err("cancelled"));
        assert_eq!(outcome.err(), Some("cancelled"));
    }
}
