//! Reads hashes from a list of `HASH [ADDRESS]` lines, or from a log that holds `Class@hash`.

use std::collections::HashSet;

use super::Observed;

const LARGEST_HASH: u64 = i32::MAX as u64;
const SEPARATORS: [char; 5] = [' ', '\t', ',', ';', '|'];

#[derive(Debug, Default, PartialEq)]
pub struct Input {
    pub observed: Vec<Observed>,
    pub notes: Vec<String>,
}

pub fn parse(text: &str) -> Result<Input, String> {
    let mentioned: Vec<Observed> = mentioned_hashes(text)
        .map(|hash| Observed {
            hash,
            address: None,
        })
        .collect();
    if !mentioned.is_empty() && mentioned.len() >= rows(text).take(mentioned.len() + 1).count() {
        return Ok(Input {
            observed: mentioned,
            notes: Vec::new(),
        });
    }
    list(named_columns(text).as_deref().unwrap_or(text))
}

/// Cuts a table that has a column headed `hash` down to lines of `HASH [ADDRESS]`.
fn named_columns(text: &str) -> Option<String> {
    const HEADING_WITHIN: usize = 10;
    let mut near_the_top = text
        .lines()
        .zip(text.lines().skip(1))
        .enumerate()
        .take(HEADING_WITHIN);
    let (heading, separator, hash, address) = near_the_top.find_map(|(index, (line, next))| {
        let separates = |&separator: &char| {
            line.contains(separator)
                && line.matches(separator).count() == next.matches(separator).count()
        };
        let separator = SEPARATORS.into_iter().rev().find(separates)?;
        let column = |name: &str| {
            line.split(separator)
                .position(|cell| cell.trim().trim_matches('"').eq_ignore_ascii_case(name))
        };
        Some((index, separator, column("hash")?, column("address")))
    })?;
    let mut list = "\n".repeat(heading + 1);
    for line in text.lines().skip(heading + 1) {
        let cell = |column: usize| line.split(separator).nth(column).unwrap_or("").trim();
        if !cell(hash).is_empty() {
            list.extend([cell(hash), " ", address.map_or("", cell)]);
        }
        list.push('\n');
    }
    Some(list)
}

/// The class and the digits in what `Object.toString()` prints, but not in `bob@cafe.org` or
/// `java.base@21/java.lang.Thread`.
fn mentions(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let in_name = |c: char| c.is_alphanumeric() || "_$./[;".contains(c);
    text.match_indices('@').filter_map(move |(at, _)| {
        let name = &text[text[..at].trim_end_matches(in_name).len()..at];
        let after = &text[at + 1..];
        let (digits, rest) = after.split_at(
            after
                .find(|c: char| !c.is_alphanumeric())
                .unwrap_or(after.len()),
        );
        let continues = rest
            .strip_prefix(['.', '-'])
            .is_some_and(|rest| rest.starts_with(char::is_alphanumeric));
        let is_class = name.contains(char::is_uppercase)
            || !name.is_empty() && (6..=8).contains(&digits.len());
        (is_class && (!continues || digits.len() >= 7)).then_some((name, digits))
    })
}

/// Some classes, such as HikariCP's connections, print their hash in decimal. More than eight digits show that.
fn mentioned_hashes(text: &str) -> impl Iterator<Item = u32> {
    let valid = |digits, radix| {
        u32::from_str_radix(digits, radix)
            .ok()
            .filter(|&it| (1..=LARGEST_HASH).contains(&it.into()))
    };
    let long = mentions(text).filter(|(_, digits)| digits.len() > 8 && valid(digits, 10).is_some());
    let in_decimal: HashSet<&str> = long.map(|(class, _)| class).collect();
    mentions(text).filter_map(move |(class, digits)| {
        let decimal = in_decimal
            .contains(class)
            .then(|| valid(digits, 10))
            .flatten();
        decimal.or_else(|| valid(digits, 16).filter(|_| digits.len() <= 8))
    })
}

fn cells(line: &str) -> impl Iterator<Item = &str> {
    line.split(SEPARATORS)
        .map(|cell| cell.trim().trim_matches(['"', '\'', '[', ']']))
        .filter(|cell| !cell.is_empty())
}

