//! Numbers as rocprofv3 writes them, and as spreadsheets write them back.

use std::cell::Cell;

use crate::formats::read::digits::leading_digits;
use crate::formats::read::input::decode;

/// The mark between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mark {
    Point,
    Comma,
}

impl Mark {
    fn of(symbol: char) -> Self {
        if symbol == '.' { Self::Point } else { Self::Comma }
    }

    fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }
}

/// What is wrong with a cell, worded to follow its text.
pub type Fault = &'static str;

const NOT_A_NUMBER: Fault = "is not a number";
const NOT_WHOLE: Fault = "is not a whole number of at least 0";
const ROUNDED: Fault = "has lost digits, as long numbers do in a spreadsheet; check the original file";
const AMBIGUOUS: Fault = "could have decimals or a thousands separator; save it without thousands separators";
const MIXED: Fault = "has another decimal mark than the numbers above it; use one throughout";

/// Reads the numbers of one file. `1,024` can mean two things, so the file's other numbers decide, and
/// failing that its delimiter. A later number that contradicts such a choice is an error.
pub struct Numbers {
    delimiter: u8,
    decimal: Cell<Option<Mark>>,
    has_relied_on_it: Cell<bool>,
}

impl Numbers {
    pub fn new(delimiter: u8) -> Self {
        Self { delimiter, decimal: Cell::new(None), has_relied_on_it: Cell::new(false) }
    }

    #[inline(always)]
    pub fn whole(&self, cell: &[u8]) -> Result<u64, Fault> {
        match leading_digits(cell) {
            Some((number, length)) if length == cell.len() => Ok(number),
            _ => self.unusual_whole(cell),
        }
    }

    #[inline]
    pub fn real(&self, cell: &[u8]) -> Result<f64, Fault> {
        match leading_digits(cell) {
            Some((number, length)) if length == cell.len() => Ok(number as f64),
            Some((number, length)) if self.delimiter == b',' && &cell[length..] == b".000000" => {
                Ok(number as f64)
            }
            _ if self.delimiter == b',' && cell == b"0.00000000e+00" => Ok(0.0),
            _ => self.plain(cell, false)?.parse().map_err(|_| NOT_A_NUMBER),
        }
    }

