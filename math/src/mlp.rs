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
        out.chunks_exact_mut(self.outputs).for_each(|row| add_scaled(row, 1.0, biases));
        out
    }

    fn gradient(&self, rows: &[f32], errors: &[f32]) -> Vec<f32> {
        let mut gradient = vec![0.0; self.parameters.len()];
        let (weights, biases) = gradient.split_at_mut(self.weights().len());
        product_f32(weights, view(rows, self.inputs()).transpose(), view(errors, self.outputs));
        errors.chunks_exact(self.outputs).for_each(|row| add_scaled(biases, 1.0, row));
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
        let (held_rows, held_classes) = pick(&order.split_off(order.len() - order.len().div_ceil(10)));
        let mut model = Self { hidden: Layer::new(dim, HIDDEN, rng), output: Layer::new(HIDDEN, class_count, rng) };
        let mut optimisers = [Adam::new(&model.hidden), Adam::new(&model.output)];
        let (mut best, mut best_accuracy, mut best_epoch) = (model.clone(), -1.0, 0);
        for epoch in 0..MOST_EPOCHS {
            proceed()?;
            rng.shuffle(&mut order);
            for batch in order.chunks(BATCH) {
                let (rows, classes) = pick(batch);
                model.learn(&rows, &classes, &mut optimisers);
            }
            let accuracy = model.accuracy(&held_rows, &held_classes);
            if accuracy > best_accuracy {
                (best, best_accuracy, best_epoch) = (model.clone(), accuracy, epoch);
            } else if epoch - best_epoch >= PATIENCE {
                break;
            }
        }
        Ok(best)
    }

    pub fn accuracy(&self, rows: &[f32], classes: &[u32]) -> f64 {
        let scores = self.output.forward(&self.activations(rows));
        let predicted = scores.chunks_exact(self.output.outputs).map(argmax);
        predicted.zip(classes).filter(|&(predicted, &class)| predicted == class as usize).count() as f64
            / classes.len() as f64
    }

    fn activations(&self, rows: &[f32]) -> Vec<f32> {
        let mut activations = self.hidden.forward(rows);
        activations.iter_mut().for_each(|value| *value = value.max(0.0));
        activations
    }

    fn learn(&mut self, rows: &[f32], classes: &[u32], [hidden_adam, output_adam]: &mut [Adam; 2]) {
        let activations = self.activations(rows);
        let mut errors = self.output.forward(&activations);
        for (scores, &class) in errors.chunks_exact_mut(self.output.outputs).zip(classes) {
            let largest = scores[argmax(scores)];
            scores.iter_mut().for_each(|score| *score = (*score - largest).max(-20.0).exp());
            let total: f32 = scores.iter().sum();
            scores[class as usize] -= total;
            scores.iter_mut().for_each(|score| *score /= total * classes.len() as f32);
        }
        let mut hidden_errors = vec![0.0; activations.len()];
        let width = self.output.outputs;
        product_f32(&mut hidden_errors, view(&errors, width), view(self.output.weights(), width).transpose());
        for (error, &activation) in hidden_errors.iter_mut().zip(&activations) {
            *error = if activation > 0.0 { *error } else { 0.0 };
        }
        let gradient = self.output.gradient(&activations, &errors);
        output_adam.step(&mut self.output, &gradient);
        let gradient = self.hidden.gradient(rows, &hidden_errors);
        hidden_adam.step(&mut self.hidden, &gradient);
    }
}
