//! Decimal integers, which are most of the bytes in any of these files.

/// The number that `text` starts with, and its length. `None` if there is none, or if it has over 19 digits.
#[inline(always)]
pub fn leading_digits(text: &[u8]) -> Option<(u64, usize)> {
    let (mut number, mut length) = (0_u64, 0);
    while let Some(eight) = text[length..].first_chunk().and_then(|bytes| eight_digits(*bytes)) {
        number = number.wrapping_mul(100_000_000).wrapping_add(eight);
        length += 8;
    }
    while let Some(digit @ 0..=9) = text.get(length).map(|byte| byte.wrapping_sub(b'0')) {
        number = number.wrapping_mul(10).wrapping_add(digit.into());
        length += 1;
    }
    (1..=19).contains(&length).then_some((number, length))
}

/// Combines the digits in pairs, then fours, then all eight, within one word.
#[inline(always)]
fn eight_digits(bytes: [u8; 8]) -> Option<u64> {
    let word = u64::from_le_bytes(bytes) ^ 0x3030_3030_3030_3030;
    // A byte above 9 has its top bit set, or gets it from the addition.
    if (word | word.wrapping_add(0x7676_7676_7676_7676)) & 0x8080_8080_8080_8080 != 0 {
        return None;
    }
    let pairs = (word * 10 + (word >> 8)) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
    Some((fours & 0xFFFF) * 10_000 + (fours >> 32))
}

#[cfg(test)]
mod tests {
    use super::leading_digits;

    #[test]
    fn numbers_of_every_length_end_at_any_other_byte() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let limit = 10_u64.pow(random.u32(1..=19));
            let number = random.u64(..limit);
            let mut text = number.to_string().into_bytes();
            let length = text.len();
            text.extend(Some(random.u8(..)).filter(|byte| !byte.is_ascii_digit()).or(Some(b',')));
            text.extend(b"12345678");
            assert_eq!(leading_digits(&text), Some((number, length)));
        }
        assert_eq!(leading_digits(b"x1"), None);
        assert_eq!(leading_digits(b"18446744073709551616"), None);
    }
}
