//! Numbers as text.

use crate::rows::{not_finite, wrong_count};
use crate::{DecodedRows, Error, Result, quoted};

const POWERS_OF_TEN: [f64; 16] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
const SMALL_POWERS_OF_TEN: [u64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// The value and the count of the digits that open eight bytes.
#[inline(always)]
fn leading_digits(bytes: [u8; 8]) -> (u64, usize) {
    let digits = u64::from_le_bytes(bytes) ^ 0x3030_3030_3030_3030;
    let not_digit = (digits.wrapping_add(0x7676_7676_7676_7676) | digits) & 0x8080_8080_8080_8080;
    let count = not_digit.trailing_zeros() / 8;
    // Shifting pads with leading zeros; then neighbours join into pairs, fours and the whole.
    let digits = digits.unbounded_shl(64 - 8 * count);
    let pairs = (digits.wrapping_mul(10) + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    ((fours.wrapping_mul(10_000) + (fours >> 32)) & 0xffff_ffff, count as usize)
}

/// Reads `-0.12345`, the shape of nearly every value in a vector file, with no branch on its sign or length.
#[inline(always)]
fn plain_decimal(text: &[u8; 20]) -> Option<(f32, usize)> {
    let sign = usize::from(text[0] == b'-');
    let whole = text[sign].wrapping_sub(b'0');
    if whole > 9 || text[sign + 1] != b'.' {
        return None;
    }
    let (fraction, mut places) = leading_digits(*text[sign + 2..].first_chunk()?);
    let mut digits = u64::from(whole) * SMALL_POWERS_OF_TEN[places] + fraction;
    if text[sign + 2 + places].is_ascii_digit() {
        let (more, count) = leading_digits(*text[sign + 10..].first_chunk()?);
        (digits, places) = (digits * SMALL_POWERS_OF_TEN[count] + more, places + count);
    }
    // Up to 14 places both numbers are exact, so the quotient is the nearest f64. Rounding that again gives
    // the nearest f32, unless it lies exactly between two.
    let wide = digits as i64 as f64 / POWERS_OF_TEN[places.min(15)];
    let length = sign + 2 + places;
    if places > 14 || wide.to_bits() & 0x1fff_ffff == 0x1000_0000 || text[length] | 0x20 == b'e' {
        return None;
    }
    Some((f32::from_bits((wide as f32).to_bits() | (sign as u32) << 31), length))
}

/// The number that opens `text`, and its length.
#[inline(always)]
pub fn parse_start(text: &[u8]) -> Option<(f32, usize)> {
    text.first_chunk().and_then(plain_decimal).or_else(|| fast_float2::parse_partial(text).ok())
}

/// A whole field as a number, with a decimal point or comma. NaN and infinity count as numbers here.
pub fn parse(field: &[u8]) -> Option<f32> {
    let field = field.trim_ascii();
    fast_float2::parse(field).ok().or_else(|| {
        // NumPy 2 prints the items of a list as np.float32(0.5).
        let wrapped =
            field.strip_prefix(b"np.float").and_then(|rest| rest.get(2..)?.strip_prefix(b"(")?.strip_suffix(b")"));
        let field = wrapped.unwrap_or(field);
        // Word processors and some locales write U+2212 for the minus sign.
        let plain = std::str::from_utf8(field).ok()?.replacen(',', ".", 1).replace('\u{2212}', "-");
        fast_float2::parse(plain).ok()
    })
}

/// A field that must be a finite number.
pub fn value(field: &[u8]) -> Result<f32> {
    match parse(field) {
        Some(value) if value.is_finite() => Ok(value),
        Some(value) => Err(not_finite(value.is_nan())),
        None => Err(match field.trim_ascii() {
            b"" | b"null" => {
                Error::input("a missing value: a cell of the vector is empty or null").fix("fill or remove the row")
            }
            b"..." => Error::input("the vector has elided values (...), so they are lost")
                .fix("export it again, as Parquet or with each array turned into a list"),
            other => Error::input(format!("the value {} is not a number", quoted(&String::from_utf8_lossy(other)))),
        }),
    }
}

/// A vector's cell as what opens it, its values and what closes it. That may be `[1, 2]`, `(1, 2)`, `{1,2}`, a matrix
/// of one row, or how PyTorch and NumPy show one, as in `tensor([1, 2], device='cpu')`.
pub fn split_brackets(cell: &[u8]) -> Option<[&[u8]; 3]> {
    fn peeled(text: &[u8]) -> Option<&[u8]> {
        match text {
            [b'[', inside @ .., b']'] | [b'(', inside @ .., b')'] | [b'{', inside @ .., b'}'] => Some(inside),
            _ => None,
        }
    }
    let cell = cell.trim_ascii();
    let call = [&b"tensor("[..], b"array("].into_iter().find_map(|name| cell.strip_prefix(name)?.strip_suffix(b")"));
    let list = match call {
        Some(arguments) => &arguments[..=arguments.iter().rposition(|&byte| byte == b']')?],
        None => cell,
    };
    let outer = peeled(list)?;
    let inside = peeled(outer.trim_ascii()).filter(|row| !row.contains(&b'[')).unwrap_or(outer);
    let start = inside.as_ptr().addr() - cell.as_ptr().addr();
    Some([&cell[..start], inside, &cell[start + inside.len()..]])
}

/// What stands between the brackets of a vector's cell.
pub fn inside_brackets(cell: &[u8]) -> Option<&[u8]> {
    split_brackets(cell).map(|[_, inside, _]| inside)
}

/// How many fields a cell has in brackets. A cell without brackets is one.
pub fn list_length(cell: &[u8]) -> usize {
    inside_brackets(cell).map_or(1, |inside| list_fields(inside).count())
}

/// The fields of a list, as Python and JSON or as NumPy spell it.
pub fn list_fields(inside: &[u8]) -> impl Iterator<Item = &[u8]> {
    let has_commas = inside.contains(&b',');
    let fields = inside.split(move |byte| if has_commas { *byte == b',' } else { byte.is_ascii_whitespace() });
    fields.filter(move |field| has_commas || !field.is_empty())
}

/// Appends the values of a bracketed cell, and returns how many there were.
pub fn push_list(cell: &[u8], values: &mut Vec<f32>) -> Result<usize> {
    let Some(inside) = inside_brackets(cell) else {
        return value(cell).and(Err(Error::input("this is one number, where a vector in brackets is needed")));
    };
    list_fields(inside).try_fold(0, |count, field| value(field).map(|value| values.push(value)).map(|()| count + 1))
}

/// Appends the values of a bracketed cell, which must have `dim`.
pub fn push_vector(cell: &[u8], dim: usize, values: &mut Vec<f32>) -> Result<()> {
    let found = push_list(cell, values)?;
    if found == dim { Ok(()) } else { Err(wrong_count(found, dim)) }
}

/// Appends one value in the fewest digits that read back as it.
#[inline]
pub fn write_value(out: &mut Vec<u8>, rows: &DecodedRows, at: usize) {
    let mut buffer = zmij::Buffer::new();
    out.extend_from_slice(match &rows.exact {
        Some(exact) => buffer.format_finite(exact[at]).as_bytes(),
        None => buffer.format_finite(rows.values[at]).as_bytes(),
    });
}

pub fn write_vector(out: &mut Vec<u8>, rows: &DecodedRows, index: usize, separator: &[u8]) {
    write_value(out, rows, index * rows.dim);
    for at in index * rows.dim + 1..(index + 1) * rows.dim {
        separator.iter().for_each(|&byte| out.push(byte));
        write_value(out, rows, at);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn the_short_cut_agrees_with_the_standard_library(number in "-?[0-9]{1,2}\\.[0-9]{0,18}([eE]-?[0-9])?") {
            let line = format!("{number} 0.25 0.25 0.25 0.25 0.25");
            let (value, length) = super::parse_start(line.as_bytes()).unwrap();
            prop_assert_eq!((value.to_bits(), length), (number.parse::<f32>().unwrap().to_bits(), number.len()));
        }
    }
}
