//! Puts an affine eraser in a sentence model: in its last layer where that is possible, and otherwise in Dense modules.

use unskew_core::Eraser;
use unskew_core::message::{Message, argument, message};
use unskew_math::{Matrix, Projection};
use unskew_store::{Error, Result, Store};

use crate::edited::{Edited, Place, Trial};
use crate::modules::ModelSettings;
use crate::network::LastLayer;
use crate::parts::Parts;
use crate::stack::Stack;
use crate::{Folder, dense};

/// A Dense module has about the square of this many values.
const MOST_DIMENSIONS: usize = 16_384;
/// If the last layer's vectors have this cosine to the exact ones on each trial sentence, no layer is added.
const CLOSE_COSINE: f64 = 0.9995;
/// With less than this, the eraser goes in Dense modules.
const LEAST_COSINE: f64 = 0.99;

/// Whether a model can hold it.
pub fn is_foldable(eraser: &Eraser) -> bool {
    eraser.space().as_affine().is_some()
}

/// A warning, if the eraser's dimension cannot be checked.
fn check_dim(own: usize, of_model: Option<usize>) -> Result<Option<String>> {
    if let Some(dim) = of_model.filter(|&dim| dim != own) {
        let problem = format!("the eraser is for vectors of {own} dimensions, and the model's have {dim}");
        return Err(Error::input(problem).fix("use one that was fitted on this model's vectors"));
    }
    let unknown = || format!("the model's settings do not tell whether its vectors have the eraser's {own} dimensions");
    Ok(of_model.is_none().then(unknown))
}

struct Folding<'a> {
    store: &'a Store,
    folder: &'a Folder,
    eraser: &'a Eraser,
    map: Projection,
    stack: Stack,
    /// Whether the eraser must see the vectors that the model's Normalize gives, and not those before it.
    is_after_normalize: bool,
    unit_length: bool,
}

impl Folding<'_> {
    fn in_modules(&self) -> Result<Folder> {
        let mut stack = self.stack.clone();
        if stack.normalizes() && !self.is_after_normalize {
            stack.modules.pop();
        }
        let inputs = stack.dim.unwrap_or(self.map.dim());
        if inputs > MOST_DIMENSIONS {
            return Err(Error::input(format!(
                "the vectors have {inputs} dimensions, over a model's limit of {MOST_DIMENSIONS}"
            )));
        }
        for module in dense::modules(self.store, &self.map, inputs)? {
            stack.push_dense(self.store, module)?;
        }
        stack.finish(self.store, self.unit_length)
    }

    /// The model with the eraser in its weights, or else why not.
    fn in_weights(&self, parts: &Parts, original: &Trial, exact: &Trial) -> Result<Result<Edited, String>> {
        if !parts.is_affine_after_last_layer() || self.is_after_normalize {
            return Ok(Err("the steps after its last layer would undo an eraser there".to_owned()));
        }
        let (home, config) = (&parts.settings.home, &parts.config);
        let Some(layer) = LastLayer::new(self.store, self.folder, home, config, self.eraser.space())? else {
            return Ok(Err(format!("the last layer of {} cannot hold one", config.architecture)));
        };
        let pooled = Matrix::from_values(config.width, &original.pooled);
        let (mut best, mut best_cosine) = (None, LEAST_COSINE);
        for is_added in [false, true] {
            let Some(edited) = (if is_added { layer.added(&pooled) } else { layer.widened() })? else { continue };
            let edited = Stack::read(self.store, &edited)?.finish(self.store, self.unit_length)?;
            let trial = Trial::run(self.store, &edited)?;
            let cosine = trial.least_cosine(exact);
            if cosine >= best_cosine {
                best = Some(Edited::new(edited, Place::LastLayer { is_added, cosine }).tried(trial, original));
                best_cosine = cosine;
            }
            if best_cosine >= CLOSE_COSINE {
                break;
            }
        }
        Ok(best.ok_or_else(|| {
            format!("in the last layer its vectors would have a cosine under {LEAST_COSINE} to the exact ones")
        }))
    }

    fn best(&self) -> Result<Edited> {
        let in_modules = self.in_modules()?;
        let Ok(parts) = Parts::if_runnable(self.store, self.folder)? else {
            return Ok(Edited::new(in_modules, Place::Modules("unskew cannot run this model".to_owned())));
        };
        let (original, exact) = (Trial::run(self.store, self.folder)?, Trial::run(self.store, &in_modules)?);
        let in_weights = self.in_weights(&parts, &original, &exact)?;
        Ok(in_weights.unwrap_or_else(|reason| Edited::new(in_modules, Place::Modules(reason)).tried(exact, &original)))
    }
}

/// The model with the eraser in it. Its new files are in scratch.
pub fn fold(store: &Store, folder: &Folder, eraser: &Eraser) -> Result<Edited> {
    let map = eraser.space().as_affine().ok_or_else(|| {
        Error::input(format!("the eraser of {} is not affine, so no model can hold it", eraser.origin().method))
            .fix("apply it to the model's vectors, or fold the eraser of another method")
    })?;
    if map.rank() >= map.dim() || map.idempotence_error() > 1e-4 {
        return Err(Error::input("the eraser is not a projection, since erasing twice is not erasing once"));
    }
    let truncation = ModelSettings::read(store, folder)?.truncate_dim;
    let stack = Stack::read(store, folder)?;
    let dim = stack.dim.map(|dim| truncation.map_or(dim, |most| dim.min(most)));
    let mut warnings: Vec<Message> = check_dim(eraser.dim(), dim)?.into_iter().map(Message::from).collect();
    let is_truncated = dim != stack.dim;
    let has_bias = map.center.iter().any(|&value| value != 0.0) && !eraser.origin().is_before_unit_length;
    if stack.normalizes() && has_bias {
        warnings.push(message![
            "this eraser has a bias, so it goes after Normalize. text-embeddings-inference ignores that order, and would \
             not erase: for it, use mp, or fit the eraser on unit vectors without ",
            argument("no_normalize")
        ]);
    }
    // Truncated unit vectors are no longer of length 1.
    let had_unit_length = stack.normalizes() && !is_truncated;
    if had_unit_length && !eraser.space().has_unit_length() {
        warnings
            .push("the model still gives unit vectors, so they are those of `unskew apply` scaled to length 1".into());
    }
    let is_after_normalize = stack.normalizes() && (has_bias || is_truncated);
    let unit_length = had_unit_length || eraser.space().has_unit_length();
    let mut edited = Folding { store, folder, eraser, map, stack, is_after_normalize, unit_length }.best()?;
    edited.warnings = warnings;
    Ok(edited)
}
