//! JVM flags as a user gives them, in one string.

/// Options whose value is the next word.
const TAKE_A_WORD: [&str; 4] = ["-cp", "-classpath", "-p", "-jar"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Flags {
    words: Vec<String>,
}

impl Flags {
    pub fn parse(text: &str) -> Result<Flags, String> {
        let words: Vec<String> = text.split_whitespace().map(str::to_owned).collect();
        let mut previous = "";
        for word in &words {
            let is_value = TAKE_A_WORD.contains(&previous)
                || previous.starts_with("--") && !previous.contains('=');
            if !word.starts_with('-') && !is_value {
                return Err(format!(
                    "{word} is not a JVM flag; write flags as java takes them: -XX:+Name -XX:Name=1"
                ));
            }
            if word
                .strip_prefix("-XX:")
                .is_some_and(|rest| !rest.starts_with(['+', '-']) && !rest.contains('='))
            {
                return Err(format!(
                    "{word} has no value; write -XX:+Name, -XX:-Name or -XX:Name=VALUE"
                ));
            }
            previous = word;
        }
        Ok(Flags { words })
    }

    pub fn words(&self) -> &[String] {
        &self.words
    }

    /// `-XX:+name` or `-XX:-name`. As in the JVM, the last one wins.
    pub fn bool(&self, name: &str) -> Option<bool> {
        self.settings().find_map(|setting| {
            let (sign, rest) = setting.split_at_checked(1)?;
            (rest.eq_ignore_ascii_case(name) && matches!(sign, "+" | "-")).then_some(sign == "+")
        })
    }

    /// `-XX:name=N`.
    pub fn number(&self, name: &str) -> Result<Option<i64>, String> {
        let mut pairs = self
            .settings()
            .filter_map(|setting| setting.split_once('='));
        let value = pairs
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value);
        value
            .map(|value| {
                value
                    .parse()
                    .map_err(|_| format!("-XX:{name}={value} is not a whole number"))
            })
            .transpose()
    }

    /// `-Xmx40g`, or `-XX:MaxHeapSize=40g`.
    pub fn max_heap_bytes(&self) -> Result<Option<u64>, String> {
        let mut words = self.words.iter().rev();
        let size = words.find_map(|word| {
            word.strip_prefix("-Xmx")
                .or(word.strip_prefix("-XX:MaxHeapSize="))
        });
        let parse = |size: &str| {
            let mut units = ["k", "m", "g", "t"].into_iter().zip([10, 20, 30, 40]);
            let lower = size.to_lowercase();
            let (digits, shift) = units
                .find_map(|(unit, shift)| Some((lower.strip_suffix(unit)?, shift)))
                .unwrap_or((size, 0));
            let bytes = digits
                .parse::<u64>()
                .ok()
                .and_then(|number| number.checked_mul(1 << shift));
            bytes.ok_or_else(|| format!("{size} is not a size of the heap, as in -Xmx40g"))
        };
        size.map(parse).transpose()
    }

    fn settings(&self) -> impl Iterator<Item = &str> {
        self.words()
            .iter()
            .rev()
            .filter_map(|word| word.strip_prefix("-XX:"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_setting_wins() {
        let flags =
            Flags::parse(" -XX:+A -Xmx1g\t-XX:N=1 -cp lib -XX:-a -XX:N=2 -XX:S=x\n").unwrap();
        assert_eq!(
            (flags.bool("A"), flags.bool("B"), flags.bool("N")),
            (Some(false), None, None)
        );
        assert_eq!(
            (flags.number("N"), flags.number("A")),
            (Ok(Some(2)), Ok(None))
        );
        assert!(flags.number("S").is_err());
    }

    #[test]
    fn a_flag_that_java_would_refuse_is_not_passed_over() {
        for text in [
            "+UseCompactObjectHeaders",
            "XX:+UseCompactObjectHeaders",
            "-XX:UseCompactObjectHeaders",
        ] {
            assert!(Flags::parse(text).unwrap_err().starts_with(text));
        }
    }
}
