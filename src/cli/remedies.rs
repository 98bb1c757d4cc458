//! The commands that would answer where this one may not, each with what it costs the JVM.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remedy {
    Root,
    Agent,
    Pause,
    Safepoint,
    LongerPause(u64),
    Patience,
}

impl Remedy {
    /// The flags that it sets, with their values.
    fn flags(self) -> Vec<(&'static str, String)> {
        let agent = ("--via", "=agent".to_owned());
        match self {
            Remedy::Root => Vec::new(),
            Remedy::Agent => vec![agent],
            Remedy::Pause => vec![("--pause", String::new())],
            Remedy::Safepoint => vec![agent, ("--pause", String::new())],
            Remedy::LongerPause(seconds) => vec![("--pause", format!("={seconds}"))],
            Remedy::Patience => vec![("--timeout", "=5m".to_owned())],
        }
    }

    fn cost(self) -> String {
        match self {
            Remedy::Root => "reads from outside, as root; the JVM is not touched".to_owned(),
            Remedy::Agent => {
                "loads the agent, which stays until the JVM is restarted; no pause".to_owned()
            }
            Remedy::Pause => "stops the JVM's threads for up to 5 s; nothing is loaded".to_owned(),
            Remedy::Safepoint => {
                "loads the agent, which stays, and holds the JVM at a safepoint for up to 5 s; needs a little free heap"
                    .to_owned()
            }
            Remedy::LongerPause(seconds) => format!("stops the JVM for up to {seconds} s"),
            Remedy::Patience => "keeps trying for 5 minutes; the JVM is not touched".to_owned(),
        }
    }

    /// The user's own words, with this remedy's flags in place of any of the same name.
    fn command(self, words: &[String]) -> String {
        let (flags, mut words) = (self.flags(), words.iter());
        let mut command: Vec<String> =
            Vec::from_iter((self == Remedy::Root).then(|| "sudo".to_owned()));
        while let Some(word) = words.next() {
            let name = word.split('=').next().unwrap_or(word);
            if !flags.iter().any(|(flag, _)| *flag == name) {
                command.push(quoted(word));
            } else if word == name && name != "--pause" {
                words.next();
            }
        }
        command.extend(
            flags
                .into_iter()
                .map(|(flag, value)| format!("{flag}{value}")),
        );
        command.join(" ")
    }
}

/// shlex would also quote a flag with its value, which no shell needs.
fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty()
        && word
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || "-=./_".contains(it));
    shlex::try_quote(word)
        .ok()
        .filter(|_| !is_plain)
        .map_or_else(|| word.to_owned(), Into::into)
}

fn own_words() -> Vec<String> {
    std::env::args_os()
        .map(|word| word.to_string_lossy().into_owned())
        .collect()
}

/// Lines that follow a sentence.
pub fn listed(remedies: &[Remedy]) -> String {
    let lines = remedies.iter().map(|remedy| {
        format!(
            "\n  {}\n      {}",
            remedy.command(&own_words()),
            remedy.cost()
        )
    });
    lines.collect::<Vec<_>>().concat()
}

pub fn in_a_sentence(remedy: Remedy) -> String {
    format!(
        "`{}`, which {}",
        remedy.command(&own_words()),
        remedy.cost()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remedy_replaces_the_flags_that_it_sets_and_keeps_the_rest() {
        let words = [
            "idhash",
            "find",
            "7",
            "--via",
            "memory",
            "--class=A$B",
            "--pause=2",
            "--top=3",
        ]
        .map(str::to_owned);
        assert_eq!(
            Remedy::Safepoint.command(&words),
            "idhash find 7 '--class=A$B' --top=3 --via=agent --pause"
        );
        assert_eq!(Remedy::Root.command(&words[..3]), "sudo idhash find 7");
    }
}