    #[cold]
    fn unusual_whole(&self, cell: &[u8]) -> Result<u64, Fault> {
        let plain = self.plain(cell, true)?.to_ascii_lowercase();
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

    /// The number without grouping, and with a decimal point.
    fn plain(&self, cell: &[u8], is_whole: bool) -> Result<String, Fault> {
        let text = decode(cell);
        // A spreadsheet keeps a long number as text behind an apostrophe, or as `="..."`.
        let text = text.trim().trim_start_matches(['\'', '=']).trim_matches('"').replace('\u{2212}', "-");
        let text = without_spacing(&text)?;
        let Some(last) = text.chars().rfind(|&symbol| symbol == '.' || symbol == ',') else {
            return Ok(text);
        };
        let (before, after) = text.rsplit_once(last).unwrap_or_default();
        let decimal = if before.contains(last) {
            self.learn(Mark::of(last).other())?
        } else if is_grouped(&text, last) {
            self.choose(Mark::of(last), is_whole && after != "000")?
        } else {
            self.learn(Mark::of(last))?
        };
        let (point, separator) = if decimal == Mark::Point { ('.', ',') } else { (',', '.') };
        let (whole, fraction) =
            text.split_once(point).map_or((&*text, None), |(whole, rest)| (whole, Some(rest)));
        if whole.contains(separator) && !is_grouped(whole, separator) {
            return Err(NOT_A_NUMBER);
        }
        let whole = whole.replace(separator, "");
        Ok(fraction.map_or_else(|| whole.clone(), |fraction| format!("{whole}.{fraction}")))
    }

    fn learn(&self, decimal: Mark) -> Result<Mark, Fault> {
        let before = self.decimal.replace(Some(decimal));
        if self.has_relied_on_it.get() && before != Some(decimal) { Err(MIXED) } else { Ok(decimal) }
    }

    /// The decimal mark, for a number that has `mark` once, before three digits.
    fn choose(&self, mark: Mark, must_be_grouping: bool) -> Result<Mark, Fault> {
        let decimal = match (self.decimal.get(), self.delimiter, mark) {
            (Some(known), ..) => known,
            (None, b',', Mark::Point) => Mark::Point,
            _ if must_be_grouping => mark.other(),
            (None, b',', _) => Mark::Point,
            (None, b';', Mark::Comma) => Mark::Comma,
            (None, b';', Mark::Point) | (None, _, Mark::Comma) => return Err(AMBIGUOUS),
            (None, _, Mark::Point) => Mark::Point,
        };
        self.decimal.set(Some(decimal));
        self.has_relied_on_it.set(true);
        Ok(decimal)
    }
}

/// Removes the spaces or apostrophes that some countries put between thousands.
fn without_spacing(text: &str) -> Result<String, Fault> {
    let is_spacing = |symbol: char| symbol.is_whitespace() || matches!(symbol, '\'' | '\u{2019}');
    let Some(separator) = text.chars().find(|&symbol| is_spacing(symbol)) else { return Ok(text.to_owned()) };
    let whole = text.split(['.', ',']).next().unwrap_or_default();
    if is_grouped(whole, separator) { Ok(text.replace(separator, "")) } else { Err(NOT_A_NUMBER) }
}

/// Whether the text is digits in groups: of three, or in India of two before the last.
fn is_grouped(text: &str, separator: char) -> bool {
    let groups: Vec<&str> = text.trim_start_matches(['-', '+']).split(separator).collect();
    let [first, middle @ .., last] = &groups[..] else { return false };
    groups.iter().all(|group| group.bytes().all(|digit| digit.is_ascii_digit()))
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && [2, 3].iter().any(|&size| middle.iter().all(|group| group.len() == size))
        && last.len() == 3
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_numbers_survive_a_spreadsheet() {
        let cases = [
            (b',', "2048.0", Ok(2048)),
            (b',', "1,048,576", Ok(1_048_576)),
            (b',', "1,000", Ok(1000)),
            (b',', "1.000", Ok(1)),
            (b',', " 7 ", Ok(7)),
            (b',', "1E+05", Ok(100_000)),
            (b',', "4.035977413271e+12", Ok(4_035_977_413_271)),
            (b',', "18446744073709551615", Ok(u64::MAX)),
            (b';', "2048,00", Ok(2048)),
            (b';', "1.024", Ok(1024)),
            (b';', "4.035.977", Ok(4_035_977)),
            (b';', "16\u{a0}384", Ok(16_384)),
            (b';', "1.000", Err(AMBIGUOUS)),
            (b',', "4.03598E+12", Err(ROUNDED)),
            (b',', "1.5", Err(NOT_WHOLE)),
            (b',', "1.024", Err(NOT_WHOLE)),
            (b',', "-1", Err(NOT_WHOLE)),
            (b',', "18446744073709551616", Err(NOT_WHOLE)),
            (b',', "1 2", Err(NOT_A_NUMBER)),
            (b',', "1,2,3", Err(NOT_A_NUMBER)),
            (b',', ".", Err(NOT_A_NUMBER)),
        ];
        for (delimiter, text, expected) in cases {
            assert_eq!(Numbers::new(delimiter).whole(text.as_bytes()), expected, "{text}");
        }
    }

    #[test]
    fn the_rest_of_the_file_settles_an_ambiguous_value() {
        let read = |texts: &[&str]| {
            let numbers = Numbers::new(b';');
            texts.iter().map(|text| numbers.real(text.as_bytes())).collect::<Result<Vec<_>, _>>()
        };
        assert_eq!(read(&["10,625", "0,00000000e+00", "16.384,5"]), Ok(vec![10.625, 0.0, 16_384.5]));
        assert_eq!(read(&["0,5", "10.625"]), Ok(vec![0.5, 10_625.0]));
        assert_eq!(read(&["0.5", "10.625"]), Ok(vec![0.5, 10.625]));
        assert_eq!(read(&["10.625"]), Err(AMBIGUOUS));
        assert_eq!(read(&["10,625", "0.5"]), Err(MIXED));
    }
}
