//! What erasure did not do.

use unskew::v1::Report;

/// What erasure did not do to this source.
pub fn caveats(report: &Report) -> Vec<String> {
    let mut caveats = Vec::new();
    let is_erased = report.spaces.len() > 1;
    if let Some(model) = report.source.as_ref().and_then(|source| source.model.as_ref()) {
        let what = if is_erased { "changed" } else { "was read" };
        caveats.push(format!(
            "Only the input token table ({}) {what}. The model's other layers can still encode the attribute, and its sentence embeddings need their own run: for a sentence model, give it as {}.",
            model.tensor,
            unskew::flag("model", None)
        ));
        if model.tied {
            caveats.push("The output head is tied to this table, so it changes with it.".to_owned());
        }
        if is_erased && !model.left_out.is_empty() {
            caveats.push(format!(
                "Other forms of the weights would still hold the old table, and are left out: {}.",
                model.left_out.join(", ")
            ));
        }
    }
    if let Some(encoder) = report.encoder.as_ref().filter(|encoder| encoder.swapped) {
        let texts = if encoder.built_in { "short built-in sentences" } else { "your texts, not always grammatically" };
        let attribute = super::attribute(report);
        let effect = if is_erased {
            "so the eraser removes only what such words say outright"
        } else {
            "so these figures show only what such words say outright"
        };
        caveats.push(format!(
            "The labels come from swapping the words for {attribute} in {texts}, {effect}. A real text's topic gives {attribute} away too, often to an attacker who is right most of the time: measure that on texts with real labels."
        ));
    }
    if report.encoder.as_ref().is_some_and(|encoder| encoder.swapped) && report.space("tie").is_some() {
        let they = if report.labels.iter().flat_map(|labels| &labels.classes).any(|class| class.name == "they") {
            " It leaves “they” as it is, so an attacker can still tell that class from the other two."
        } else {
            ""
        };
        caveats.push(format!("After tie, versions that differ only in tied words are identical by construction, so its figures on them prove nothing.{they}"));
    }
    if is_erased && report.encoder.is_some() {
        caveats.push(
            "Names still move a ranking, whatever the method. Only removing them from the texts stops that.".to_owned(),
        );
    }
    if is_erased && report.glove.is_some() {
        let evidence = if report.space("retrained").is_some() {
            "The retrained model, and its tests that were not fitted, are"
        } else {
            "Retraining gives"
        };
        caveats.push(format!(
            "In sc-glove only the fitted tests' own words move, so a lower score on them is nearly guaranteed and analogies can hardly change. {evidence} the evidence that is not circular."
        ));
        caveats.push(
            "Effect sizes vary widely with the training seed, so one trial proves little; several trials give an interval."
                .to_owned(),
        );
    }
    if let Some(labels) = report.labels.as_ref().filter(|labels| labels.from_axis) {
        caveats.push(format!(
            "The labels come from the vectors' own {} axis, so a probe could read them even from noise. An axis of two poles leaves out everyone who fits neither.",
            labels.poles.join("–")
        ));
    }
    if report.spaces.iter().any(|space| space.eraser.as_ref().is_some_and(|eraser| eraser.refitted)) {
        caveats.push(
            "What was written comes from an eraser fitted again on all labelled rows. These figures are of the one fitted on the train rows."
                .to_owned(),
        );
    }
    if report.spaces.iter().any(|space| space.eraser.as_ref().is_some_and(|eraser| eraser.routes > 0)) {
        caveats.push(
            "A transport is not a projection: apply it once to each vector. It makes the train rows look alike, which misleads an attacker fitted on them, so one with more fresh rows than the dev split may read well above these figures."
                .to_owned(),
        );
    }
    if is_erased && report.labels.is_some() {
        caveats.push(
            "Erasure is only as good as its labels, and a stronger attacker may read more: it does not make the embeddings fair."
                .to_owned(),
        );
    }
    caveats
}
