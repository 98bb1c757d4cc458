//! Names and numbers as people read them.

/// Users' text as one line that cannot steer a terminal or reorder what stands around it.
pub fn safe(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line
}

/// `1,234,567`.
pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let mut grouped = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// `1 object`, `1,024 objects`, `2 classes`.
pub fn counted(number: u64, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('s') || noun.ends_with("sh") => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", count(number))
}

/// `912 B`, `1.5 MiB`.
pub fn bytes(number: u64) -> String {
    match (number.max(1).ilog2() / 10).min(4) {
        0 => format!("{number} B"),
        power => {
            let unit = ["KiB", "MiB", "GiB", "TiB"][power as usize - 1];
            format!(
                "{:.1} {unit}",
                number as f64 / (1u64 << (10 * power)) as f64
            )
        }
    }
}

/// `12.5%`. Only all of it is `100%`, and only none of it `0%`.
pub fn percent(part: u64, whole: u64) -> String {
    let share = 100.0 * part as f64 / whole as f64;
    match part {
        0 => "0%".to_owned(),
        _ if whole == 0 => "-".to_owned(),
        _ if part == whole => "100%".to_owned(),
        _ if share < 0.05 => "<0.1%".to_owned(),
        _ if part < whole && share >= 99.95 => ">99.9%".to_owned(),
        _ => format!("{share:.1}%"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_line_breaks_stay_text() {
        assert_eq!(
            safe("a\x1b[2J\r\n\u{9b}\u{202e}é😀\\"),
            "a\\u{1b}[2J\\r\\n\\u{9b}\\u{202e}é😀\\"
        );
    }

    #[test]
    fn numbers_are_easy_to_read() {
        assert_eq!(
            [count(0), count(999), count(1000), count(1_234_567)],
            ["0", "999", "1,000", "1,234,567"]
        );
        assert_eq!(
            [counted(1, "hash"), counted(2, "hash"), counted(0, "pair")],
            ["1 hash", "2 hashes", "0 pairs"]
        );
        assert_eq!(
            [bytes(0), bytes(1023), bytes(1536), bytes(3 << 30)],
            ["0 B", "1023 B", "1.5 KiB", "3.0 GiB"]
        );
    }

    #[test]
    fn rounding_never_hides_a_single_miss() {
        assert_eq!(percent(999_999, 1_000_000), ">99.9%");
        assert_eq!(percent(1, 1_000_000), "<0.1%");
        assert_eq!(
            [percent(0, 0), percent(7, 7), percent(1, 8)],
            ["0%", "100%", "12.5%"]
        );
    }
}
