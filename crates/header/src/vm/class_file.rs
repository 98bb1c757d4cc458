//! The little that idhash reads of a class file.

/// The name of the class that these bytes define, in the JVM's modified UTF-8.
pub fn name(bytes: &[u8]) -> Option<&[u8]> {
    let number = |at: usize| {
        Some(usize::from(u16::from_be_bytes(
            *bytes.get(at..)?.first_chunk()?,
        )))
    };
    // Where each constant starts, after its tag. They are numbered from 1, and a long or a double takes two numbers.
    let (mut constants, mut at) = (vec![0], 10);
    while constants.len() < number(8)? {
        let tag = *bytes.get(at)?;
        constants.extend(std::iter::repeat_n(
            at + 1,
            if matches!(tag, 5 | 6) { 2 } else { 1 },
        ));
        at += 1 + match tag {
            1 => 2 + number(at + 1)?,
            7 | 8 | 16 | 19 | 20 => 2,
            15 => 3,
            3 | 4 | 9..=12 | 17 | 18 => 4,
            5 | 6 => 8,
            _ => return None,
        };
    }
    let class = *constants.get(number(at + 2)?)?;
    let text = *constants.get(number(class)?)?;
    bytes.get(text + 2..text + 2 + number(text)?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_name_is_found_past_a_long_and_a_cut_file_has_none() {
        let file = b"\xca\xfe\xba\xbe\0\0\0\x34\0\x05\x05\0\0\0\0\0\0\0\x01\x01\0\x03a/B\x07\0\x03\0\x21\0\x04";
        assert_eq!(super::name(file), Some(&b"a/B"[..]));
        assert!((0..file.len()).all(|length| super::name(&file[..length]).is_none()));
    }
}
