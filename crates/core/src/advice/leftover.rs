//! What can still be read, and how far the figures can be trusted.

use super::case::{Case, is_well_above, percent};
use crate::labels::Census;
use crate::message::{Message, argument, message, method};
use crate::metrics::leakage::{
    CHANCE, KERNEL, LENGTH, LENGTH_WITHIN_TASK, LINEAR, MLP, STRONGEST, WITHIN_TASK, of_attribute, r_squared,
};

pub(super) fn still_readable(case: &Case) -> Option<Message> {
    // After tie, what an attacker reads of swapped versions is fixed by which words were tied, and is no finding.
    let strongest =
        case.own.figure(&STRONGEST).filter(|_| case.is_erased() && !(case.is_tied() && case.has_swapped_labels))?;
    let attribute = case.census.attribute_words();
    let chance = percent(case.chance());
    // What the task gives away is kept on purpose by an eraser that is fitted within it.
    let finding = match case.own.figure(&WITHIN_TASK).filter(|_| case.census.within_task) {
        Some(within) if case.is_readable(within) => {
            let (task, accuracy) = (case.census.task_words(), percent(within.value));
            format!(
                "Among rows with the same value of {task}, an attacker still reads {attribute} {accuracy} of the time"
            )
        }
        None if case.is_readable(strongest) => {
            let attackers = [
                (LINEAR, "A linear classifier"),
                (MLP, "A neural network"),
                (KERNEL, "A kernel classifier"),
                (LENGTH, "The length"),
            ];
            let (_, attacker) = attackers.into_iter().find(|(id, _)| case.own.value(id) == Some(strongest.value))?;
            format!("{attacker} still reads {attribute} {} of the time", percent(strongest.value))
        }
        _ => return None,
    };
    let has_tried = case.has_transport || case.own.value(&LINEAR) == Some(strongest.value) || !case.has_one_attribute;
    let next = if has_tried { "".into() } else { message![" ", method("transport"), " may leave less."] };
    Some(message![format!("{finding}, where chance is {chance}. Do not count on these vectors to hide it."), next])
}

pub(super) fn length_readable(case: &Case) -> Option<Message> {
    // Length may also tell the task, which should stay.
    let length = case.own.figure(&LENGTH_WITHIN_TASK).or(case.own.figure(&LENGTH));
    let length = length.filter(|figure| case.is_erased() && case.is_readable(figure))?;
    let (attribute, accuracy) = (case.census.attribute_words(), percent(length.value));
    let text = format!(
        "A vector's length alone gives {attribute} away {accuracy} of the time, and an inner-product index ranks by it. Erase with "
    );
    Some(message![text, argument("normalize"), ", or compare by cosine."])
}

/// [`still_readable`] for a number, or for an attribute after the first.
pub(super) fn named_still_readable(case: &Case, census: &Census) -> Option<Message> {
    let attribute = census.attribute_words();
    let figure = |id, chance| case.own.figure(&id).filter(|figure| case.is_erased() && is_well_above(figure, chance));
    let finding = if census.is_number() {
        let share = percent(figure(r_squared(census), 0.0)?.value);
        format!("A regression still explains {share} of the variance of {attribute}")
    } else {
        let chance = case.own.value(&of_attribute(&CHANCE, census))?;
        let within = of_attribute(&WITHIN_TASK, census);
        let id = if case.own.figure(&within).is_some() { within } else { of_attribute(&STRONGEST, census) };
        let reading = percent(figure(id, chance)?.value);
        format!("An attacker still reads {attribute} {reading} of the time, where chance is {}", percent(chance))
    };
    Some(format!("{finding}. Do not count on these vectors to hide it.").into())
}

pub(super) fn little_to_remove(case: &Case) -> Option<Message> {
    let strongest = case.own.figure(&STRONGEST).filter(|figure| case.index == 0 && !case.is_readable(figure))?;
    let reading = format!(
        "the strongest attacker reads {} from the original rows only {} of the time, where chance is {}",
        case.census.attribute_words(),
        percent(strongest.value),
        percent(case.chance())
    );
    // With few test rows, failing to find the attribute does not show that it is absent.
    if strongest.high() - case.chance() > (1.0 - case.chance()) / 3.0 {
        let text =
            format!("There may be little to remove: {reading}. The test rows are too few to be sure, so label more.");
        return Some(text.into());
    }
    Some(format!("There was little to remove: {reading}. Check the labels, or keep the original.").into())
}

pub(super) fn not_converged(case: &Case) -> Option<Message> {
    let stopped = case.own.figures.iter().filter(|figure| figure.converged == Some(false));
    let names: Vec<String> = stopped.map(|figure| figure.id.to_string()).collect();
    let text = format!(
        "A solver stopped at its limit before it converged, so these may be too low, and no gate passes on them: {}.",
        names.join(", ")
    );
    (!names.is_empty()).then(|| text.into())
}