fn is_number(cell: &str) -> bool {
    let digits = hexadecimal(cell).unwrap_or(cell.trim_start_matches('-'));
    // Without a digit, a short one is a word such as "added".
    let unlike_a_word = digits.len() >= 7 || cell.contains(|c: char| c.is_ascii_digit());
    !digits.is_empty() && unlike_a_word && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
}

fn hexadecimal(cell: &str) -> Option<&str> {
    ["0x", "0X", "@"]
        .into_iter()
        .find_map(|prefix| cell.strip_prefix(prefix))
}

/// The lines that are not empty, with their numbers and without their comments.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text
        .lines()
        .zip(1..)
        .flat_map(|(line, number)| line.split('\r').map(move |line| (number, line)));
    lines
        .map(|(number, line)| (number, line.split('#').next().unwrap_or(line)))
        .filter(|(_, line)| cells(line).next().is_some())
}

/// The lines that hold only numbers.
fn rows(text: &str) -> impl Iterator<Item = (usize, &str)> {
    lines(text).filter(|(_, line)| cells(line).all(is_number))
}

fn list(text: &str) -> Result<Input, String> {
    // As `Arrays.toString` prints them, all hashes can be on one line.
    let one_line = rows(text).count() == 1
        && rows(text).all(|(_, line)| cells(line).count() > 2 || line.contains('['));
    let column = |nth| rows(text).filter_map(move |(_, line)| cells(line).nth(nth));
    let hash_radix = if one_line {
        radix(rows(text).flat_map(|(_, line)| cells(line)))
    } else {
        radix(column(0))
    };
    let address_radix = radix(column(1));

    let mut input = Input::default();
    for (number, line) in rows(text) {
        let at_line = |problem: String| format!("line {number}: {problem}");
        let mut cells = cells(line);
        while let Some(cell) = cells.next() {
            let hash = hash(cell, hash_radix).map_err(at_line)?;
            let address = if one_line { None } else { cells.next() };
            let address = address
                .map(|cell| self::address(cell, address_radix))
                .transpose()
                .map_err(at_line)?;
            input.observed.push(Observed { hash, address });
            if !one_line && cells.next().is_some() {
                return Err(at_line(
                    "more than two numbers; give one HASH [ADDRESS] a line".to_owned(),
                ));
            }
        }
    }
    let has_digit = |line: &str| line.contains(char::is_numeric);
    let mut passed_over =
        lines(text).filter(|&(_, line)| has_digit(line) && !cells(line).all(is_number));
    if input.observed.is_empty() {
        let example = passed_over.last().map_or(String::new(), |(number, line)| {
            format!(" (line {number} is \"{line:.60}\")")
        });
        return Err(format!(
            "found no hash{example}; give lines of HASH [ADDRESS] as whole numbers, or a log that holds Class@1b6d3586"
        ));
    }
    // The first line may be a title.
    if let Some((number, _)) = passed_over.find(|&(number, _)| number > 1) {
        let others = passed_over.count();
        let more = if others > 0 {
            format!(", like {others} more")
        } else {
            String::new()
        };
        input.notes.push(format!(
            "Line {number} is not HASH [ADDRESS] and was passed over{more}."
        ));
    }
    Ok(input)
}

/// One letter among a column's bare numbers shows that all of them are hexadecimal.
fn radix<'a>(column: impl Iterator<Item = &'a str>) -> u32 {
    let mut bare = column.filter(|cell| hexadecimal(cell).is_none());
    if bare.any(|cell| cell.contains(|c: char| c.is_ascii_alphabetic())) {
        16
    } else {
        10
    }
}

fn number(cell: &str, radix: u32) -> Option<u64> {
    match hexadecimal(cell) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => u64::from_str_radix(cell, radix).ok(),
    }
}

