//! The values of an attribute that is a number.

use std::collections::BTreeSet;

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

/// Numbers that surveys use for no answer, and the range of all the others.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Codes {
    seen: BTreeSet<i32>,
    others: Option<(f64, f64)>,
}

impl Codes {
    const USUAL: [i32; 23] = [
        -9999, -999, -99, -88, -77, -9, -1, 9, 77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 9997, 9998, 9999, 99_999,
        999_999,
    ];

    pub fn add(&mut self, value: f64) {
        match Self::USUAL.into_iter().find(|&code| f64::from(code) == value) {
            Some(code) => drop(self.seen.insert(code)),
            None => {
                self.others = Some(self.others.map_or((value, value), |(low, high)| (low.min(value), high.max(value))))
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.seen.extend(&other.seen);
        other.others.into_iter().flat_map(<[f64; 2]>::from).for_each(|value| self.add(value));
    }

    /// Those that lie further from the other numbers than their whole range, or below 0 where a wide range never does.
    pub fn outlying(&self) -> impl Iterator<Item = f64> {
        let is_outlying = |&code: &f64| {
            self.others.is_some_and(|(low, high)| {
                let is_far = (code - high).max(low - code) > (high - low).max(1.0) - 0.5 && code != -1.0;
                high > low && (is_far || (code < 0.0 && low >= 0.0 && high - low > 20.0))
            })
        };
        self.seen.iter().map(|&code| f64::from(code)).filter(is_outlying)
    }

    /// Fails if a number has such a code. It would take up most of the variance, and so hide the rest from attackers.
    pub fn check(&self) -> Result<()> {
        let Some((code, (low, high))) = self.outlying().next().zip(self.others) else { return Ok(()) };
        Err(Error::input(format!(
            "the value {code} looks like a code for no answer, since the others lie from {low} to {high}"
        ))
        .fix(format!("empty those cells, or if it is a true value, write it as {}", code + 0.001)))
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
