//! Numbers as rocprofv3 writes them, and as spreadsheets write them back.

use atoi_simd::{parse_pos, parse_prefix_pos};

/// What is wrong with a cell, worded to follow its text.
pub type Fault = &'static str;

const NOT_A_NUMBER: Fault = "is not a number";
const NOT_WHOLE: Fault = "is not a whole number of at least 0";
const ROUNDED: Fault = "has lost digits, as long numbers do in a spreadsheet; check the original file";
const GROUPED: Fault = "has thousands separators; save the file without them";
const AMBIGUOUS: Fault =
    "could have decimals or a thousands separator; save it with neither, or with more decimals";
const COMMA: Fault =
    "has a comma, as between the cells; save it with a decimal point and no thousands separator";

#[inline(always)]
pub fn whole(cell: &[u8], delimiter: u8) -> Result<u64, Fault> {
    parse_pos::<u64, false>(cell).or_else(|_| unusual_whole(cell, delimiter))
}

#[inline]
pub fn real(cell: &[u8], delimiter: u8) -> Result<f64, Fault> {
    match parse_prefix_pos::<u64, false>(cell) {
        Ok((number, length)) if matches!(&cell[length..], b"" | b".000000" | b".00000000e+00") => {
            Ok(number as f64)
        }
        _ => plain(cell, delimiter)?.parse().map_err(|_| NOT_A_NUMBER),
    }
}

#[cold]
fn unusual_whole(cell: &[u8], delimiter: u8) -> Result<u64, Fault> {
    let plain = plain(cell, delimiter)?.to_ascii_lowercase();
    let plain = plain.strip_prefix('+').unwrap_or(&plain);
    if let Some(hexadecimal) = plain.strip_prefix("0x") {
        return u64::from_str_radix(hexadecimal, 16).map_err(|_| NOT_A_NUMBER);
    }
    let (mantissa, exponent) = plain.split_once('e').unwrap_or((plain, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    plain.parse::<f64>().map_err(|_| NOT_A_NUMBER)?;
    let exponent = usize::from(exponent.parse::<u8>().map_err(|_| NOT_WHOLE)?);
    let (shifted, rest) = fraction.split_at(exponent.min(fraction.len()));
    // Spreadsheets round only from the twelfth digit on, so `1E+05` is exact.
    if shifted.len() < exponent && whole.len() + exponent > 11 {
        return Err(ROUNDED);
    }
    let digits = format!("0{whole}{shifted:0<exponent$}");
    digits.parse().ok().filter(|_| rest.bytes().all(|digit| digit == b'0')).ok_or(NOT_WHOLE)
}

/// The number with a decimal point.
fn plain(cell: &[u8], delimiter: u8) -> Result<String, Fault> {
    let text = str::from_utf8(cell).map_err(|_| NOT_A_NUMBER)?;
    // A spreadsheet keeps a long number as text behind an apostrophe, or as `="..."`.
    let text = text.trim().trim_start_matches(['\'', '=']).trim_matches('"');
    let is_mark = |symbol: char| symbol.is_whitespace() || matches!(symbol, '.' | ',' | '\'' | '\u{2019}');
    let Some((whole, fraction)) = text.trim_start_matches(['-', '+']).split_once(is_mark) else {
        return Ok(text.to_owned());
    };
    let marks: String = text.matches(is_mark).collect();
    let may_be_thousands =
        matches!(whole.as_bytes(), [b'1'..=b'9', ..]) && whole.len() <= 3 && fraction.len() == 3;
    match (marks.as_str(), delimiter) {
        _ if !whole.bytes().all(|digit| digit.is_ascii_digit()) => Err(NOT_A_NUMBER),
        (",", b',') => Err(COMMA),
        // Semicolons go with decimal commas, and every other delimiter mostly with decimal points.
        (".", b';') | (",", b'\t' | b'|') if may_be_thousands => Err(AMBIGUOUS),
        ("." | ",", _) => Ok(text.replace(',', ".")),
        _ => Err(GROUPED),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_numbers_survive_a_spreadsheet() {
        let cases = [
            (b',', "2048.0", Ok(2048)),
            (b',', "1.000", Ok(1)),
            (b',', " 7 ", Ok(7)),
            (b',', "1E+05", Ok(100_000)),
            (b',', "4.035977413271e+12", Ok(4_035_977_413_271)),
            (b',', "18446744073709551615", Ok(u64::MAX)),
            (b';', "2048,00", Ok(2048)),
            (b',', "4.03598E+12", Err(ROUNDED)),
            (b',', "1.024", Err(NOT_WHOLE)),
            (b',', "-1", Err(NOT_WHOLE)),
            (b',', "18446744073709551616", Err(NOT_WHOLE)),
            (b',', "no value", Err(NOT_A_NUMBER)),
            (b',', ".", Err(NOT_A_NUMBER)),
        ];
        for (delimiter, text, expected) in cases {
            assert_eq!(whole(text.as_bytes(), delimiter), expected, "{text}");
        }
    }

    #[test]
    fn a_comma_is_decimal_unless_it_parts_the_cells_and_thousands_are_refused() {
        let cases = [
            (b';', "10,625", Ok(10.625)),
            (b';', "0,00000000e+00", Ok(0.0)),
            (b';', "10.625000", Ok(10.625)),
            (b';', "0.625", Ok(0.625)),
            (b'\t', "10,5", Ok(10.5)),
            (b'\t', "10.625", Ok(10.625)),
            (b';', "10.625", Err(AMBIGUOUS)),
            (b'\t', "-10,625", Err(AMBIGUOUS)),
            (b',', "1,024", Err(COMMA)),
            (b',', "1,048,576", Err(GROUPED)),
            (b';', "16.384,5", Err(GROUPED)),
            (b';', "16\u{a0}384", Err(GROUPED)),
            (b';', "16'384", Err(GROUPED)),
        ];
        for (delimiter, text, expected) in cases {
            assert_eq!(real(text.as_bytes(), delimiter), expected, "{text}");
        }
    }
}