fn hash(cell: &str, radix: u32) -> Result<u32, String> {
    let hash = number(cell, radix).filter(|hash| (1..=LARGEST_HASH).contains(hash));
    hash.map(|hash| hash as u32).ok_or_else(|| {
        let read_as = match (hexadecimal(cell), radix) {
            (Some(digits), _) if digits.len() >= 12 => {
                " (it looks like an address, which `idhash find` takes)"
            }
            (None, 16) => " (another line has a letter, so all are read as hexadecimal)",
            _ => "",
        };
        format!(
            "{cell:.24} is not an identity hash, which is from 1 to {LARGEST_HASH}{read_as}; \
             give HASH [ADDRESS], with values of System.identityHashCode"
        )
    })
}

fn address(cell: &str, radix: u32) -> Result<u64, String> {
    number(cell, radix).filter(|address| address % 8 == 0).ok_or_else(|| {
        format!("{cell:.24} is not an object's address, which is a multiple of 8; give one HASH [ADDRESS] a line")
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn hashes(text: &str) -> Vec<u32> {
        parse(text)
            .unwrap()
            .observed
            .iter()
            .map(|it| it.hash)
            .collect()
    }

    #[test]
    fn a_list_is_read_as_people_save_it() {
        for text in [
            "460141958\n16\n255",
            "hash,address\r\n\r\n460141958,0xF0\r\n\"16\",0x100\r\n 255 ; 8 # last\r\n",
            "Hashes of 25 December\n1b6d3586\n10\n0FF\n",
            "0x1b6d3586\r16\r0XFF",
            "[460141958, 16, 255]",
            "Run 7\nthread\tAddress\tHash\nmain 1\t8\t460141958\nb\t\t16\nc\t24\t\nd\t32\t255",
        ] {
            assert_eq!(hashes(text), [460_141_958, 16, 255], "{text:?}");
        }
        assert_eq!(
            parse("7\t0xf0").unwrap().observed,
            [Observed {
                hash: 7,
                address: Some(0xf0)
            }]
        );
    }

    #[test]
    fn a_log_gives_only_its_objects() {
        let log = "12:00:01 mail from Bob@cafe.org, ops@10.0.0.1: lock=com.acme.Foo$1@1b6d3586, data [B@4554617c.\n\
                   \tat java.base@21.0.1/java.lang.Thread.run(Thread.java:1) java.base@25/x image@sha256:ab\n\
                   42\n\
                   {App$$Lambda/0x00007f01@74A14482=[Ljava.lang.Object;@1540e19d} Key@ffffff85 @Override a.b@677327b6";
        assert_eq!(
            hashes(log),
            [
                0x1b6d_3586,
                0x4554_617c,
                0x74a1_4482,
                0x1540_e19d,
                0x6773_27b6
            ]
        );
    }

    #[test]
    fn a_class_that_prints_its_hash_in_decimal_is_read_so() {
        let log =
            "Conn@21685669 wrapping Foo@12345678, Conn@716789621 wrapping conn2, login@1699999999";
        assert_eq!(hashes(log), [21_685_669, 0x1234_5678, 716_789_621]);
    }

    #[test]
    fn what_is_not_a_list_of_hashes_is_named() {
        for (text, cause) in [
            ("", "found no hash"),
            ("5\n-17\n", "line 2: -17 is not an identity hash"),
            (
                "1 460141958\n2 1163157884\n",
                "line 1: 460141958 is not an object's address",
            ),
            (
                "0x00000000d7df3f20",
                "line 1: 0x00000000d7df3f20 is not an identity hash, which is from 1 to 2147483647 (it looks",
            ),
            ("1 8 3\n2 16 4\n", "line 1: more than two numbers"),
        ] {
            assert!(parse(text).unwrap_err().starts_with(cause), "{text:?}");
        }
        assert!(parse("5\n1.2E+09\n6").unwrap().notes[0].starts_with("Line 2 "));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]
        #[test]
        fn any_text_gives_valid_hashes_or_an_error(text in r"(0x|@|[A-Fa-f0-9]{1,9}|[-.,;#\[\]/ \t\r\n]|Foo|\PC){0,30}") {
            if let Ok(input) = parse(&text) {
                prop_assert!(!input.observed.is_empty());
                prop_assert!(input.observed.iter().all(|it| it.hash != 0 && it.hash >> 31 == 0));
            }
        }
    }
}
