//! The settings of methods. Each is declared once, in its method's recipe, and front ends pass it through by name.

use std::collections::BTreeMap;

/// A number that a user may give a method.
#[derive(Debug, Clone, Copy)]
pub struct Setting {
    /// The name of its field in [`super::Method`], of its flag and of its Python keyword.
    pub name: &'static str,
    /// What it does.
    pub help: &'static str,
    /// What the method does without it, in words.
    pub default: &'static str,
    /// The least value.
    pub least: f64,
    /// The greatest value.
    pub most: f64,
    /// Whether it must be a whole number.
    pub is_whole: bool,
}

impl Setting {
    /// How many directions are removed.
    pub(super) const fn rank(help: &'static str, default: &'static str) -> Self {
        Self { name: "rank", help, default, least: 1.0, most: 4096.0, is_whole: true }
    }

    pub(super) fn problem_with(&self, value: f64) -> Option<String> {
        let Self { least, most, is_whole, .. } = *self;
        let kind = if is_whole { "a whole number" } else { "a number" };
        let is_valid = (least..=most).contains(&value) && (!is_whole || value.fract() == 0.0);
        (!is_valid).then(|| format!(" must be {kind} from {least} to the limit of {most}, not {value}"))
    }
}

/// The values that a user gave, by the settings' names.
pub type Settings = BTreeMap<String, f64>;

/// The type of a field of [`super::Method`].
pub(super) trait Field {
    fn of(value: Option<f64>) -> Self;
}

macro_rules! numeric_fields {
    ($($number:ty),*) => {$(
        impl Field for Option<$number> {
            fn of(value: Option<f64>) -> Self {
                value.map(|value| value as $number)
            }
        }
    )*};
}
numeric_fields!(u32, usize, f64);
