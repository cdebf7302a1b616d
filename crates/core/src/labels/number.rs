//! The values of an attribute that is a number.

use serde::{Deserialize, Serialize};

use crate::message::{argument, message, quoted};
use crate::{Error, Result};

/// Squares of larger values overflow.
const LARGEST: f64 = 1e100;

/// A number as people write it, with a decimal point or a decimal comma.
pub(super) fn parse_number(text: &str) -> Result<f64> {
    let text = text.trim();
    let could_be_thousands = text.trim_start_matches(['-', '+']).split_once(',').is_some_and(|(whole, rest)| {
        let are_digits = whole.bytes().chain(rest.bytes()).all(|byte| byte.is_ascii_digit());
        are_digits && (1..=3).contains(&whole.len()) && !whole.starts_with('0') && rest.len() == 3
    });
    match text.replacen(',', ".", 1).parse::<f64>() {
        Ok(_) if could_be_thousands => {
            Err(Error::input(format!("the comma of {} could mark thousands or decimals", quoted(text)))
                .fix("write the numbers with a decimal point, and no mark for thousands"))
        }
        Ok(value) if value.abs() <= LARGEST => Ok(value),
        Ok(_) => Err(Error::input(format!("{} is not within ±{LARGEST:e}", quoted(text))).fix("leave that cell empty")),
        Err(_) => Err(Error::input(format!("{} is not a number", quoted(text)))
            .fix(message!["write plain numbers, or give classes as ", argument("labels")])),
    }
}

/// The mean and deviation of some values, by Welford's updates.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spread {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Spread {
    pub(crate) fn add(&mut self, value: f64) {
        let step = value - self.mean;
        self.count += 1.0;
        self.mean += step / self.count;
        self.squares += step * (value - self.mean);
    }

    /// Adds other values, by Chan's update.
    pub(super) fn merge(&mut self, other: Self) {
        let count = self.count + other.count;
        let step = other.mean - self.mean;
        let share = other.count / count.max(1.0);
        self.mean += step * share;
        self.squares = self.squares + other.squares + step * step * self.count * share;
        self.count = count;
    }

    /// 0 with no values.
    pub fn mean(self) -> f64 {
        self.mean
    }

    /// The standard deviation.
    pub fn deviation(self) -> f64 {
        (self.squares / self.count.max(1.0)).sqrt()
    }

    pub(crate) fn standardised(self, value: f64) -> f64 {
        (value - self.mean) / self.deviation()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_read_as_it_is_typed_or_refused_where_it_is_ambiguous() {
        for (text, value) in
            [(" 41 ", 41.0), ("-1.5e3", -1500.0), ("2,5", 2.5), ("0,125", 0.125), ("1234,567", 1234.567)]
        {
            assert_eq!(parse_number(text).unwrap(), value);
        }
        for text in ["1,234", "-12,000", "1,234.5", "1,2,3", "41 years", "inf", "nan", "1e200"] {
            assert!(parse_number(text).is_err(), "{text}");
        }
    }
}
